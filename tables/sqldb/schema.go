package sqldb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	ddl "github.com/acktable/acktable/sql"
)

// version is the schema version that this code is written for.
const version = 2

// DDL returns the script of each schema version for a folder of package sql.
func DDL(folder, prefix string) ([]string, error) {
	if err := checkPrefix(prefix); err != nil {
		return nil, err
	}
	files, err := fs.ReadDir(ddl.Files, folder)
	if err != nil || folder == "." {
		return nil, fmt.Errorf("there is no DDL for %q; choose mysql, mariadb, postgres or sqlite", folder)
	}
	var scripts []string
	for _, file := range files {
		script, err := fs.ReadFile(ddl.Files, folder+"/"+file.Name())
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, withPrefix(string(script), prefix))
	}
	return scripts, nil
}

var statementEnd = regexp.MustCompile(`;\r?\n`)

// Migrate applies the versions that the database lacks. Many processes may call
// it at once, and on a current schema it needs no DDL rights. An error from check stops it first.
func (db *DB) Migrate(ctx context.Context, check func(Session) error) error {
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer discard(conn) // which releases the schema lock
	x := db.In(ctx, conn)
	return db.asWriter(ctx, func() error {
		if db.dialect.oneWriter {
			if err := x.SQL("PRAGMA journal_mode = WAL").Exec(); err != nil {
				return err
			}
		}
		folder, err := x.checkSettings(0)
		if err != nil {
			return err
		}
		if err := check(x); err != nil && !errors.Is(err, ErrNoSchema) {
			return err
		}
		scripts, err := DDL(folder, db.prefix)
		if err != nil {
			return err
		}
		return x.apply(scripts)
	})
}

func (x Session) apply(scripts []string) error {
	applied, err := x.appliedVersion()
	if err != nil || applied >= version {
		return err
	}
	for _, probe := range []string{"SELECT poller FROM ack_message WHERE 1 = 0", "SELECT outcome FROM ack_history WHERE 1 = 0"} {
		if err := x.SQL(probe).Scan(); err != nil && x.dialect.kindOf(err) != noTable {
			return fmt.Errorf("%[1]smessage or %[1]shistory exists and is not acktable's; choose another table prefix: %w", x.prefix, err)
		}
	}
	// Every statement may be repeated, since MySQL cannot roll DDL back.
	return x.transact(x.ctx, x.on.(beginner), x.txOptions(false), x.dialect.lockSchema, func(x Session) error {
		for i, script := range scripts[applied:] {
			for _, statement := range statementEnd.Split(script, -1) {
				if strings.TrimSpace(statement) == "" {
					continue
				}
				if _, err := x.on.ExecContext(x.ctx, statement); err != nil && x.dialect.kindOf(err) != exists {
					return fmt.Errorf("schema version %d: %w", applied+i+1, err)
				}
			}
		}
		return nil
	})
}

// Check says why the engine cannot run on this database, if it cannot.
func (db *DB) Check(ctx context.Context, maxBody int) error {
	return db.Read(ctx, func(x Session) error {
		applied, err := x.appliedVersion()
		if err != nil {
			return err
		}
		if applied < version {
			return fmt.Errorf("%w (the tables %s* are at version %d of %d)", ErrNoSchema, db.prefix, applied, version)
		}
		_, err = x.checkSettings(maxBody)
		return err
	})
}

// appliedVersion returns 0 for an empty database, and an error for a newer schema
// that did more than add things.
func (x Session) appliedVersion() (int, error) {
	var applied, least int
	err := x.SQL("SELECT COALESCE(MAX(version), 0), COALESCE(MAX(min_version), 0) FROM ack_migration").Scan(&applied, &least)
	if errors.Is(err, ErrNoSchema) {
		return 0, nil
	}
	if err == nil && least > version {
		err = fmt.Errorf("the schema is at version %d, and this program only knows version %d; upgrade acktable", applied, version)
	}
	return applied, err
}

// checkSettings returns the server's folder in package sql.
func (x Session) checkSettings(maxBody int) (string, error) {
	var (
		folder, fault string
		autocommits   bool
		packet        int
	)
	if err := x.SQL(x.dialect.settings).Scan(&folder, &autocommits, &packet, &fault); err != nil {
		return "", err
	}
	if fault != "" {
		return "", errors.New(fault)
	}
	// Escaping may double a body, and the other columns need room too.
	if need := 2*maxBody + 4*insertBytes; maxBody > 0 && packet < need {
		return "", fmt.Errorf("max_allowed_packet is %d; raise it to %d, or lower MaxBodyBytes", packet, need)
	}
	x.autocommits.Store(autocommits)
	return folder, nil
}
