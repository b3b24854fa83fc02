package handlers_test

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"log"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

type billLine struct {
	gorm.Model
	Bill    string `gorm:"size:40;uniqueIndex:,composite:key"`
	Line    int    `gorm:"uniqueIndex:,composite:key"`
	Rev     int64
	Cents   int64
	Note    string    `gorm:"size:40;default:none"`
	Open    bool      `gorm:"default:true"`
	Rate    *int      `gorm:"default:7"`
	Voucher string    `gorm:"size:40;unique;default:null"`
	PaidAt  time.Time `gorm:"default:null"`
	Tags    []string  `gorm:"serializer:json"`
}

func billLines() *handlers.Versioned[billLine] {
	return &handlers.Versioned[billLine]{Key: []string{"Bill", "line"}, Version: "Rev"}
}

func tableOf[T any](t *testing.T, db testdb.DB) *gorm.DB {
	t.Helper()
	pool := db.Open(t)
	migrator := pool
	if pool.Name() == "mysql" { // MariaDB defaults to latin1
		migrator = pool.Set("gorm:table_options", "CHARSET utf8mb4")
	}
	require.NoError(t, migrator.AutoMigrate(new(T)))
	return pool
}

func storedRows[T any](t *testing.T, db *gorm.DB) (rows []T) {
	t.Helper()
	require.NoError(t, db.Unscoped().Find(&rows).Error)
	return rows
}

// changes returns a check of a write's results.
func changes(t *testing.T, want bool) func(bool, error) {
	return func(changed bool, err error) {
		t.Helper()
		require.NoError(t, err)
		require.Equal(t, want, changed, "changed")
	}
}

func refused(t *testing.T, reason string) func(bool, error) {
	return func(changed bool, err error) {
		t.Helper()
		require.ErrorContains(t, err, reason)
		require.False(t, changed)
	}
}

func TestVersionedNewestWins(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.DB) {
		now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
		db := tableOf[billLine](t, d).Session(&gorm.Session{NowFunc: func() time.Time { return now }})
		lines := billLines()
		first := billLine{
			Bill: "单'1", Rev: 5, Cents: 100, Note: "x", Open: true, Rate: new(1), Voucher: "V", PaidAt: now,
			Tags: []string{"a"},
		}
		changes(t, true)(lines.Upsert(db, &first))
		before := storedRows[billLine](t, db)
		require.Equal(t, before[0].ID, first.ID)

		now = now.Add(time.Hour)
		for _, rev := range []int64{4, 5} {
			stale := billLine{Bill: "单'1", Rev: rev}
			changes(t, false)(lines.Upsert(db, &stale))
			changes(t, false)(lines.Delete(db, &stale))
			require.Equal(t, billLine{Bill: "单'1", Rev: rev}, stale)
			require.Equal(t, before, storedRows[billLine](t, db))
		}

		newer := billLine{Model: gorm.Model{ID: 99, CreatedAt: now}, Bill: "单'1", Rev: 6}
		changes(t, true)(lines.Upsert(db, &newer))
		after := storedRows[billLine](t, db)[0]
		require.True(t, after.UpdatedAt.Equal(now))
		require.Equal(t, billLine{
			Model: gorm.Model{ID: first.ID, CreatedAt: before[0].CreatedAt, UpdatedAt: after.UpdatedAt},
			Bill:  "单'1", Rev: 6,
		}, after)
		require.Equal(t, first.ID, newer.ID)

		live := func() (n int64) {
			require.NoError(t, db.Model(&billLine{}).Count(&n).Error)
			return n
		}
		changes(t, true)(lines.Delete(db, &billLine{Bill: "单'1", Rev: 8}))
		changes(t, true)(lines.Delete(db, &billLine{Bill: "never seen", Rev: 8}))
		for _, bill := range []string{"单'1", "never seen"} {
			changes(t, false)(lines.Upsert(db, &billLine{Bill: bill, Rev: 7}))
		}
		require.Zero(t, live())
		changes(t, true)(lines.Upsert(db, &billLine{Bill: "单'1", Rev: 9}))
		require.EqualValues(t, 1, live())

		require.NoError(t, db.Exec("UPDATE bill_lines SET rev = NULL WHERE id = ?", first.ID).Error)
		changes(t, true)(lines.Upsert(db, &billLine{Bill: "单'1", Rev: 1}))
	})
}

