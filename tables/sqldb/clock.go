package sqldb

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"gorm.io/gorm"
)

const clockPlugin = "acktable:clock"

// TestClock puts the database's clock ahead, for package acktest. It is a GORM plugin, so that it reaches
// every engine that is then made on the same *gorm.DB.
type TestClock struct{ ahead atomic.Int64 }

// UseTestClock returns db's, and gives it one if it has none.
func UseTestClock(db *gorm.DB) (*TestClock, error) {
	if clock := testClockOf(db); clock != nil {
		return clock, nil
	}
	clock := &TestClock{}
	return clock, db.Use(clock)
}

func testClockOf(db *gorm.DB) *TestClock {
	clock, _ := db.Plugins[clockPlugin].(*TestClock)
	return clock
}

// Name implements [gorm.Plugin].
func (*TestClock) Name() string { return clockPlugin }

// Initialize implements [gorm.Plugin].
func (*TestClock) Initialize(*gorm.DB) error { return nil }

// Advance moves it on.
func (c *TestClock) Advance(d time.Duration) { c.ahead.Add(int64(d)) }

// Ahead is how far it has been moved, which is zero for a nil clock.
func (c *TestClock) Ahead() time.Duration {
	if c == nil {
		return 0
	}
	return time.Duration(c.ahead.Load())
}

// shift makes a template read this clock.
func (c *TestClock) shift(template string) string {
	if c.Ahead() == 0 {
		return template
	}
	return strings.ReplaceAll(template, "{now}", fmt.Sprintf("({now} + %d)", c.Ahead().Microseconds()))
}
