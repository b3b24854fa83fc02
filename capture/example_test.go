package capture_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/libtnb/sqlite"
	"gorm.io/gorm"

	"github.com/acktable/acktable/capture"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

func Example() {
	type Account struct{ ID, Cents int64 }

	ctx := context.Background()
	dir, err := os.MkdirTemp("", "capture")
	check(err)
	defer func() { check(os.RemoveAll(dir)) }()
	db, err := gorm.Open(sqlite.Open(filepath.Join(dir, "bank.db?_txlock=immediate")))
	check(err)
	check(db.AutoMigrate(&Account{}))
	eng, err := engine.New(db, engine.Config{})
	check(err)
	check(eng.Migrate(ctx))

	check(db.Use(capture.New(eng, &Account{})))

	seen := make(chan string)
	check(eng.Register(handlers.Func("audit", func(_ context.Context, c capture.Change[Account]) error {
		seen <- fmt.Sprint(c.TableName(), " ", c.Op, " ", c.Before, " ", c.After)
		return nil
	})))
	check(eng.Start(ctx))
	defer func() { check(eng.Stop(ctx)) }()

	check(db.Create(&Account{Cents: 100}).Error)
	fmt.Println(<-seen)
	check(db.Model(&Account{}).Where("cents > 0").Update("cents", gorm.Expr("cents * 2")).Error)
	fmt.Println(<-seen)

	// Output:
	// accountChanged create <nil> &{1 100}
	// accountChanged update &{1 100} &{1 200}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
