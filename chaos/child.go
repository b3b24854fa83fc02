package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"gorm.io/gorm"
)

// childVariable holds a child's role, as JSON.
const childVariable = "ACKTABLE_CHAOS_CHILD"

// role tells a child process what to be. It runs until its standard input closes.
type role struct {
	Name      string // of the actor
	Start     int    // numbers the actor's processes
	Old       bool   // it is built from the first release
	Lines     int    // how many keys a publisher has in the ordered queue
	Publisher bool
	URLs      []string // of the database, or of each member of a cluster
	Dir       string
	Seed      uint64
	Lease     time.Duration
	Sample    time.Duration // how often to record its use of resources, if at all
}

func child() error {
	var r role
	if err := json.Unmarshal([]byte(os.Getenv(childVariable)), &r); err != nil {
		return err
	}
	ctx := context.Background()
	var db *gorm.DB
	insist(ctx, func() (err error) {
		db, err = open(r.URLs)
		return err
	})
	if r.Sample > 0 {
		go func() { log.Fatal(recordUsage(r, db)) }()
	}
	if r.Publisher {
		return publish(ctx, r, db)
	}
	return work(ctx, r, db)
}

// insist repeats a step of the start, which a fault may hit like any other.
func insist(ctx context.Context, step func() error) {
	until(ctx, 200*time.Millisecond, func() bool {
		err := step()
		if err != nil {
			log.Print(err)
		}
		return err == nil
	})
}

// process is a name that differs for each process of a run.
func (r role) process() string { return fmt.Sprintf("%s.%d", r.Name, r.Start) }

func (r role) create(extension string) (*os.File, error) {
	return os.Create(filepath.Join(r.Dir, r.process()+extension))
}
