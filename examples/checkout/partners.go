package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/acktable/acktable/handlers"
)

// nowhere is an address to which the carrier does not deliver.
const nowhere = "the Moon"

// partners simulates the provider and the carrier, which ignore a request whose key they have seen.
type partners struct {
	mu   sync.Mutex
	done map[string]string // by key
}

func (p *partners) do(key, what string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.done == nil {
		p.done = map[string]string{}
	}
	p.done[key] = what
}

func (p *partners) deeds() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(maps.Values(p.done))
}

func (p *partners) Refund(_ context.Context, key, payment string) error {
	p.do(key, "refunded "+payment)
	return nil
}

func (p *partners) Ship(_ context.Context, key, address string) (string, error) {
	if address == nowhere {
		return "", handlers.Reject(errors.New("the carrier does not deliver there"))
	}
	p.do(key, "shipped to "+address)
	return "SF-" + key[:8], nil
}
