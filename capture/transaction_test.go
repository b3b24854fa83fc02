package capture_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/acktable/acktable/capture"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/servers"
)

var errHost = errors.New("the host gives up")

// AfterSave fails on request.
func (o *Order) AfterSave(*gorm.DB) error {
	if o.Note == "fail" {
		return errHost
	}
	return nil
}

func TestWriteAndMessageCommitTogether(t *testing.T) {
	each(t, func(r *rig) {
		tooLarge := strings.Repeat("x", maxBody)
		for _, config := range []gorm.Config{
			{}, {SkipDefaultTransaction: true}, {PrepareStmt: true, TranslateError: true},
		} {
			r.use(config, &Order{})
			r.refused(r.db.Create(&Order{No: "large", Note: tooLarge}), "cannot be published")
			require.ErrorIs(r, r.db.Transaction(func(tx *gorm.DB) error {
				r.ok(tx.Create(&Order{No: "rolled back"}))
				return errHost
			}), errHost)

			require.NoError(r, r.db.Transaction(func(tx *gorm.DB) error {
				order := Order{No: "a"}
				r.ok(tx.Create(&order))
				r.refused(tx.Model(&order).Updates(Order{Cents: 1, Note: tooLarge}), "cannot be published")
				duplicate := tx.Create(&Order{No: "a"}).Error
				require.Error(r, duplicate)
				require.Equal(r, config.TranslateError, errors.Is(duplicate, gorm.ErrDuplicatedKey))
				require.ErrorIs(r, tx.Transaction(func(tx *gorm.DB) error {
					r.ok(tx.Delete(&order))
					return errHost
				}), errHost)
				return tx.Save(&[]Order{{No: "b"}}).Error
			}))
			stored[Order](r, "a/new/0", "b/new/0")
			published[Order](r, "create a/new/0", "create b/new/0")

			// Without a transaction, GORM keeps a write whose hook then fails.
			require.ErrorIs(r, r.db.Create(&Order{No: "c", Note: "fail"}).Error, errHost)
			rows := r.ok(r.db.Unscoped().Where("no = 'c'").Delete(&Order{})).RowsAffected
			require.Equal(r, config.SkipDefaultTransaction, rows == 1)
			require.Len(r, take[Order](r), 2*int(rows))
			r.ok(r.plain.Exec("DELETE FROM orders WHERE id > 0"))
		}

		r.ok(r.plain.Exec("DROP TABLE ack_message"))
		require.NoError(r, r.db.Transaction(func(tx *gorm.DB) error {
			require.ErrorIs(r, tx.Create(&Order{No: "a"}).Error, engine.ErrNoSchema)
			return nil
		}))
		stored[Order](r)
	})
}

// watchedTx is a transaction that is not a *sql.Tx. It calls before ahead of each statement.
type watchedTx struct {
	*sql.Tx
	before func(query string)
}

func (w *watchedTx) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	w.before(query)
	return w.Tx.ExecContext(ctx, query, args...)
}

func (w *watchedTx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	w.before(query)
	return w.Tx.QueryContext(ctx, query, args...)
}

// interrupted begins a transaction in which fn runs once, ahead of the first statement with the prefix.
func (r *rig) interrupted(level sql.IsolationLevel, prefix string, fn func()) *gorm.DB {
	tx := r.ok(r.db.Begin(&sql.TxOptions{Isolation: level}))
	r.Cleanup(func() { tx.Rollback() })
	var once sync.Once
	tx.Statement.ConnPool = &watchedTx{tx.Statement.ConnPool.(*sql.Tx), func(query string) {
		if strings.HasPrefix(query, prefix) {
			once.Do(fn)
		}
	}}
	return tx
}

func TestInterruptedBeforeThePublish(t *testing.T) {
	each(t, func(r *rig) {
		ctx, cancel := context.WithCancel(r.Context())
		tx := r.interrupted(sql.LevelDefault, "INSERT INTO ack_message", cancel)
		require.ErrorIs(r, tx.WithContext(ctx).Create(&Order{No: "a"}).Error, context.Canceled)
		r.ok(tx.Commit())

		tx = r.interrupted(sql.LevelDefault, "INSERT INTO ack_message", func() { panic(errHost) })
		require.Panics(r, func() { tx.Create(&Order{No: "b"}) })
		r.ok(tx.Commit())
		stored[Order](r)
		published[Order](r)
	})
}

func TestRowThatArrivesBetweenReadAndWrite(t *testing.T) {
	each(t, func(r *rig) {
		r.seed("a")
		tx := r.interrupted(sql.LevelReadCommitted, "UPDATE", func() { r.seed("b") })
		r.ok(tx.Model(&Order{}).Where("status = 'new'").Update("cents", 1))
		r.ok(tx.Commit())
		published[Order](r, "update a/new/0 a/new/1")
		stored[Order](r, "a/new/1", "b/new/0")

		add := clause.OnConflict{
			Columns:   []clause.Column{{Name: "no"}},
			DoUpdates: clause.Assignments(values{"cents": gorm.Expr("orders.cents + 1")}),
		}
		tx = r.interrupted(sql.LevelReadCommitted, "INSERT", func() { r.seed("c") })
		r.ok(tx.Clauses(add).Create(&[]Order{{No: "d"}, {No: "c"}}))
		r.ok(tx.Commit())
		published[Order](r, "update c/new/0 c/new/1", "create d/new/0")

		tx = r.interrupted(sql.LevelReadCommitted, "INSERT", func() { r.ok(r.plain.Create(&Stock{"north", 1, 1})) })
		r.ok(tx.Clauses(clause.OnConflict{DoNothing: true}).Create(&Stock{"north", 1, 2}))
		r.ok(tx.Commit())
		published[Stock](r)
	}, servers.Kinds...)
}

