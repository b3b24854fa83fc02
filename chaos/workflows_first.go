//go:build first

package main

import (
	"context"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

// The first release has no workflows, and is asked to start none.

func workflows(*engine.Engine) []handlers.Handler { return nil }

func (*publisher) startWires(context.Context, int) int { return 0 }