func TestVersionedAnyOrderEndsTheSame(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.DB) {
		db, lines, random := d.Open(t), billLines(), rand.New(rand.NewPCG(1, 2))
		var events []billLine
		for i := range 60 {
			e := billLine{Bill: "B", Line: i % 20, Rev: int64(i)}
			if random.IntN(2) == 0 {
				e.Cents, e.Note, e.Open, e.Rate, e.Voucher, e.PaidAt = int64(i), "n", true, new(i), fmt.Sprint(
					i), time.Unix(1e9, 0)
			}
			e.DeletedAt = gorm.DeletedAt{Time: time.Unix(int64(1e9+i), 0), Valid: random.IntN(3) == 0}
			events = append(events, e)
		}
		apply := func(table string) (rows []map[string]any) {
			require.NoError(t, db.Table(table).AutoMigrate(&billLine{}))
			for _, e := range events {
				write := lines.Upsert
				if e.DeletedAt.Valid {
					write = lines.Delete
				}
				_, err := write(db.Table(table), &e)
				require.NoError(t, err)
			}
			require.NoError(t, db.Table(table).
				Select("line, rev, cents, note, open, rate, voucher, paid_at, tags, deleted_at").Order("line").
				Find(&rows).Error)
			require.Len(t, rows, 20)
			return rows
		}
		ordered := apply("ordered")
		events = append(events, events...)
		random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		require.Equal(t, ordered, apply("shuffled"))
	})
}

// asset has its natural key as its primary key, and hooks.
type asset struct {
	Code    string `gorm:"primaryKey;size:40"`
	Rev     uint32
	Doubled uint32
}

type assetAudit struct {
	Code string
	Rev  uint32
}

func (a *asset) BeforeSave(*gorm.DB) error {
	a.Doubled = 2 * a.Rev
	return nil
}

func (a *asset) AfterSave(tx *gorm.DB) error { return tx.Create(&assetAudit{a.Code, a.Rev}).Error }

func TestVersionedConcurrentFirstWrites(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.DB) {
		levels := []sql.IsolationLevel{sql.LevelDefault}
		if d.Kind == servers.MySQL || d.Kind == servers.MariaDB {
			d, levels = d.With(t, "clientFoundRows=true"), []sql.IsolationLevel{
				sql.LevelReadCommitted, sql.LevelRepeatableRead,
			}
		}
		db := tableOf[billLine](t, d)
		require.NoError(t, db.AutoMigrate(&asset{}, &assetAudit{}))
		lines, assets := billLines(), handlers.Versioned[asset]{Key: []string{"Code"}, Version: "Rev"}
		const keys = 20
		var assetChanges atomic.Int64
		for key := range keys {
			name := fmt.Sprint("K", key)
			for _, write := range []func(tx *gorm.DB, rev int) (bool, error){
				func(tx *gorm.DB, rev int) (bool, error) {
					return lines.Upsert(tx, &billLine{Bill: name, Rev: int64(rev)})
				},
				func(tx *gorm.DB, rev int) (bool, error) {
					changed, err := assets.Upsert(tx, &asset{Code: name, Rev: uint32(rev)})
					if changed {
						assetChanges.Add(1)
					}
					return changed, err
				},
			} {
				var (
					group sync.WaitGroup
					wins  [3]atomic.Int64
				)
				for writer := range 2 * len(wins) {
					rev := (writer + key) % len(wins)
					group.Go(func() {
						assert.NoError(t, db.Transaction(func(tx *gorm.DB) error {
							changed, err := write(tx, rev)
							if changed {
								wins[rev].Add(1)
							}
							return err
						}, &sql.TxOptions{Isolation: levels[key%len(levels)]}))
					})
				}
				group.Wait()
				require.LessOrEqual(t, max(wins[0].Load(), wins[1].Load()), int64(1))
				require.EqualValues(t, 1, wins[2].Load())
			}
		}
		require.Len(t, storedRows[billLine](t, db.Where("rev = 2")), keys)
		require.Len(t, storedRows[asset](t, db.Where("rev = 2 AND doubled = 4")), keys)
		require.Len(t, storedRows[assetAudit](t, db), int(assetChanges.Load()), "hooks write only with a change")
	})
}

