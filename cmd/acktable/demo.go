package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/connect"
)

// The demo has tables of its own, so it never touches real messages.
const demoPrefix = "ack_demo_"

func (a *app) demoCommand() *cobra.Command {
	var (
		serve  bool
		listen string
	)
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run a small shop on the real engine, and show each step",
		Long: "Run a small shop on the real engine, and show each step, " +
			"or with --serve keep it running under the dashboard.\n\n" +
			"It uses a temporary SQLite file. With --db it uses the tables " + demoPrefix + "* in that database,\n" +
			"which it empties first and leaves there for you to look at.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !serve && (a.json || listen != "") {
				return exitUsage.errorf("--json and --listen go only with --serve")
			}
			s, err := a.settings()
			if err != nil {
				return err
			}
			if !serve {
				return a.withDemo(cmd.Context(), s, (*demo).run)
			}
			where, err := s.serve.site(a.getenv, listen)
			if err != nil {
				return err
			}
			return a.withDemo(cmd.Context(), s, func(d *demo, ctx context.Context) error { return d.serve(ctx, where) })
		},
	}
	cmd.Flags().BoolVar(&serve, "serve", false, "keep running, with the dashboard and a mix of traffic")
	cmd.Flags().StringVar(&listen, "listen", "", "`address` to listen on (default "+defaultAddress+")")
	return cmd
}

// withDemo ignores ACKTABLE_DB, which may name production.
func (a *app) withDemo(ctx context.Context, s settings, run func(*demo, context.Context) error) error {
	name := a.db
	if name == "" {
		dir, err := os.MkdirTemp("", "acktable-demo")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		name = filepath.Join(dir, "shop.db")
	}
	db, err := dial(ctx, name, creates)
	if err != nil {
		return err
	}
	defer connect.Close(db)
	t := target{db: db, cfg: s.engine}
	if t.Engine, err = engine.New(db, s.engine); err == nil {
		err = t.checkPin(ctx, creates)
	}
	if err != nil {
		return err
	}
	return run(&demo{app: a, db: db}, ctx)
}

type demo struct {
	app *app
	db  *gorm.DB
	eng *engine.Engine
	mu  sync.Mutex // held while printing
}

func (d *demo) say(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, _ = io.WriteString(d.app.out, escapeLines(fmt.Sprintf(format+"\n", args...)))
}

func (d *demo) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	d.db = d.db.WithContext(ctx)
	cfg := engine.Config{Middleware: []handlers.Middleware{d.narrate},
		OnAlert: func(a engine.Alert) { d.say("   ALERT: %s", a.Text) }}
	if err := d.setUp(ctx, cfg, shopHandlers()); err != nil {
		return err
	}
	d.say("1. Each order is saved and published in one transaction, on %s.\n", d.db.Name())
	if err := d.sell(ctx); err != nil {
		return err
	}
	d.say("\n2. The messages are rows, and table_name routes them. The refund is in lane 100.\n")
	if err := d.showMessages(); err != nil {
		return err
	}

	d.say("3. The engine starts. Each orderPaid fans out to points, sms and invoice.\n")
	if err := d.eng.Start(ctx); err != nil {
		return err
	}
	defer func() { _ = d.eng.Stop(ctx) }()
	for waiting := int64(1); waiting > 0; {
		time.Sleep(50 * time.Millisecond)
		if err := d.db.Table(demoPrefix + "message").Count(&waiting).Error; err != nil {
			return err
		}
	}
	if err := d.eng.Stop(ctx); err != nil {
		return err
	}

	d.say("\n4. Each queue has its own history row. The dead letter stays until it is replayed.\n")
	if err := d.showMessages(); err != nil {
		return err
	}
	err := d.show("history", "hisid", "table_name", "biz_key", "queue", "ack", "attempts", "outcome", "error")
	if err != nil {
		return err
	}
	d.say("5. A checkout is a workflow. It waits for its payment, and is undone when it cannot be shipped.\n")
	return d.checkOut(ctx)
}

func (d *demo) setUp(ctx context.Context, cfg engine.Config, all []handlers.Handler) (err error) {
	cfg.Prefix, cfg.Logger = demoPrefix, slog.New(slog.DiscardHandler)
	cfg.Lanes = []engine.Lane{{Name: "refunds", Ack: 100, TableNames: []string{refundRequested{}.TableName()}}}
	if d.eng, err = engine.New(d.db, cfg); err != nil {
		return err
	}
	if err := d.eng.Migrate(ctx); err != nil {
		return err
	}
	if err := d.db.AutoMigrate(&order{}); err != nil {
		return err
	}
	for _, name := range []string{"order", "message", "history", "key", "turn", "binding", "queue", "schedule",
		"activity", "run", "step", "signal"} {
		if err := d.db.Exec("DELETE FROM " + demoPrefix + name).Error; err != nil {
			return err
		}
	}
	if err := d.db.Exec("UPDATE " + demoPrefix + "lane SET paused = 0").Error; err != nil {
		return err
	}
	return d.eng.Register(all...)
}

func (d *demo) narrate(next handlers.HandleFunc) handlers.HandleFunc {
	return func(ctx context.Context, m *handlers.Message) error {
		err := next(ctx, m)
		if m.Queue == checkoutName { // whose steps speak for themselves
			return err
		}
		result := "done"
		if err != nil {
			result = "failed: " + err.Error()
		}
		d.say("   %-8s order %s  ack %-3d  %s", m.Queue, m.Key, m.AckValue, result)
		return err
	}
}

func (d *demo) showMessages() error {
	return d.show("message", "id", "uid", "table_name", "ack", "msg")
}

// show prints a table, in the order of its first column.
func (d *demo) show(name string, columns ...string) error {
	var rows []map[string]any
	if err := d.db.Table(demoPrefix + name).Select(columns).Order(columns[0]).Find(&rows).Error; err != nil {
		return err
	}
	lines := records(rows, func(row map[string]any) (r record) {
		for _, column := range columns {
			r = append(r, text(column, fmt.Sprint(row[column])).headed(column))
		}
		return r
	})
	d.say("%s%s: %d rows\n%s", demoPrefix, name, len(rows), new(table).format(lines))
	return nil
}
