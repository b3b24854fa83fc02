package admin

import (
	"context"
	"fmt"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables/sqldb"
)

// Pin names the database's environment, if it has none and name is not empty, and then checks it.
func Pin(ctx context.Context, db *sqldb.DB, name string) error {
	var stored string
	err := db.Read(ctx, func(x sqldb.Session) (err error) {
		stored, err = CheckEnvironment(x, name)
		return err
	})
	if err != nil || stored == name {
		return err
	}
	return db.Write(ctx, func(x sqldb.Session) error {
		err := x.SQL("INSERT {ignore} INTO ack_environment (id, name) VALUES (1, ?) {do nothing}", name).Exec()
		if err == nil {
			_, err = CheckEnvironment(x, name)
		}
		return err
	})
}

// Repin changes the database's environment from one name to another, or to none.
func Repin(ctx context.Context, db *sqldb.DB, from, to string) error {
	return db.Write(ctx, func(x sqldb.Session) error {
		if err := x.SQL("DELETE FROM ack_environment WHERE name = ?", from).Exec(); err != nil {
			return err
		}
		if _, err := CheckEnvironment(x, from); err != nil || to == "" {
			return err
		}
		return x.SQL("INSERT INTO ack_environment (id, name) VALUES (1, ?)", to).Exec()
	})
}

// CheckEnvironmentIn is the check alone, through a caller's transaction.
func CheckEnvironmentIn(ctx context.Context, db *sqldb.DB, tx sqldb.Executor, name string) error {
	x := db.In(ctx, tx)
	if err := x.BeginByWriting(); err != nil {
		return err
	}
	_, err := CheckEnvironment(x, name)
	return err
}

// CheckEnvironment returns the name that the database is pinned to, and an error if it is another.
func CheckEnvironment(x sqldb.Session, name string) (stored string, err error) {
	err = x.SQL("SELECT {name} FROM ack_environment").Scan(&stored)
	if err != nil || stored == "" || stored == name {
		return stored, err
	}
	own := fmt.Sprintf("is %q", name)
	if name == "" {
		own = "names none"
	}
	return stored, fault.WrongEnvironment.Errorf("the database belongs to environment %q, and this process %s; "+
		"use another database, or set Environment", stored, own)
}