func TestVersionedSeesPastAnOldSnapshot(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.DB) {
		db, lines := tableOf[billLine](t, d.With(t, "clientFoundRows=true")), billLines()
		for _, bill := range []string{"raised", "removed"} {
			changes(t, true)(lines.Upsert(db, &billLine{Bill: bill, Rev: 1}))
		}
		var logged bytes.Buffer
		tx := db.Session(&gorm.Session{
			Logger: logger.New(log.New(&logged, "", 0), logger.Config{LogLevel: logger.Error}),
		}).
			Begin(&sql.TxOptions{Isolation: sql.LevelRepeatableRead})
		defer tx.Rollback()
		require.Len(t, storedRows[billLine](t, tx), 2)
		for _, bill := range []string{"raised", "equal", "older"} {
			changes(t, true)(lines.Upsert(db, &billLine{Bill: bill, Rev: 5}))
		}
		require.NoError(t, db.Exec("DELETE FROM bill_lines WHERE bill = 'removed'").Error)

		changes(t, false)(lines.Upsert(tx, &billLine{Bill: "raised", Rev: 4}))
		changes(t, false)(lines.Upsert(tx, &billLine{Bill: "equal", Rev: 5}))
		changes(t, true)(lines.Upsert(tx, &billLine{Bill: "older", Rev: 6}))
		changes(t, true)(lines.Upsert(tx, &billLine{Bill: "removed", Rev: 6}))
		require.NoError(t, tx.Commit().Error)
		require.Len(t, storedRows[billLine](t, db.Where("rev = 5")), 2)
		require.Len(t, storedRows[billLine](t, db.Where("rev = 6")), 2)
		require.Empty(t, logged.String())
	}, servers.MySQL, servers.MariaDB)
}

func TestVersionedNeverOverwritesAnotherKey(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.DB) {
		db, lines := tableOf[billLine](t, d), billLines()
		require.NoError(t, db.Transaction(func(tx *gorm.DB) error {
			changes(t, true)(lines.Upsert(tx, &billLine{Bill: "abc", Rev: 1, Voucher: "V"}))
			before := storedRows[billLine](t, tx)
			refused(t, "collides in a unique index")(lines.Upsert(tx, &billLine{Bill: "other", Rev: 2, Voucher: "V"}))
			require.Equal(t, before, storedRows[billLine](t, tx))

			for _, bill := range []string{"ABC", "ábc"} {
				if changed, err := lines.Upsert(tx, &billLine{Bill: bill, Rev: 2}); tx.Name() == "mysql" {
					refused(t, "collation")(changed, err)
				} else {
					changes(t, true)(changed, err)
				}
			}
			require.Equal(t, before, storedRows[billLine](t, tx.Where("id = ?", before[0].ID)))
			return nil
		}))
	})
}

type lineChanged struct{ Rev int64 }

func (lineChanged) TableName() string { return "lineChanged" }

