package capture_test

import (
	"context"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/schema"

	"github.com/acktable/acktable/capture"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

type Renamed struct{ ID int64 }

func (*Renamed) RoutingKey() string { return "orderChanged" }

func TestRoutingKey(t *testing.T) {
	type (
		AssetCard struct{}
		SKUItem   struct{}
		SKU       struct{}
	)
	require.Equal(t, "assetCardChanged", capture.Change[AssetCard]{}.TableName())
	require.Equal(t, "assetCardChanged", capture.Change[*AssetCard]{}.TableName())
	require.Equal(t, "skuItemChanged", capture.Change[SKUItem]{}.TableName())
	require.Equal(t, "skuChanged", capture.Change[SKU]{}.TableName())
	require.Equal(t, "orderChanged", capture.Change[Renamed]{}.TableName())
}

func TestValidate(t *testing.T) {
	require.ErrorContains(t, capture.Change[Order]{Op: "insert", After: &Order{}}.Validate(), "must be")
	require.ErrorContains(t, capture.Change[Order]{Op: capture.Delete}.Validate(), "no Before")
	require.ErrorContains(t, capture.Change[Order]{Op: capture.Update, Before: &Order{}}.Validate(), "no After")
}

func TestBadSetup(t *testing.T) {
	type Keyless struct{ Text string }
	each(t, func(r *rig) {
		for reason, plugin := range map[string]gorm.Plugin{
			"the engine is nil":     capture.New(nil, &Order{}),
			"no models":             capture.New(r.eng),
			"unsupported data type": capture.New(r.eng, nil),
			"no primary key":        capture.New(r.eng, &Keyless{}),
			"already captured":      capture.New(r.eng, &Order{}, Order{}),
			"RoutingKey":            capture.New(r.eng, &Order{}, &Renamed{}),
		} {
			require.ErrorContains(r, r.plain.Use(plugin), reason)
		}
		require.ErrorIs(r, r.db.Use(capture.New(r.eng, &Renamed{})), gorm.ErrRegistered)
	}, testdb.SQLite)
}

func TestHandlerReceivesChangeUnderAnyNaming(t *testing.T) {
	type AssetCard struct {
		Code   uuid.UUID `gorm:"primaryKey;type:char(36)"`
		Day    time.Time `gorm:"primaryKey"`
		Hash   []byte    `gorm:"primaryKey;size:4"`
		Secret string    `json:"-"`
	}
	each(t, func(r *rig) {
		r.use(
			gorm.Config{NamingStrategy: schema.NamingStrategy{
				TablePrefix: "Erp_", SingularTable: true, NoLowerCase: true,
			}}, &AssetCard{})
		require.NoError(r, r.db.AutoMigrate(&AssetCard{}))
		got := make(chan *handlers.Message, 2)
		require.NoError(r, r.eng.Register(handlers.Func("ledger",
			func(ctx context.Context, _ capture.Change[AssetCard]) error {
				got <- handlers.MessageFrom(ctx)
				return nil
			})))
		require.NoError(r, r.eng.Start(r.Context()))
		defer func() { require.NoError(r, r.eng.Stop(r.Context())) }()

		card := AssetCard{
			uuid.New(), time.Date(2025, 1, 2, 8, 0, 0, 0, time.FixedZone("CST", 8*3600)), []byte{0, 255}, "hidden",
		}
		r.ok(r.db.Create(&card))
		card.Secret = "hidden too"
		r.ok(r.db.Save([]AssetCard{card}))
		for range 2 {
			select {
			case m := <-got:
				require.Equal(r, card.Code.String()+",2025-01-02T00:00:00Z,00ff", m.Key)
				require.NotContains(r, string(m.Body), "hidden")
			case <-time.After(30 * time.Second):
				r.Fatal("no change arrived")
			}
		}
	})
}

func TestDocumentedTriggers(t *testing.T) {
	doc, err := os.ReadFile("../docs/capture.md")
	require.NoError(t, err)
	each(t, func(r *rig) {
		heading := map[servers.Kind]string{servers.Postgres: "PostgreSQL", testdb.SQLite: "SQLite"}[r.Kind]
		if r.innoDB() {
			heading = "MySQL"
		}
		block := regexp.MustCompile("(?s)### " + heading + ".*?```sql\n(.*?)```").FindSubmatch(doc)
		require.NotNil(r, block)
		for statement := range strings.SplitSeq(string(block[1]), "\n\n") {
			r.ok(r.plain.Exec(statement))
		}
		r.ok(r.plain.Exec("INSERT INTO orders (id, status) VALUES (7, ?)", `新 "one"`))
		r.ok(r.plain.Exec("UPDATE orders SET status = 'paid' WHERE id = 7"))
		r.ok(r.plain.Exec("DELETE FROM orders WHERE id = 7"))
		fresh, paid := &Order{ID: 7, Status: `新 "one"`}, &Order{ID: 7, Status: "paid"}
		require.Equal(r, []message[Order]{
			{capture.Change[Order]{Op: capture.Create, After: fresh}, "7"},
			{capture.Change[Order]{Op: capture.Update, Before: fresh, After: paid}, "7"},
			{capture.Change[Order]{Op: capture.Delete, Before: paid}, "7"},
		}, take[Order](r))
	})
}
