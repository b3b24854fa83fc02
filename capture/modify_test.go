package capture_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

func TestUpdate(t *testing.T) {
	each(t, func(r *rig) {
		orders := r.seed("a", "b", "c")
		r.ok(r.db.Model(&orders[0]).Update("cents", gorm.Expr("cents + ?", 5)))
		published[Order](r, "update a/new/0 a/new/5")

		r.ok(r.db.Model(&orders[0]).Select("Status").Updates(Order{Status: "paid", Cents: 99}))
		published[Order](r, "update a/new/5 a/paid/5")

		// The rows stop matching the condition.
		result := r.ok(r.db.Model(&Order{}).Where("status = ?", "new").Or("no = ?", "none").UpdateColumn("status",
			"late"))
		require.EqualValues(r, 2, result.RowsAffected)
		published[Order](r, "update b/new/0 b/late/0", "update c/new/0 c/late/0")

		r.ok(r.db.Session(&gorm.Session{AllowGlobalUpdate: true}).Table("orders").Updates(values{"cents": 5}))
		published[Order](r, "update b/late/0 b/late/5", "update c/late/0 c/late/5")

		r.ok(r.db.Model(&Order{}).Where("no = 'none'").Update("cents", 1))
		r.ok(r.db.Model(&orders[0]).Updates(Order{}))
		require.Equal(r, gorm.ErrMissingWhereClause, r.db.Model(&Order{}).Update("cents", 1).Error)
		require.Contains(r, r.db.ToSQL(func(tx *gorm.DB) *gorm.DB {
			return tx.Model(&orders[0]).Update("cents", 1)
		}), "UPDATE")
		published[Order](r)

		r.ok(r.plain.Create(&Line{OrderID: &orders[1].ID}))
		r.ok(r.db.Model(&Order{}).Where("id IN (?)", r.db.Model(&Line{}).Where("item = ?", "").Select("order_id")).
			Update("cents", 6))
		_, err := gorm.G[Line](r.db).Where("id > 0").Update(r.Context(), "item", "tea")
		require.NoError(r, err)
		published[Line](r, "update /true tea/true")
		published[Order](r, "update b/late/5 b/late/6")

		if r.innoDB() {
			r.ok(r.db.Model(&Order{}).Where("id > 0").Order("no DESC").Limit(1).Update("cents", 7))
		} else {
			var returned []Order
			r.ok(r.db.Model(&returned).Clauses(clause.Returning{}).Where("no = 'c'").Update("cents", 7))
			require.Equal(r, "c/late/7", returned[0].String())
		}
		published[Order](r, "update c/late/5 c/late/7")
		stored[Order](r, "a/paid/5", "b/late/6", "c/late/7")
	})
}

func TestDelete(t *testing.T) {
	each(t, func(r *rig) {
		orders := r.seed("a", "b", "c")
		for range 2 {
			r.ok(r.db.Delete(&orders[0]))
		}
		soft := take[Order](r)
		require.Len(r, soft, 1)
		require.False(r, soft[0].Before.DeletedAt.Valid)
		require.True(r, soft[0].After.DeletedAt.Valid)

		r.ok(r.db.Unscoped().Model(&orders[0]).Update("deleted_at", nil))
		published[Order](r, "update a/new/0 a/new/0")
		r.ok(r.db.Model(&orders[0]).Update("deleted_at", time.Now()))
		published[Order](r, "delete a/new/0 a/new/0")

		r.ok(r.db.Unscoped().Where("no < ?", "c").Delete(&Order{}))
		published[Order](r, "delete a/new/0", "delete b/new/0")
		r.ok(r.db.Table("orders").Where("no = ?", "c").Delete(nil))
		published[Order](r, "delete c/new/0")

		r.seed("d", "e")
		r.ok(r.db.Unscoped().Clauses(clause.Returning{}).Where("id > 0").Delete(&Order{}))
		published[Order](r, "delete d/new/0", "delete e/new/0")
		stored[Order](r)
	})
}