func TestVersionedInTransactionalHandlers(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.DB) {
		db, lines := tableOf[billLine](t, d), billLines()
		eng, err := engine.New(db, engine.Config{})
		require.NoError(t, err)
		require.NoError(t, eng.Migrate(t.Context()))
		require.NoError(t, eng.Register(handlers.Tx("sync", func(_ context.Context, tx *gorm.DB, e lineChanged) error {
			if _, err := lines.Upsert(tx, &billLine{Bill: "B", Rev: e.Rev, Voucher: "V"}); err != nil {
				return err
			}
			_, err := lines.Upsert(tx, &billLine{Bill: "other", Voucher: "V"})
			if assert.Error(t, err) && !strings.Contains(err.Error(), "collides") { // which must not doom it
				return err // a deadlock between the handlers does
			}
			return nil
		})))
		for rev := range int64(8) {
			_, err := eng.Publish(t.Context(), lineChanged{rev})
			require.NoError(t, err)
		}
		require.NoError(t, eng.Start(t.Context()))
		defer func() { require.NoError(t, eng.Stop(t.Context())) }()
		require.Eventually(t, func() bool {
			var done int64
			return db.Table("ack_history").Where("outcome = 'done'").Count(&done).Error == nil && done == 8
		}, time.Minute, 20*time.Millisecond)
		require.Len(t, storedRows[billLine](t, db.Where("rev = 7")), 1)
	})
}

func TestVersionedByTime(t *testing.T) {
	type card struct {
		Code   int        `gorm:"primaryKey"`
		Synced *time.Time `gorm:"precision:2"`
	}
	testdb.Each(t, func(t *testing.T, d testdb.DB) {
		db, cards := tableOf[card](t, d), handlers.Versioned[card]{Key: []string{"Code"}, Version: "Synced"}
		east, west := time.FixedZone("", 8*3600), time.FixedZone("", -8*3600)
		write := func(nanos int, zone *time.Location) (bool, error) {
			at := time.Unix(1e9, int64(nanos)).In(zone)
			defer func() { require.Equal(t, nanos, at.Nanosecond(), "the caller's time") }()
			return cards.Upsert(db, &card{1, &at})
		}
		changes(t, true)(write(14_000_001, east)) // would be rounded down
		changes(t, false)(write(14_000_001, west))
		changes(t, true)(write(29_000_001, west)) // would be rounded up
		changes(t, false)(write(14_000_001, east))
		changes(t, true)(write(30_000_000, west))
		refused(t, "version Synced is not set")(cards.Upsert(db, &card{Code: 1}))
		refused(t, "version Synced is not set")(cards.Upsert(db, &card{1, new(time.Time)}))

		if d.Kind != testdb.SQLite {
			require.NoError(t, db.Exec("CREATE TABLE days (code int PRIMARY KEY, synced date)").Error)
			refused(t, "does not keep an instant")(cards.Upsert(db.Table("days"), &card{1, new(time.Now())}))
		}
	})
}

func TestVersionedLeavesComputedDefaults(t *testing.T) {
	type ticket struct {
		Code   int `gorm:"primaryKey"`
		Rev    int
		Opened time.Time `gorm:"type:timestamp;default:CURRENT_TIMESTAMP"`
	}
	testdb.Each(t, func(t *testing.T, d testdb.DB) {
		db, tickets := tableOf[ticket](t, d), handlers.Versioned[ticket]{Key: []string{"Code"}, Version: "Rev"}
		changes(t, true)(tickets.Upsert(db, &ticket{Code: 1, Rev: 1}))
		opened := storedRows[ticket](t, db)[0].Opened
		require.False(t, opened.IsZero())
		changes(t, true)(tickets.Upsert(db, &ticket{Code: 1, Rev: 2}))
		require.Equal(t, []ticket{{1, 2, opened}}, storedRows[ticket](t, db))
	})
}

