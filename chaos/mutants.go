package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A short run may miss the moment at which a flaw shows.
const mutantTries = 3

// mutant is the engine with one flaw, the faults that bring it out, and the rule that must catch it.
type mutant struct {
	name           string
	file, old, new string
	fault          string
	caughtBy       rule
	runs           int // of workflows
}

var mutants = []mutant{{
	name:  "a takeover deletes the dead node's messages",
	file:  "tables/move/node.go",
	old:   "taken[0].Messages = len(held)",
	new:   "taken[0].Messages, _ = x.Remove(tables.MessageTable, held)",
	fault: "kill", caughtBy: ruleLost,
}, {
	name:  "a handler's transaction commits although its message is already acked",
	file:  "tables/move/settle.go",
	old:   "err = cmp.Or(checkClaim(x, node), errVanished)",
	new:   "err = cmp.Or(checkClaim(x, node))",
	fault: "lose-reply", caughtBy: ruleBalance,
}, {
	name:  "a key's waiters are stored in reverse",
	file:  "tables/move/order.go",
	old:   "o.waiters = append(o.waiters, m)",
	new:   "o.waiters = append([]*tables.Message{m}, o.waiters...)",
	fault: "freeze", caughtBy: ruleOrder,
}, {
	name:  "a concurrency limit admits one too many",
	file:  "tables/move/limit.go",
	old:   "running(l.share) >= l.Concurrency",
	new:   "running(l.share) > l.Concurrency",
	fault: "deploy", caughtBy: ruleLimit,
}, {
	name:  "a claim pays for half of what it takes from a rate",
	file:  "tables/move/gate.go",
	old:   "g.whole.next(), g.Name",
	new:   "(g.whole.nextAt+g.whole.next())/2, g.Name",
	fault: "deploy", caughtBy: ruleLimit,
}, {
	name:  "a node does not see the others' runs of a unique key",
	file:  "tables/move/admit.go",
	old:   "a.shares[share] + a.Others.Shares[share]",
	new:   "a.shares[share]",
	fault: "deploy", caughtBy: ruleOverlap,
}, {
	name:  "repeats collapse into the oldest body",
	file:  "tables/move/collapse.go",
	old:   "if err == nil && m != newest {",
	new:   "if err == nil && m == newest {",
	fault: "deploy", caughtBy: ruleLost,
}, {
	name:  "a cancel does not report a running handler",
	file:  "tables/admin/cancel.go",
	old:   "c.Running+c.Done > 0",
	new:   "c.Done > 0",
	fault: "deploy", caughtBy: ruleCancel,
}, {
	name:  "a Tx step's result commits after its writes, and not with them",
	file:  "flow/step.go",
	old:   "return change, err\n\t})",
	new:   "return nil, err\n})\nif err == nil { err = r.delivery.Commit(change) }",
	fault: "kill", caughtBy: ruleTwice, runs: 1000,
}}

// runMutants fails unless the checker catches each one. It needs the source and the go command.
func runMutants(ctx context.Context, o options) error {
	root, err := sourceRoot(ctx)
	if err != nil {
		return err
	}
	o.messages, o.faults, o.duration = 10_000, 6, 5*time.Second
	for _, m := range mutants {
		log.Printf("mutant: %s", m.name)
		if err := m.try(ctx, o, root); err != nil {
			return fmt.Errorf("mutant %q: %w", m.name, err)
		}
	}
	fmt.Printf("the checker caught all %d mutants\n", len(mutants))
	return nil
}

func (m mutant) try(ctx context.Context, o options, root string) error {
	dir, err := os.MkdirTemp("", "acktable-mutant")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if o.programs.current, err = m.build(ctx, root, dir); err != nil {
		return err
	}
	o.only, o.runs = []string{m.fault}, m.runs
	for range mutantTries {
		logs, err := os.MkdirTemp(dir, "logs")
		if err != nil {
			return err
		}
		if found, err := run(ctx, o, logs); err != nil || found[m.caughtBy] != nil {
			return err
		}
		o.seed++
	}
	return fmt.Errorf("in %d runs the checker reported no violation of the kind %q", mutantTries, m.caughtBy)
}

// build compiles this program over a changed copy of one file. The source stays as it is.
func (m mutant) build(ctx context.Context, root, dir string) (string, error) {
	source, err := m.apply(root)
	if err != nil {
		return "", err
	}
	changed, overlay := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json")
	replace, err := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(root, m.file): changed}})
	if err != nil {
		return "", err
	}
	for path, content := range map[string][]byte{changed: []byte(source), overlay: replace} {
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return "", err
		}
	}
	program := filepath.Join(dir, "mutant")
	if err := compile(ctx, root, program, "-overlay", overlay); err != nil {
		return "", fmt.Errorf("it no longer compiles; update mutants.go: %w", err)
	}
	return program, nil
}

func (m mutant) apply(root string) (string, error) {
	source, err := os.ReadFile(filepath.Join(root, m.file))
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(source), m.old); n != 1 {
		return "", fmt.Errorf("it no longer applies, since %s has %q %d times instead of once; update mutants.go",
			m.file, m.old, n)
	}
	return strings.Replace(string(source), m.old, m.new, 1), nil
}