func TestPrimaryKeys(t *testing.T) {
	each(t, func(r *rig) {
		r.ok(r.db.Create([]Stock{{"north", 0, 1}, {"north", 2, 1}, {strings.Repeat("x", 200), 1, 1}}))
		var keys []string
		for _, m := range take[Stock](r) {
			keys = append(keys, m.key[:min(8, len(m.key))])
			require.LessOrEqual(r, len(m.key), 64)
		}
		require.Subset(r, keys, []string{"north,0", "north,2"})

		r.ok(r.db.Model(&Stock{}).Where("shop = 'north'").Update("shop", "south"))
		published[Stock](r, "delete north/0/1", "delete north/2/1", "create south/0/1", "create south/2/1")
		r.ok(r.db.Model(&Stock{Shop: "south", Item: 2}).Update("shop", "SOUTH"))
		published[Stock](r, "delete south/2/1", "create SOUTH/2/1")

		r.refused(r.db.Model(&Stock{}).Where("item = 0").Update("item", gorm.Expr("item + 10")), "plain value")
		r.ok(r.db.Where("item = 0").Delete(&Stock{}))
		published[Stock](r, "delete south/0/1")
	})
}

func TestKeyThatIsNotUnique(t *testing.T) {
	type Entry struct {
		Item    string `gorm:"primaryKey"`
		OrderID *int64
	}
	each(t, func(r *rig) {
		r.ok(r.plain.Exec("CREATE TABLE entries (item VARCHAR(10), order_id INT)"))
		r.ok(r.plain.Exec("INSERT INTO entries VALUES ('a', 1), ('a', 2), (NULL, 3)"))
		r.use(gorm.Config{}, &Entry{})
		r.refused(r.db.Model(&Entry{}).Where("order_id < 3").Update("order_id", 9), "the model's key is the table's")
		r.refused(r.db.Where("order_id = 3").Delete(&Entry{}), "the model's key is the table's")
		published[Entry](r)
	}, servers.Postgres, testdb.SQLite)
}

func TestRowLimit(t *testing.T) {
	each(t, func(r *rig) {
		stocks := make([]Stock, 10_001)
		for i := range stocks {
			stocks[i] = Stock{"north", i, 0}
		}
		r.ok(r.plain.CreateInBatches(stocks, 500))
		r.refused(r.db.Model(&Stock{}).Where("shop = 'north'").Update("count", 1), "more than 10000 rows")
		require.EqualValues(r, 10_000, r.ok(r.db.Model(&Stock{}).Where("item > 0").Update("count", 1)).RowsAffected)
		var messages int64
		r.ok(r.plain.Table("ack_message").Count(&messages))
		require.EqualValues(r, 10_000, messages)
	})
}

func TestWaysToNameTheTable(t *testing.T) {
	each(t, func(r *rig) {
		r.seed("a")
		schema := map[servers.Kind]string{servers.Postgres: "public", testdb.SQLite: "main"}[r.Kind]
		if r.innoDB() {
			schema = r.plain.Migrator().CurrentDatabase()
		}
		for i, db := range []*gorm.DB{
			r.db.Table("orders AS o").Where("o.id > 0"),
			r.db.Table(schema + ".orders").Where("id > 0"),
			r.db.Table("?", clause.Table{Name: "orders"}).Where("id > 0"),
			r.db.Table("lines").Clauses(clause.Update{Table: clause.Table{Name: "orders"}}).Where("id > 0"),
		} {
			r.ok(db.Update("cents", i+1))
			require.Len(r, take[Order](r), 1)
		}

		type Archived struct{ ID int64 }
		r.ok(r.plain.Exec("CREATE TABLE archive AS SELECT * FROM orders"))
		r.refused(r.db.Table("archive").Where("id > 0").Delete(&Order{}), "a model type of its own")
		r.ok(r.db.Table("archive").Where("id > 0").Delete(&Archived{}))

		r.refused(r.db.Table("archive JOIN orders USING (id)").Where("id > 0").Update("orders.cents", 0),
			"more than one table")
		r.refused(r.db.Clauses(clause.Insert{Modifier: "IGNORE"}).Create(&Order{No: "b"}), "clause.OnConflict")
		r.refused(r.db.Raw("DELETE FROM orders").Delete(&Order{ID: 1}), "by hand")
		if !r.innoDB() {
			from := clause.From{Tables: []clause.Table{{Name: "archive"}}}
			r.refused(r.db.Model(&Order{}).Clauses(from).Where("archive.id = orders.id").Update("cents", 0),
				"more than one table")
		}
		published[Order](r)
		stored[Order](r, "a/new/4")
	})
}
