package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/examples/internal/sim"
	"github.com/acktable/acktable/redisguard"
)

const (
	nodeEnv = "ACKTABLE_EXAMPLE_NODE" // holds the settings of a child process
	lease   = 2 * time.Second         // short, so that a dead node's work soon moves on
	workers = 4                       // of each queue, in each node
)

// settings say where the nodes meet.
type settings struct{ DB, Redis, RedisPrefix string }

// beNodeIfAsked does not return in a child process.
func beNodeIfAsked() {
	text, asked := os.LookupEnv(nodeEnv)
	if !asked {
		return
	}
	var s settings
	check(json.Unmarshal([]byte(text), &s))
	options, err := redis.ParseURL(s.Redis)
	check(err)
	guard, err := redisguard.New(redis.NewClient(options), redisguard.Config{
		Prefix: s.RedisPrefix, Lease: lease, Expiry: time.Hour,
	})
	check(err)
	node, err := sim.Open(s.DB, "points", engine.Config{
		Lease:  lease,
		Queues: map[string]engine.Queue{"points": {Workers: workers}, "sms": {Workers: workers}},
		Logger: slog.New(slog.DiscardHandler), // every kill would raise an alert
	})
	check(err)
	check(node.DB.Callback().Update().After("gorm:update").Register("report", reportCredit))
	check(node.Register(pointsHandler(), smsHandler(guard, sendSMS)))
	check(node.Start(context.Background()))

	_, _ = io.Copy(io.Discard, os.Stdin) // until it is killed, or its parent is gone
	os.Exit(0)
}

// reportCredit lingers between a credit and its commit, which is the worst time to die.
func reportCredit(*gorm.DB) {
	fmt.Println("credit")
	time.Sleep(5 * time.Millisecond)
}

// sendSMS stands in for a gateway, which takes a moment to confirm.
func sendSMS(_ context.Context, o orderPaid) error {
	_, err := fmt.Println("sms", o.OrderNo)
	time.Sleep(5 * time.Millisecond)
	return err
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
