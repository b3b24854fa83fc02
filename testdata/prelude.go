// Package manual declares what the manual's Go blocks take for granted. The test appends the
// blocks to this file, so they share its imports. It is compiled and never run.
package manual

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
	"gorm.io/driver/mysql"
	"gorm.io/gorm"

	"github.com/acktable/acktable/ackotel"
	"github.com/acktable/acktable/ackprom"
	"github.com/acktable/acktable/acktest"
	"github.com/acktable/acktable/capture"
	"github.com/acktable/acktable/dashboard"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/redisguard"
	"github.com/acktable/acktable/webhook"
)

// These keep each import in use, whichever blocks there are.
var (
	_ = []any{errors.New, log.Print, slog.Info, os.Getenv, signal.Notify, syscall.SIGTERM, testing.Short}
	_ = []any{prometheus.Register, require.Equal, ackotel.Instrument, ackprom.NewCollector, acktest.New}
	_ = []any{fmt.Println, mysql.New}
	_ = []any{capture.New, dashboard.New, handlers.Raw, redisguard.New, webhook.Handler}
)

var (
	ctx         context.Context
	err         error
	eng         *engine.Engine
	db, tx      *gorm.DB
	sqlTx       *sql.Tx
	rdb         *redis.Client
	mux         *http.ServeMux
	server      *http.Server
	id, orderNo string
	lastWeek    time.Time
)

type (
	OrderPaid struct {
		OrderNo       string
		Cents, Member int64
	}
	OrderUnpaid  struct{ OrderNo string }
	PointsEarned struct{ Member int64 }
	Reindex      struct{ ID string }
	Order        struct{ ID int64 }
	AssetCard    struct{ ID int64 }
)

func (OrderPaid) TableName() string    { return "orderPaid" }
func (OrderUnpaid) TableName() string  { return "orderUnpaid" }
func (PointsEarned) TableName() string { return "pointsEarned" }
func (Reindex) TableName() string      { return "reindex" }

var (
	loadPlace func(uid string) int
	savePlace func(uid string, page int)
	writePage func(ctx context.Context, page int) (more bool)
)

var (
	store             func(ctx context.Context, uid string, body []byte) error
	sendMail, sendSMS func(context.Context, OrderPaid) error
	creditCommission  func(tx *gorm.DB, orderNo string) error
	roleOf            func(*http.Request) string
	NewShop           func(*gorm.DB, *engine.Engine) interface{ Place(context.Context, string) }

	index interface {
		Put(context.Context, *Order) error
		Remove(ctx context.Context, id int64) error
	}
)

type (
	Payment struct{ Cents int64 }
	Invoice struct{ No string }
)

var (
	order     Order
	invoice   Invoice
	photos    []string
	t         *testing.T
	runTrial  func(context.Context, string) (string, error)
	billing   *flow.Workflow[Invoice, string]
	thumbnail *flow.Workflow[string, int]
	reserve   func(*gorm.DB, Order) (int64, error)
	release   func(tx *gorm.DB, hold int64) error
	gateway   interface {
		Refund(context.Context, Payment) error
	}
	carrier interface {
		Ship(context.Context, Order) (string, error)
	}
)

type (
	PriceChanged    struct{ SKU string }
	AddPointsParams struct{ ID, Points int64 }
	Queries         interface {
		WithTx(*sql.Tx) Queries
		AddPoints(context.Context, AddPointsParams) error
	}
)

func (PriceChanged) TableName() string { return "priceChanged" }

var (
	prices  sync.Map
	pool    *sql.DB
	queries Queries
)