func TestVersionedNeedsItsUniqueIndex(t *testing.T) {
	type stock struct {
		Shop, Item string
		Rev        int
	}
	stocks := handlers.Versioned[stock]{Key: []string{"Shop", "Item"}, Version: "Rev"} // shared by the databases
	testdb.Each(t, func(t *testing.T, d testdb.DB) {
		db := d.Open(t)
		pool, err := db.DB()
		require.NoError(t, err)
		pool.SetMaxOpenConns(1)
		row := stock{"a", "b", 1}
		refused(t, "stocks")(stocks.Upsert(db, &row))

		partial := "CREATE UNIQUE INDEX part ON stocks (shop, item) WHERE rev > 0"
		if db.Name() == "mysql" {
			partial = "CREATE UNIQUE INDEX part ON stocks (shop, item(3))"
		}
		for _, ddl := range []string{
			"CREATE TABLE stocks (shop varchar(20), item varchar(20), rev int)",
			"CREATE INDEX plain ON stocks (shop, item)",
			"CREATE UNIQUE INDEX wider ON stocks (shop, item, rev)",
			"CREATE UNIQUE INDEX narrower ON stocks (shop)",
			partial,
		} {
			require.NoError(t, db.Exec(ddl).Error)
			refused(t, "no unique index on exactly (shop, item)")(stocks.Upsert(db, &row))
		}
		require.Empty(t, storedRows[stock](t, db))
		require.NoError(t, db.Exec("CREATE UNIQUE INDEX whole ON stocks (item, shop)").Error)
		changes(t, true)(stocks.Upsert(db, &row))
	})
}

func TestVersionedUsesFewStatementsAndGORMsCallbacks(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.DB) {
		db, lines := tableOf[billLine](t, d).Session(&gorm.Session{PrepareStmt: true}), billLines()
		changes(t, true)(lines.Upsert(db, &billLine{Bill: "checks the table", Rev: 1}))
		var calls []string
		note := func(call string) func(*gorm.DB) { return func(*gorm.DB) { calls = append(calls, call) } }
		require.NoError(t, db.Callback().Query().Register("note", note("query")))
		require.NoError(t, db.Callback().Create().Register("note", note("create")))
		require.NoError(t, db.Callback().Update().Register("note", note("update")))
		require.NoError(t, db.Callback().Row().Register("note", note("row")))
		require.NoError(t, db.Callback().Raw().Register("note", note("raw")))
		changes(t, true)(lines.Upsert(db, &billLine{Bill: "B", Rev: 1}))
		changes(t, true)(lines.Delete(db, &billLine{Bill: "B", Rev: 2}))
		changes(t, false)(lines.Upsert(db, &billLine{Bill: "B", Rev: 2}))
		require.Equal(t, []string{"query", "create", "query", "update", "query"}, calls)
	})
}

func TestVersionedRefusesBadInput(t *testing.T) {
	testdb.Each(t, func(t *testing.T, d testdb.DB) {
		db, row := tableOf[billLine](t, d), billLine{Bill: "B", Rev: 1}
		with := func(version string, key ...string) *handlers.Versioned[billLine] {
			return &handlers.Versioned[billLine]{Key: key, Version: version}
		}
		refused(t, "must be set")(with("Rev").Upsert(db, &row))
		refused(t, `no field or column "Bil"`)(with("Rev", "Bil").Upsert(db, &row))
		refused(t, "named twice")(with("Rev", "Bill", "bill").Upsert(db, &row))
		refused(t, "use an integer or a time")(with("Note", "Bill", "Line").Upsert(db, &row))
		refused(t, "autoUpdateTime:false")(with("UpdatedAt", "Bill", "Line").Upsert(db, &row))
		refused(t, "ID is empty")(with("Rev", "ID").Upsert(db, &row))
		refused(t, "Bill is empty")(billLines().Upsert(db, &billLine{Line: 1, Rev: 1}))
		refused(t, "is nil")(billLines().Upsert(db, nil))
		refused(t, "is nil")(billLines().Upsert(nil, &row))
		require.NoError(t, db.Exec("CREATE UNIQUE INDEX by_rate ON bill_lines (bill, rate)").Error)
		refused(t, "Rate is empty or NULL")(with("Rev", "Bill", "Rate").Upsert(db, &row))
		require.Empty(t, storedRows[billLine](t, db))

		require.NoError(t, db.AutoMigrate(&asset{}))
		assets := handlers.Versioned[asset]{Key: []string{"Code"}, Version: "Rev"}
		refused(t, "gorm.DeletedAt")(assets.Delete(db, &asset{Code: "A", Rev: 1}))
	}, testdb.SQLite)
}
