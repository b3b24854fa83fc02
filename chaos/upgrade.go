package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"
)

const (
	worker1 = iota
	worker2
	worker3
	publisher1
	publisher2
	publisher3
)

var (
	migration       = faultKind{name: "migrate", target: theServer, inject: migrate}
	upgraded        = faultKind{name: "upgrade", inject: switchRelease(false)}
	downgraded      = faultKind{name: "roll-back", inject: switchRelease(true)}
	killed          = faultKind{name: "kill", inject: killWorker}
	killedOld       = faultKind{name: "kill-and-upgrade", inject: killAndUpgrade}
	killedPublisher = faultKind{name: "kill-publisher", inject: killPublisher}
	restarted       = faultKind{name: "deploy", inject: deploy}
	completion      = faultKind{name: "complete", target: theServer, inject: complete}
)

// rollout is the steps of an upgrade, which starts with every process on the first release. Each release has for a
// while a single worker, and takes over from a dead one of the other. The kills are far apart, since messages that go
// through several are slow to finish.
var rollout = []fault{
	{faultKind: migration},
	{faultKind: upgraded, victim: worker1},
	{faultKind: upgraded, victim: publisher1},
	{faultKind: killed, victim: worker1},
	{faultKind: killedPublisher, victim: publisher2},
	{faultKind: upgraded, victim: publisher2},
	{faultKind: upgraded, victim: worker2},
	{faultKind: killed, victim: worker3},
	{faultKind: downgraded, victim: publisher1},
	{faultKind: downgraded, victim: worker1},
	{faultKind: upgraded, victim: publisher3},
	{faultKind: killed, victim: worker2},
	{faultKind: upgraded, victim: worker3},
	{faultKind: killedPublisher, victim: publisher3},
	{faultKind: upgraded, victim: publisher1},
	{faultKind: killedOld, victim: worker1},
	{faultKind: completion},
	{faultKind: killedPublisher, victim: publisher2},
	{faultKind: restarted, victim: worker3},
}

// migrate must succeed at its first try. The schema that it finds proves the processes to be old.
func migrate(ctx context.Context, h *harness, _ fault) error {
	var version int
	if err := h.db.WithContext(ctx).Raw("SELECT MAX(version) FROM ack_migration").Scan(&version).Error; err != nil {
		return err
	}
	if version != 1 {
		return fmt.Errorf("the first release's workers made schema version %d, and not 1", version)
	}
	began := time.Now()
	err := h.operator.Migrate(ctx)
	log.Printf("the migration took %v", time.Since(began).Round(time.Millisecond))
	return err
}

// switchRelease waits for a worker to be ready, as a rollout does.
func switchRelease(old bool) func(context.Context, *harness, fault) error {
	return func(ctx context.Context, h *harness, f fault) error {
		f.actor.role.Old = old
		if err := deploy(ctx, h, f); err != nil || f.actor.role.Publisher {
			return err
		}
		ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errors.New("it did not start"))
		defer cancel()
		until(ctx, 50*time.Millisecond, func() bool {
			var nodes int64
			name := fmt.Sprint("%:", f.actor.process.Load().Pid)
			h.db.WithContext(ctx).Table("ack_node").Where("name LIKE ?", name).Count(&nodes)
			return nodes > 0
		})
		return context.Cause(ctx)
	}
}

// killAndUpgrade leaves what the last old worker held to new ones alone.
func killAndUpgrade(ctx context.Context, h *harness, f fault) error {
	f.actor.role.Old = false
	return killWorker(ctx, h, f)
}

func complete(_ context.Context, h *harness, _ fault) error {
	for _, a := range h.actors {
		if a.role.Old {
			return fmt.Errorf("%s is still on the first release", a.role.Name)
		}
	}
	h.allCurrent.Store(true)
	return nil
}
