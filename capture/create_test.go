package capture_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

func TestCreate(t *testing.T) {
	each(t, func(r *rig) {
		order := Order{No: "订单'?", Cents: 9007199254740993, Note: "not stored", Tags: []string{"gift"}}
		require.EqualValues(r, 1, r.ok(r.db.Omit("Note").Create(&order)).RowsAffected)
		var want Order
		r.ok(r.plain.Take(&want, order.ID))
		got := take[Order](r)
		require.Len(r, got, 1)
		require.Equal(r, fmt.Sprint(order.ID), got[0].key)
		require.True(r, want.CreatedAt.Equal(got[0].After.CreatedAt))
		want.CreatedAt = got[0].After.CreatedAt
		require.Equal(r, want, *got[0].After)

		batch := []Order{{No: "a"}, {No: "b"}, {No: "c"}}
		require.EqualValues(r, 3, r.ok(r.db.CreateInBatches(&batch, 2)).RowsAffected)
		require.Equal(r, order.ID+3, batch[2].ID)
		published[Order](r, "create a/new/0", "create b/new/0", "create c/new/0")

		r.ok(r.db.Model(&Order{}).Create(values{"No": "d", "Cents": gorm.Expr("2 + 3")}))
		r.ok(r.db.Model(&Order{}).Create(&[]values{{"No": "e"}, {"No": "f"}}))
		r.ok(r.db.Table("orders").Create([]values{{"no": "g"}, {"no": "h"}}))
		require.NoError(r, gorm.G[Order](r.db).Create(r.Context(), &Order{No: "i"}))
		published[Order](r, "create d/new/5", "create e/new/0", "create f/new/0", "create g/new/0",
			"create h/new/0", "create i/new/0")

		bare := values{"no": "j"}
		r.ok(r.db.Table("orders").Create(bare))
		if key := take[Order](r)[0].key; r.Kind != servers.Postgres {
			require.Equal(r, key, fmt.Sprint(bare["@id"]))
		}
		if r.Kind != servers.MySQL {
			returned := Order{No: "k", Status: "not stored"}
			r.ok(r.db.Clauses(clause.Returning{}).Omit("Status").Create(&returned))
			require.Equal(r, "new", returned.Status)
			published[Order](r, "create k/new/0")
		}
	})
}

func TestUpsert(t *testing.T) {
	each(t, func(r *rig) {
		orders := r.seed("a", "b")
		byNo := []clause.Column{{Name: "no"}}
		setCents := clause.OnConflict{Columns: byNo, DoUpdates: clause.AssignmentColumns([]string{"cents"})}

		r.ok(r.db.Clauses(clause.OnConflict{DoNothing: true}).
			Create(&[]Order{{No: "a", Cents: 1}, {No: "c"}, {No: "b"}, {No: "d"}}))
		published[Order](r, "create c/new/0", "create d/new/0")

		r.ok(r.db.Clauses(setCents).Create(&[]Order{{No: "a", Cents: 5}, {No: "e"}, {No: "b"}}))
		published[Order](r, "update a/new/0 a/new/5", "create e/new/0")

		// The id that MySQL reports here is a's, and b's is the next.
		r.ok(r.db.Clauses(setCents).Create(&[]Order{{No: "c"}, {No: "a", Cents: 6}}))
		published[Order](r, "update a/new/5 a/new/6")

		newer := setCents
		newer.Where.Exprs = []clause.Expression{gorm.Expr("orders.cents < excluded.cents")}
		if r.innoDB() {
			newer.DoUpdates = clause.Assignments(values{"cents": gorm.Expr("GREATEST(cents, VALUES(cents))")})
		}
		r.ok(r.db.Clauses(newer).Create(&Order{No: "a", Cents: 2}))
		published[Order](r)
		r.ok(r.db.Clauses(newer).Create(&[]Order{{No: "a", Cents: 2}, {No: "b", Cents: 2}}))
		published[Order](r, "update b/new/0 b/new/2")

		orders[0].Cents, orders[1].Cents = 7, 2
		r.ok(r.db.Save(append(orders, Order{No: "f"})))
		published[Order](r, "update a/new/6 a/new/7", "create f/new/0")

		for range 2 {
			r.ok(r.db.Save(&Stock{"north", 1, 3}))
		}
		published[Stock](r, "create north/1/3")

		twice := r.db.Clauses(clause.OnConflict{DoNothing: true}).Create(&[]Order{{No: "g"}, {No: "g"}})
		if r.innoDB() {
			r.refused(twice, "one row twice")
			published[Order](r)
		} else {
			published[Order](r, "create g/new/0")
		}
	})
}

