package sqldb

import (
	"context"
	"errors"
	"fmt"
)

// Check says why the engine cannot run on this database, if it cannot.
func (db *DB) Check(ctx context.Context, maxBody int) error {
	if _, err := db.checkServer(ctx); err != nil {
		return err
	}
	applied, err := schemaVersion(ctx, db.Read)
	if err != nil {
		return err
	}
	if applied < version {
		return fmt.Errorf("%w (the tables %s* are at version %d of %d)", ErrNoSchema, db.prefix, applied, version)
	}
	return db.Read(ctx, func(x Session) error { return x.checkSettings(maxBody) })
}

// checkServer returns the server's folder in package sql.
func (db *DB) checkServer(ctx context.Context) (string, error) {
	s, err := db.identify(ctx)
	if err != nil {
		return "", err
	}
	return s.folder()
}

// schemaVersion returns 0 for an empty database. It refuses a newer schema that did more than add things.
func schemaVersion(ctx context.Context, read func(context.Context, func(Session) error) error) (int, error) {
	var applied, least int
	err := read(ctx, func(x Session) error {
		return x.SQL("SELECT COALESCE(MAX(version), 0), COALESCE(MAX(min_version), 0) FROM ack_migration").
			Scan(&applied, &least)
	})
	if errors.Is(err, ErrNoSchema) {
		return 0, nil
	}
	if err == nil && least > version {
		err = fmt.Errorf("the schema is at version %d, and this program only knows version %d; upgrade acktable",
			applied, version)
	}
	return applied, err
}

func (x Session) checkSettings(maxBody int) error {
	var (
		autocommits bool
		packet      int
		unfit       string
	)
	if err := x.SQL(x.dialect.settings).Scan(&autocommits, &packet, &unfit); err != nil {
		return err
	}
	if unfit != "" {
		return errors.New(unfit)
	}
	// Escaping may double a body, and the other columns need room too.
	if need := 2*maxBody + 4*insertBytes; maxBody > 0 && packet < need {
		return fmt.Errorf("max_allowed_packet is %d; raise it to %d, or lower MaxBodyBytes", packet, need)
	}
	x.autocommits.Store(autocommits)
	return nil
}

// Environment returns the name that the database is pinned to, if it has one.
func (db *DB) Environment(ctx context.Context) (name string, err error) {
	if _, err := db.checkServer(ctx); err != nil {
		return "", err
	}
	err = db.Read(ctx, func(x Session) error { return x.SQL("SELECT {name} FROM ack_environment").Scan(&name) })
	if errors.Is(err, ErrNoSchema) {
		return "", nil
	}
	return name, err
}
