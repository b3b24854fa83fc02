package handlers

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"
)

// errRaced says that a write met a row that the read before it had not seen.
var errRaced = errors.New("another transaction wrote the row first")

// versionedWrite is one call of Upsert or Delete.
type versionedWrite[T any] struct {
	*versionedTable
	tx  *gorm.DB
	ctx context.Context
	row T // a copy, so that the caller's changes only if it is written

	byKey []clause.Expression
	given driver.Value // the version: an int64 or a time.Time
}

// plain returns a field as a driver would receive it.
func (w *versionedWrite[T]) plain(f *schema.Field, row *T) (driver.Value, error) {
	value, _ := f.ValueOf(w.ctx, reflect.ValueOf(row))
	return driver.DefaultParameterConverter.ConvertValue(value)
}

func (w *versionedWrite[T]) isZero(f *schema.Field, row *T) bool {
	_, zero := f.ValueOf(w.ctx, reflect.ValueOf(row))
	return zero
}

func (w *versionedWrite[T]) field(f *schema.Field, row *T) reflect.Value {
	return f.ReflectValueOf(w.ctx, reflect.ValueOf(row))
}

// set replaces a field, where f.Set alone would write through the caller's pointer.
func (w *versionedWrite[T]) set(f *schema.Field, value driver.Value) error {
	w.field(f, &w.row).SetZero()
	return f.Set(w.ctx, reflect.ValueOf(&w.row), value)
}

// prepare checks the row's key and version, and makes it live or a tombstone.
func (w *versionedWrite[T]) prepare(deleted bool) (err error) {
	for _, f := range w.key {
		// A 0 or false may be a real part of a key, such as a line number.
		mayBeZero := len(w.key) > 1 && !f.AutoIncrement &&
			slices.Contains([]schema.DataType{schema.Int, schema.Uint, schema.Bool}, f.GORMDataType)
		value, zero := f.ValueOf(w.ctx, reflect.ValueOf(&w.row))
		if plain, err := w.plain(f, &w.row); err == nil && plain == nil || zero && !mayBeZero {
			return fmt.Errorf("the key field %s is empty or NULL, so it does not name a row", f.Name)
		}
		w.byKey = append(w.byKey, clause.Eq{Column: clause.Column{Name: f.DBName}, Value: value})
	}

	if w.given, err = w.plain(w.version, &w.row); err != nil {
		return fmt.Errorf("the version %s: %w", w.version.Name, err)
	}
	at, isTime := w.given.(time.Time)
	if _, isInt := w.given.(int64); !isInt && at.IsZero() {
		return fmt.Errorf("the version %s is not set", w.version.Name)
	}
	if isTime { // left to the database, it might be rounded up and hide a newer one
		w.given = at.Truncate(w.tick)
		if err := w.set(w.version, w.given); err != nil {
			return err
		}
	}

	switch {
	case w.deletedAt == nil && deleted:
		return errors.New("a delete leaves a tombstone, but the model has no field of type gorm.DeletedAt; add one")
	case w.deletedAt != nil && !deleted:
		w.field(w.deletedAt, &w.row).SetZero()
	case deleted:
		if at, _ := w.plain(w.deletedAt, &w.row); at == nil {
			return w.set(w.deletedAt, gorm.DeletedAt{Time: w.tx.NowFunc(), Valid: true})
		}
	}
	return nil
}

// apply returns the row as it was written, or nil if it is not newer.
//
// The first read takes no lock: on MySQL at REPEATABLE READ, locking an absent key
// locks a gap, and two first inserts would deadlock. Versions only rise, so an old
// snapshot can only cause a write that misses. The next read then locks, to see the present.
func (w *versionedWrite[T]) apply() (*T, error) {
	var stored *T
	for round := range 3 { // at most: a missed update, a missed insert, an update
		var err error
		if stored, err = w.read(stored, round > 0); err != nil {
			return nil, err
		}
		row := w.row
		if stored == nil {
			err = w.undoable(func(tx *gorm.DB) error { return w.insert(tx, &row) })
		} else if newer, failure := w.supersedes(stored); !newer {
			return nil, failure
		} else {
			err = w.undoable(func(tx *gorm.DB) error { return w.update(tx, &row, stored) })
		}
		if !errors.Is(err, errRaced) {
			return &row, err
		}
	}
	return nil, fmt.Errorf("the row collides in a unique index of %s with a row of another key (%s); "+
		"look for a value that two keys share, or a key that its column alters",
		w.quoted, strings.Join(columnsOf(w.key...), ", "))
}

