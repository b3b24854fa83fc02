// Package sim is the stage on which the examples run: a database, tables of their own
// and a way to wait for the queues. An application needs none of it.
package sim

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"
	"gorm.io/gorm/schema"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/connect"
)

// Main parses the flags, and calls run with the database that -db names.
func Main(run func(ctx context.Context, target string) error) {
	target := flag.String("db", "",
		"a database URL or SQLite path, in which this example's tables, example_*, "+
			"are replaced (default a temporary file)")
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() > 0 {
		log.Fatal("this example takes only flags; name a database with -db")
	}
	if err := runOn(*target, run); err != nil {
		log.Fatal(err)
	}
}

func runOn(target string, run func(context.Context, string) error) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if target == "" {
		dir, err := os.MkdirTemp("", "acktable-example")
		if err != nil {
			return err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		target = filepath.Join(dir, "example.db")
	}
	return run(ctx, target)
}

// Node is what one process of an application has: a pool and an engine.
type Node struct {
	*engine.Engine
	DB *gorm.DB

	prefix string
}

// Open connects a node whose tables, the engine's too, are named example_NAME_*. So an
// example never touches real messages.
func Open(target, name string, cfg engine.Config) (*Node, error) {
	dialector, err := connect.Dialector(target)
	if err != nil {
		return nil, err
	}
	n := &Node{prefix: "example_" + name + "_"}
	n.DB, err = gorm.Open(dialector, &gorm.Config{
		Logger: logger.Discard, NamingStrategy: schema.NamingStrategy{TablePrefix: n.prefix},
	})
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", dialector.Name(), err)
	}
	cfg.Prefix = n.prefix + "ack_"
	if n.Engine, err = engine.New(n.DB, cfg); err != nil {
		connect.Close(n.DB)
		return nil, err
	}
	return n, nil
}

// Reset drops the tables of an earlier run, and creates the engine's and the models'.
func (n *Node) Reset(ctx context.Context, models ...any) error {
	migrator := n.DB.WithContext(ctx).Migrator()
	names, err := migrator.GetTables()
	if err != nil {
		return err
	}
	for _, name := range names {
		if strings.HasPrefix(name, n.prefix) {
			if err := migrator.DropTable(name); err != nil {
				return err
			}
		}
	}
	if err := n.Migrate(ctx); err != nil {
		return err
	}
	return migrator.AutoMigrate(models...)
}

// Drain waits until every message has moved to history.
func (n *Node) Drain(ctx context.Context) error {
	for {
		var waiting []int64
		err := n.DB.WithContext(ctx).Table(n.prefix+"ack_message").Limit(1).Pluck("id", &waiting).Error
		if err != nil || len(waiting) == 0 {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// Close stops the engine and closes the pool.
func (n *Node) Close() {
	if err := n.Stop(context.Background()); err != nil {
		log.Print(err)
	}
	connect.Close(n.DB)
}