func TestRowsNewerThanTheSnapshot(t *testing.T) {
	each(t, func(r *rig) {
		r.ok(r.plain.Create(&Stock{"north", 1, 1}))
		require.NoError(r, r.db.Transaction(func(tx *gorm.DB) error {
			r.ok(tx.Find(&[]Stock{}))
			r.ok(r.plain.Save([]Stock{{"north", 1, 2}, {"north", 2, 2}}))
			r.ok(tx.Model(&Stock{Shop: "north", Item: 1}).Update("count", 2))
			return tx.Save([]Stock{{"north", 2, 3}}).Error
		}))
		published[Stock](r, "update north/2/2 north/2/3")
	}, servers.MySQL)
}

func TestUpsertUnderSnapshotIsolation(t *testing.T) {
	each(t, func(r *rig) {
		r.DB = r.With(r.T, "innodb_snapshot_isolation=1")
		r.use(gorm.Config{}, &Stock{})
		tx := r.interrupted(sql.LevelRepeatableRead, "INSERT", func() { r.ok(r.plain.Create(&Stock{"north", 1, 1})) })
		r.ok(tx.Save([]Stock{{"north", 1, 2}}))
		r.ok(tx.Commit())
		published[Stock](r, "update north/1/1 north/1/2")
	}, servers.MariaDB)
}

// A resolver sends reads outside a transaction to a replica, and writes to the primary.
func TestReadsBypassQueryCallbacks(t *testing.T) {
	each(t, func(r *rig) {
		r.use(gorm.Config{SkipDefaultTransaction: true}, &Order{})
		replica := func(db *gorm.DB) { _ = db.AddError(errHost) }
		require.NoError(r, r.db.Callback().Query().Before("*").Register("replica", replica))
		require.NoError(r, r.db.Callback().Row().Before("*").Register("replica", replica))
		require.NoError(r, r.db.Callback().Raw().Before("*").Register("replica", replica))
		r.ok(r.db.Model(&r.seed("a")[0]).Update("cents", 1))
		published[Order](r, "update a/new/0 a/new/1")
	})
}

func TestConcurrentWriters(t *testing.T) {
	const writers, rounds = 4, 15
	add := clause.OnConflict{
		Columns:   []clause.Column{{Name: "shop"}, {Name: "item"}},
		DoUpdates: clause.Assignments(values{"count": gorm.Expr("stocks.count + 1")}),
	}
	each(t, func(r *rig) {
		var wg sync.WaitGroup
		for writer := range writers {
			wg.Go(func() {
				for round := range rounds { // new keys in one gap, which must not deadlock
					assert.NoError(r, r.db.Save([]Order{
						{ID: int64(1 + round*writers + writer), No: fmt.Sprint(round, "-", writer)},
					}).Error)
				}
			})
		}
		wg.Wait()
		require.Len(r, take[Order](r), writers*rounds)

		for range writers {
			wg.Go(func() {
				for round := range rounds {
					assert.NoError(r, r.db.Clauses(add).Create(&Stock{"north", round, 1}).Error)
					assert.NoError(r, r.db.Model(&Stock{}).Where("shop = 'north' AND item = ?", round).
						Update("count", gorm.Expr("count + 1")).Error)
				}
			})
		}
		wg.Wait()
		counts := map[string]int{}
		for _, m := range take[Stock](r) {
			require.Equal(r, counts[m.key] == 0, m.Op == capture.Create)
			if m.Before != nil {
				require.Equal(r, counts[m.key], m.Before.Count)
			}
			counts[m.key]++
			require.Equal(r, counts[m.key], m.After.Count)
		}
		for round := range rounds {
			require.Equal(r, 2*writers, counts[fmt.Sprint("north,", round)])
		}
	})
}

func TestBatchLocksOnlyItsOwnRows(t *testing.T) {
	each(t, func(r *rig) {
		other := r.plain.Begin()
		r.ok(other.Create(&Line{Item: "open"}))
		defer other.Rollback()
		ctx, cancel := context.WithTimeout(r.Context(), 20*time.Second)
		defer cancel()
		mine := r.db.WithContext(ctx).Begin()
		r.ok(mine.Create(make([]Line, 50)))
		r.ok(r.plain.WithContext(ctx).Create(&Line{Item: "later"}))
		r.ok(mine.Commit())
		require.Len(r, take[Line](r), 50)
	}, servers.Kinds...)
}

type Typed struct {
	ID    int64
	Size  string    `gorm:"type:enum('s','m')"`
	Flags []byte    `gorm:"type:bit(8)"`
	Ratio float32   `gorm:"type:float"`
	Price string    `gorm:"type:decimal(10,2)"`
	Doc   string    `gorm:"type:json"`
	At    time.Time `gorm:"type:timestamp(3)"`
}

func TestBatchReadsRowsAsASingleWriteDoes(t *testing.T) {
	each(t, func(r *rig) {
		require.NoError(r, r.plain.AutoMigrate(&Typed{}))
		r.use(gorm.Config{}, &Typed{})
		row := Typed{Size: "m", Flags: []byte{5}, Ratio: 0.1, Price: "9.50", Doc: `{"a": 1}`, At: time.Unix(1e9, 5e6)}
		r.ok(r.db.Create(new(row)))
		r.ok(r.db.Create([]Typed{row, row}))
		got := take[Typed](r)
		require.Len(r, got, 3)
		for _, m := range got[1:] {
			m.After.ID = got[0].After.ID
			require.Equal(r, got[0].After, m.After)
		}
	}, servers.MySQL, servers.MariaDB)
}
