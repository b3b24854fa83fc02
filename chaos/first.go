//go:build first

package main

import (
	"context"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

// The first release has no workflows or flow control, and is asked for neither.

func workflows(*engine.Engine) []handlers.Handler { return nil }

func (*publisher) startWires(context.Context, int) int { return 0 }

func flowControl(map[string]engine.Queue, runLog) []handlers.Handler { return nil }

func inGroup(string) engine.Option { return nil }

func editOption(int) engine.Option { return nil }

func (*harness) reschedule(context.Context) {}
