package browser

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/dashboard"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

const (
	markup   = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>`
	longName = "华东区域订单履约与库存同步队列（包含跨境保税仓与门店自提）_fulfilment_and_inventory_sync_for_the_eastern_region"
)

// shop is an engine, with its dashboard mounted on a loopback server.
type shop struct {
	*engine.Engine
	t         *testing.T
	database  testdb.DB
	db        *gorm.DB
	url       string
	processes []http.Handler // which get its requests in turn
	requests  atomic.Int64
	fixed     atomic.Bool  // the ledger's handler works again
	down      atomic.Bool  // the server answers as a proxy without a backend would
	refreshes atomic.Int64 // requests from the script
}

var quiet = slog.New(slog.DiscardHandler)

func newShop(t *testing.T) *shop {
	return newShopOn(t, testdb.DB{Kind: testdb.SQLite, URL: filepath.Join(t.TempDir(), "shop.db")})
}

func newShopOn(t *testing.T, database testdb.DB) *shop {
	s := &shop{t: t, database: database}
	s.Engine, s.db = s.addProcess()
	require.NoError(t, s.Migrate(t.Context()))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Acktable-Refresh") != "" {
			s.refreshes.Add(1)
		}
		if s.down.Load() {
			http.Error(w, "no backend", http.StatusServiceUnavailable)
			return
		}
		s.processes[int(s.requests.Add(1))%len(s.processes)].ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL + "/admin/queues/"
	return s
}

// addProcess puts one more engine and dashboard, on a pool of their own, behind the shop's address.
func (s *shop) addProcess() (*engine.Engine, *gorm.DB) {
	db := s.database.Open(s.t)
	eng, err := engine.New(db, engine.Config{
		Logger: quiet, StopGrace: time.Millisecond,
		Lanes:     []engine.Lane{{Name: "billing", TableNames: []string{"invoiceDue"}}},
		Queues:    map[string]engine.Queue{"ledger": {Order: engine.ByKey}},
		Schedules: []engine.Schedule{{Name: "reconcile", Cron: "30 2 * * *", Zone: "Asia/Shanghai"}},
	})
	require.NoError(s.t, err)
	anyone := func(*http.Request) dashboard.Access { return dashboard.ReadWrite }
	pages, err := dashboard.New(eng, dashboard.Config{Logger: quiet, Authorize: anyone})
	require.NoError(s.t, err)
	s.processes = append(s.processes, http.StripPrefix("/admin/queues", pages))
	return eng, db
}

func (s *shop) publish(tableName string, first, n int, opts ...engine.Option) {
	var batch []handlers.Payload
	for i := first; i < first+n; i++ {
		order := fmt.Sprint("A", i)
		body := fmt.Sprintf(`{"OrderNo":%q,"Cents":%d,"Buyer":"张伟","Items":[{"SKU":"tea-250g","Count":2}]}`,
			order, 995+i*35)
		own := slices.Concat(opts, []engine.Option{engine.WithKey(order), engine.WithUID(tableName + "-" + order)})
		batch = append(batch, engine.Envelope(engine.Raw(tableName, body), own...))
	}
	_, err := s.PublishMany(s.t.Context(), batch)
	require.NoError(s.t, err)
}

func (s *shop) count(search engine.Search) int {
	search.Limit = 1000
	page, err := s.Search(s.t.Context(), search)
	require.NoError(s.t, err)
	return len(page.Messages)
}

func (s *shop) await(search engine.Search, n int) {
	require.Eventually(s.t, func() bool { return s.count(search) == n }, patience, 20*time.Millisecond,
		"%+v", search)
}

func succeed(context.Context, *handlers.Message) error { return nil }

// trade leaves messages in every state. Order A123 is done, dead and retrying in its three queues.
func (s *shop) trade(more ...handlers.Handler) {
	ctx := s.t.Context()
	require.NoError(s.t, s.Register(append(more,
		handlers.Raw("points", "orderPaid", succeed),
		handlers.Raw("ledger", "orderPaid", func(_ context.Context, m *handlers.Message) error {
			if s.fixed.Load() || !strings.HasPrefix(m.Key, "A12") {
				return nil
			}
			return handlers.Reject(errors.New("post entry: account 6001 is closed\n会计期间已关闭"))
		}),
		handlers.Raw("ledger", "orderRefunded", succeed),
		handlers.Raw("sms", "orderPaid", func(_ context.Context, m *handlers.Message) error {
			if !strings.HasSuffix(m.Key, "3") {
				return nil
			}
			return handlers.RetryAfter(time.Hour, errors.New("the SMS gateway answered 503 Service Unavailable"))
		}),
		handlers.Raw("invoices", "invoiceDue", func(ctx context.Context, _ *handlers.Message) error {
			<-ctx.Done()
			return ctx.Err()
		}),
		handlers.Raw("unpaid-orders", "orderUnpaid", succeed),
		handlers.Raw("reconciliation", "reconcile", succeed),
	)...))
	require.NoError(s.t, s.Start(ctx))
	s.t.Cleanup(func() { require.NoError(s.t, s.Stop(context.WithoutCancel(ctx))) })
	s.publish("orderPaid", 100, 60, engine.WithRemark("checkout"),
		engine.WithHeaders(map[string]string{"region": "cn-east"}))
	s.await(engine.Search{State: engine.Finished}, 3*60-6)
	s.await(engine.Search{State: engine.Retrying}, 6)
	s.publish("orderRefunded", 122, 3)
	s.publish("invoiceDue", 300, 140)
	s.publish("orderUnpaid", 1000, 1284, engine.WithDelay(30*time.Minute))
	s.publish("couponIssued", 500, 4)
	s.await(engine.Search{State: engine.Blocked}, 3)
}

// crowd is trade with 200 more queues, a long name, and markup wherever a user's text goes.
func (s *shop) crowd() {
	reject := func(context.Context, *handlers.Message) error {
		return handlers.Reject(errors.New(strings.Repeat(markup, 12)))
	}
	more := []handlers.Handler{handlers.Raw(longName, longName, reject), handlers.Raw(markup, longName, reject)}
	for i := range 200 {
		more = append(more, handlers.Raw(fmt.Sprintf("tenant-%03d", i), fmt.Sprintf("tenantEvent%02d", i/4), succeed))
	}
	s.trade(more...)
	_, err := s.Publish(s.t.Context(), engine.Raw(longName, markup),
		engine.WithUID("odd"), engine.WithKey(markup), engine.WithRemark(markup))
	require.NoError(s.t, err)
	s.await(engine.Search{UID: "odd", State: engine.Dead}, 2)
}

// inventPast gives the charts a quarter of an hour of made-up traffic.
func (s *shop) inventPast() {
	random, now := rand.New(rand.NewPCG(1, 2)), time.Now().Truncate(10*time.Second)
	for step := 1; step <= 90; step++ {
		incident := math.Exp(-math.Pow(float64(step-28)/6, 2))
		done := int(420+110*math.Sin(float64(step)/9)-190*incident) + random.IntN(60)
		failed := int(46*incident) + random.IntN(4)
		waited := (done + failed) * (int(310_000*incident) + 40_000 + random.IntN(25_000))
		for _, queue := range []string{"", "ledger"} {
			at := now.Add(time.Duration(-step) * 10 * time.Second).UnixMicro()
			require.NoError(s.t, s.db.Exec(`INSERT OR REPLACE INTO ack_activity
				(queue, at, runs, done, failed, dead, waited) VALUES (?, ?, ?, ?, ?, 0, ?)`,
				queue, at, done+failed, done, failed, waited).Error)
		}
	}
}