// A versioned upsert may go by RowsAffected.
func TestUpsertCountsAsWithoutCapture(t *testing.T) {
	each(t, func(r *rig) {
		counts := func(db *gorm.DB, name string) (counts []int64) {
			for _, conflict := range []clause.OnConflict{{UpdateAll: true}, {DoNothing: true}} {
				for _, n := range []int{1, 1, 2} {
					stock := Stock{name, len(counts) / 3, n}
					counts = append(counts, r.ok(db.Clauses(conflict).Create(&stock)).RowsAffected)
				}
			}
			for range 2 {
				counts = append(counts, r.ok(db.Clauses(clause.OnConflict{DoNothing: true}).Create(&Order{No: name})).
					RowsAffected)
			}
			return counts
		}
		require.Equal(r, counts(r.plain, "plain"), counts(r.db, "captured"))
	})
}

func TestUpsertThroughUndeclaredKey(t *testing.T) {
	each(t, func(r *rig) {
		r.ok(r.plain.Exec("CREATE UNIQUE INDEX by_count ON stocks (count)"))
		r.ok(r.plain.Create(&Stock{"north", 1, 5}))
		conflict := clause.OnConflict{DoUpdates: clause.Assignments(values{"count": 6})}
		r.refused(r.db.Clauses(conflict).Create(&Stock{"south", 1, 5}), "does not declare")
		stored[Stock](r, "north/1/5")

		conflict.Columns = []clause.Column{{Name: "count"}}
		r.ok(r.db.Clauses(conflict).Create(&Stock{"south", 1, 5}))
		published[Stock](r, "update north/1/5 north/1/6")

		conflict.DoUpdates = clause.AssignmentColumns([]string{"shop"})
		r.refused(r.db.Clauses(conflict).Create(&Stock{"south", 1, 6}), "changes a row's primary key")
		stored[Stock](r, "north/1/6")
	}, servers.MySQL, servers.MariaDB, testdb.SQLite)
}

// A versioned upsert may go by an error that it raises on meeting a row.
func TestUpsertKeepsItsOwnError(t *testing.T) {
	each(t, func(r *rig) {
		r.seed("a")
		fail := clause.OnConflict{
			DoUpdates: clause.Assignments(values{"cents": gorm.Expr("(SELECT 1 UNION ALL SELECT 2)")}),
		}
		want := r.plain.Clauses(fail).Create(&Order{No: "a"}).Error
		require.Error(r, want)
		require.Equal(r, want, r.db.Clauses(fail).Create(&Order{No: "a"}).Error)
	}, servers.MySQL, servers.MariaDB)
}

func TestMySQLKeys(t *testing.T) {
	each(t, func(r *rig) {
		r.DB = r.With(r.T, "auto_increment_increment=3&clientFoundRows=true&interpolateParams=true")
		r.use(gorm.Config{}, &Order{}, &Stock{})
		r.ok(r.db.Create(&[]Order{{No: "a"}, {No: "b"}, {No: "c"}}))
		r.ok(r.db.Create(&[]Order{{No: "d", ID: 100}, {No: "e"}, {No: "f", ID: 50}, {No: "g"}}))
		require.Len(r, take[Order](r), 7)

		r.refused(r.db.Create(&[]Order{{No: "h"}, {No: "i", ID: 500}, {No: "j"}}), "higher id")
		r.refused(r.db.Model(&Stock{}).Create(values{"shop": gorm.Expr("UUID()"), "item": 1}), "primary key Shop")
		r.refused(r.db.Model(&Stock{}).Create(values{"shop": "north", "item": 1.4}), "as the table stores it")
		stored[Stock](r)
		published[Order](r)
	}, servers.MySQL)
}

func TestAssociations(t *testing.T) {
	each(t, func(r *rig) {
		order := Order{No: "a", Lines: []Line{{Item: "tea"}, {Item: "cup"}}}
		r.ok(r.db.Create(&order))
		published[Order](r, "create a/new/0")
		published[Line](r, "create tea/true", "create cup/true")

		order.Lines[0].Item = "green"
		order.Lines = append(order.Lines, Line{Item: "pot"})
		r.ok(r.db.Session(&gorm.Session{FullSaveAssociations: true}).Omit("CreatedAt").Save(&order))
		published[Order](r)
		published[Line](r, "update tea/true green/true", "create pot/true")

		require.NoError(r, r.db.Model(&order).Association("Lines").Delete(&Line{ID: order.Lines[1].ID}))
		published[Line](r, "update cup/true cup/false")

		r.ok(r.db.Select("Lines").Delete(&order))
		published[Order](r, "delete a/new/0 a/new/0")
		published[Line](r, "delete green/true", "delete pot/true")
	})
}