// read returns the stored row's version and kept fields, or nil. A row seen before is
// found by its primary key, as the update found it, so that locks are taken in one order.
func (w *versionedWrite[T]) read(seen *T, lock bool) (*T, error) {
	stored := new(T)
	if seen != nil {
		*stored = *seen
	}
	query := w.tx.Session(&gorm.Session{SkipHooks: true}).Model(stored).
		Select(append(columnsOf(w.kept...), w.version.DBName)).Clauses(w.byKey...)
	if lock {
		query = query.Clauses(clause.Locking{Strength: clause.LockingStrengthUpdate})
	}
	if query = query.Find(stored); query.Error != nil || query.RowsAffected == 0 {
		return nil, query.Error
	}
	for _, f := range w.collated {
		theirs, _ := w.plain(f, stored)
		if ours, _ := w.plain(f, &w.row); !reflect.DeepEqual(ours, theirs) {
			return nil, fmt.Errorf("%s differs from a stored row's only in case, accents or trailing spaces, "+
				"which its collation ignores; "+
				"spell the key one way, or make %s.%s VARBINARY", f.Name, w.quoted, f.DBName)
		}
	}
	return stored, nil
}

// supersedes compares in Go, because SQLite would compare times as text.
func (w *versionedWrite[T]) supersedes(stored *T) (bool, error) {
	version, err := w.plain(w.version, stored)
	switch version := version.(type) {
	case int64:
		return w.given.(int64) > version, nil
	case time.Time:
		return w.given.(time.Time).After(version), nil
	}
	return err == nil, err // NULL is older than any version
}

// undoable takes back what the model's hooks wrote, if the write itself misses.
func (w *versionedWrite[T]) undoable(write func(tx *gorm.DB) error) error {
	if m := w.model; m.BeforeSave || m.BeforeCreate || m.BeforeUpdate || m.AfterSave || m.AfterCreate || m.AfterUpdate {
		return w.tx.Transaction(write)
	}
	return write(w.tx)
}

func (w *versionedWrite[T]) insert(tx *gorm.DB, row *T) error {
	onConflict := clause.OnConflict{DoNothing: true}
	if tx.Name() == "mysql" {
		onConflict = clause.OnConflict{DoUpdates: clause.Assignments(map[string]any{w.version.DBName: failOnDuplicate})}
		tx = tx.Session(&gorm.Session{Logger: raceLogger{tx.Logger}})
	}
	tx = tx.Model(row).Omit(clause.Associations).Clauses(onConflict)
	w.insertZeroes(tx, row)
	return raced(tx.Create(row))
}

func (w *versionedWrite[T]) update(tx *gorm.DB, row, stored *T) error {
	for _, f := range w.kept {
		if f.Readable {
			w.field(f, row).Set(w.field(f, stored))
		}
	}
	tx = tx.Model(row).Select("*").Clauses(w.byKey...)
	if tx.Name() != "sqlite" { // which has held the write lock since before the read
		version := clause.Column{Name: w.version.DBName}
		tx = tx.Where("(? < ? OR ? IS NULL)", version, w.given, version)
	}
	omit := append(w.updateDefaults(tx, row), clause.Associations)
	for _, f := range w.kept {
		if !f.PrimaryKey { // GORM finds the row by it, unless it is omitted
			omit = append(omit, f.DBName)
		}
	}
	return raced(tx.Omit(omit...).Updates(row))
}

func raced(result *gorm.DB) error {
	if isFailOnDuplicate(result.Error) || result.Error == nil && result.RowsAffected == 0 {
		return errRaced
	}
	return result.Error
}
