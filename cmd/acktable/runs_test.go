package main

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
)

// checkOut leaves a run for each id waiting for the signal "paid". After that, its step "ship" fails once.
func (r *rig) checkOut(ids ...string) {
	tried := map[string]bool{}
	label := flow.New(r.eng, "label", func(_ context.Context, id string) (string, error) { return "L-" + id, nil })
	w := flow.New(r.eng, "checkout", func(ctx context.Context, id string) (string, error) {
		flow.Undo(ctx, "release", func(context.Context) error { return nil })
		note, err := flow.Wait[string](ctx, "paid", time.Hour)
		if err == nil {
			_, err = flow.Call(ctx, "label", label, id)
		}
		if err != nil {
			return "", err
		}
		return flow.Step(ctx, "ship", func(context.Context) (string, error) {
			if !tried[id] {
				tried[id] = true
				return "", handlers.RetryAfter(time.Hour, errors.New("\x1b[2J承运商超时"))
			}
			return note, nil
		})
	})
	require.NoError(r, r.eng.Register(w, label))
	for _, id := range ids {
		require.NoError(r, w.Start(r.Context(), id, id))
	}
	r.runDue()
}

func TestRunsAreFoundSignalledRetriedAndCancelled(t *testing.T) {
	each(t, func(r *rig) {
		r.checkOut("A1", "A2")
		r.sell("A1")
		require.Regexp(r, `(?s)orderPaid.*run A1 of checkout.*waits for +signal.*paid +wait +waiting.*\(until `,
			r.ok("trace", "A1"))

		require.Contains(r, r.exits(exitUnconfirmed, "signal", "checkout", "A1", "paid", `"加急"`).errOut.String(), "加急")
		require.Contains(r, r.exits(exitFailed, "signal", "checkout", "A1", "paid", "yes", "-y").errOut.String(),
			"JSON")
		r.exits(exitNoMatch, "signal", "checkout", "A3", "paid", "1", "-y")
		r.exits(exitNoMatch, "timeline", "checkout", "A3")
		require.Zero(r, r.count("ack_signal"))
		r.start(app{attended: true}, "y\n", "signal", "checkout", "A1", "paid", `"加急"`).expect(r.T, exitOK)
		r.runDue()
		shown := r.ok("timeline", "checkout", "A1")
		require.Regexp(r, `(?s)label +children +done.*ship +step +retrying +1.*承运商超时.*paid .* yes +"加急"`, shown)
		require.NotContains(r, shown, "\x1b")
		require.Regexp(r, `label +A1/\S+ +done`, r.ok("children", "checkout", "A1"))
		r.exits(exitTooLate, "signal", "checkout", "A1", "paid", "1", "-y")
		r.ok("retry", "--queue", "checkout", "--key", "A1")

		require.Contains(r, r.exits(exitUnconfirmed, "cancel", "--key", "A2").errOut.String(), "nothing undone")
		r.exits(exitUnconfirmed, "cancel-run", "checkout", "A2")
		r.ok("cancel-run", "checkout", "A2", "-y")
		r.runDue()
		r.exits(exitTooLate, "cancel-run", "checkout", "A2", "-y")
		require.Regexp(r, `(?s)state +cancelled.*paid +wait +abandoned.*release +undo +done`,
			r.ok("timeline", "checkout", "A2"))
		require.Subset(r, decode[object](r, "timeline", "checkout", "A1"), object{"state": "done", "result": `"加急"`})
		require.Equal(r, 2, r.count("ack_operation WHERE changed = 1 AND action IN ('signal', 'cancel-run')"))

		r.ok("purge", "--all", "-y")
		require.Contains(r, r.ok("trace", "A2"), "run A2 of checkout", "a run outlives its history")
		r.ok("erase", "A2", "-y")
		r.exits(exitNoMatch, "trace", "A2")
	})
}

func TestRunsAreListedByWorkflowStateAndAge(t *testing.T) {
	each(t, func(r *rig) {
		r.checkOut("A1", "A2", "A3", "A4")
		r.ok("cancel-run", "checkout", "A4", "-y")
		r.runDue()
		for days, id := range []string{"A1", "A2", "A3"} {
			require.NoError(r, r.sql.Exec("UPDATE ack_run SET changed_at = changed_at - ? WHERE run_key = ?",
				(time.Duration(days)*24*time.Hour).Microseconds(), id).Error)
		}
		list := func(args ...string) (ids, next string) {
			page := decode[struct {
				Runs []object
				Next string
			}](r, append([]string{"runs"}, args...)...)
			for _, run := range page.Runs {
				ids += fmt.Sprint(run["id"])
			}
			return ids, page.Next
		}
		first, next := list("-n", "3")
		for want, args := range map[string][]string{
			"A1A2A3": {"checkout", "--state", "waiting"}, "A4": {"-s", "cancelled"}, "A2A3": {"--until", "12h"},
			"": {"label"}, "A3": {"--until", next},
		} {
			ids, _ := list(args...)
			require.Equal(r, want, ids, args)
		}
		require.Equal(r, "A4A1A2", first)
		r.exits(exitUsage, "runs", "--state", "due")
		r.exits(exitUsage, "runs", "")
	})
}
