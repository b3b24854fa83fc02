package capture_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/acktable/acktable/capture"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/connect"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/internal/testdb/migrated"
)

type Order struct {
	ID        int64
	No        string `gorm:"size:40;uniqueIndex"`
	Status    string `gorm:"default:new"`
	Cents     int64
	Note      string
	Tags      []string `gorm:"serializer:json"`
	Lines     []Line
	CreatedAt time.Time
	DeletedAt gorm.DeletedAt
}

func (o Order) String() string { return fmt.Sprintf("%s/%s/%d", o.No, o.Status, o.Cents) }

type Line struct {
	ID      int64
	OrderID *int64
	Item    string
}

func (l Line) String() string { return fmt.Sprintf("%s/%t", l.Item, l.OrderID != nil) }

type Stock struct {
	Shop  string `gorm:"primaryKey;size:300"`
	Item  int    `gorm:"primaryKey;autoIncrement:false"`
	Count int
}

func (s Stock) String() string { return fmt.Sprintf("%s/%d/%d", s.Shop, s.Item, s.Count) }

type values = map[string]any

// rig is a database on which Order, Line and Stock are captured.
type rig struct {
	*testing.T
	testdb.DB
	db    *gorm.DB
	plain *gorm.DB // another pool, without the plugin
	eng   *engine.Engine
}

const maxBody = 4096

func each(t *testing.T, fn func(*rig), kinds ...servers.Kind) {
	t.Helper()
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := &rig{T: t, DB: db}
		if r.innoDB() {
			r.DB = db.With(t, "parseTime=true")
		}
		r.plain = r.Open(t)
		if r.innoDB() {
			r.ok(r.plain.Exec("ALTER DATABASE CHARACTER SET utf8mb4"))
		}
		require.NoError(t, r.plain.AutoMigrate(&Order{}, &Line{}, &Stock{}))
		r.use(gorm.Config{}, &Order{}, &Line{}, &Stock{})
		require.NoError(t, r.eng.Migrate(t.Context()))
		fn(r)
	}, kinds...)
}

func (r *rig) innoDB() bool { return r.Kind == servers.MySQL || r.Kind == servers.MariaDB }

// use replaces r.db with a new pool that captures the models.
func (r *rig) use(config gorm.Config, models ...any) {
	r.Helper()
	dialector, err := connect.Dialector(r.URL)
	require.NoError(r, err)
	config.Logger = logger.Discard
	db, err := gorm.Open(dialector, &config)
	require.NoError(r, err)
	r.Cleanup(func() { connect.Close(db) })
	r.eng, err = engine.New(db, engine.Config{MaxBodyBytes: maxBody})
	require.NoError(r, err)
	require.NoError(r, db.Use(capture.New(r.eng, models...)))
	r.db = db
}

func (r *rig) ok(result *gorm.DB) *gorm.DB {
	r.Helper()
	require.NoError(r, result.Error)
	return result
}

func (r *rig) refused(result *gorm.DB, reason string) {
	r.Helper()
	require.ErrorIs(r, result.Error, capture.ErrRefused)
	require.ErrorContains(r, result.Error, reason)
	require.Zero(r, result.RowsAffected)
}

type message[T any] struct {
	capture.Change[T]
	key string
}

// take removes the messages about T, and returns them in the order of their publish.
func take[T any](r *rig) (taken []message[T]) {
	r.Helper()
	var rows []struct{ BizKey, Msg string }
	routingKey := capture.Change[T]{}.TableName()
	r.ok(r.plain.Raw("SELECT biz_key, msg FROM ack_message WHERE table_name = ? ORDER BY id", routingKey).Scan(&rows))
	r.ok(r.plain.Exec("DELETE FROM ack_message WHERE table_name = ? AND id > 0", routingKey))
	for _, row := range rows {
		m := message[T]{key: row.BizKey}
		require.NoError(r, json.Unmarshal([]byte(row.Msg), &m.Change))
		require.NoError(r, m.Validate())
		taken = append(taken, m)
	}
	return taken
}

// published takes the messages about T and compares them, as "op before after".
func published[T any](r *rig, want ...string) {
	r.Helper()
	var got []string
	for _, m := range take[T](r) {
		text := string(m.Op)
		for _, row := range []*T{m.Before, m.After} {
			if row != nil {
				text += fmt.Sprint(" ", *row)
			}
		}
		got = append(got, text)
	}
	require.ElementsMatch(r, want, got)
}

func stored[T any](r *rig, want ...string) {
	r.Helper()
	var rows []T
	r.ok(r.plain.Unscoped().Find(&rows))
	var got []string
	for _, row := range rows {
		got = append(got, fmt.Sprint(row))
	}
	require.ElementsMatch(r, want, got)
}

// seed stores orders with no message.
func (r *rig) seed(numbers ...string) (orders []Order) {
	r.Helper()
	for _, no := range numbers {
		orders = append(orders, Order{No: no})
	}
	r.ok(r.plain.Create(&orders))
	return orders
}
