package acktest_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/acktest"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/sandbox"
)

func Example() {
	var t testing.TB = exampleT{} // your test's own
	db, remove := sandbox.DB()
	defer remove()

	kit := acktest.New(t, db, engine.Config{})
	err := kit.Register(handlers.Func("review", func(context.Context, OrderPaid) error { return nil }))
	require.NoError(t, err)
	_, err = kit.Publish(t.Context(), OrderPaid{OrderNo: "A1"}, engine.WithDelay(7*24*time.Hour))
	require.NoError(t, err)

	fmt.Println("published:", acktest.Published[OrderPaid](kit))
	fmt.Println("runs today:", len(kit.Run()))

	kit.Advance(8 * 24 * time.Hour)
	for _, d := range kit.RunTwice() { // as if the message were resent
		fmt.Println(d.Queue, string(d.Body), d.Err)
	}
	// Output:
	// published: [{A1}]
	// runs today: 0
	// review {"OrderNo":"A1"} <nil>
	// review {"OrderNo":"A1"} <nil>
}

// exampleT stands in for the *testing.T that an example does not have.
type exampleT struct{ testing.TB }

func (exampleT) Helper()                           {}
func (exampleT) Context() context.Context          { return context.Background() }
func (exampleT) Output() io.Writer                 { return io.Discard }
func (exampleT) Fatal(args ...any)                 { panic(fmt.Sprint(args...)) }
func (exampleT) Name() string                      { return "Example" }
func (exampleT) Errorf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func Example_workflow() {
	var t testing.TB = exampleT{} // your test's own
	db, remove := sandbox.DB()
	defer remove()

	kit := acktest.New(t, db, engine.Config{})
	calls, charges := 0, map[string]bool{}
	trial := flow.New(kit.Engine, "trial", func(ctx context.Context, member string) (string, error) {
		if err := flow.Sleep(ctx, "free month", 30*24*time.Hour); err != nil {
			return "", err
		}
		return flow.Step(ctx, "charge", func(ctx context.Context) (string, error) {
			calls++
			charges[flow.Key(ctx)] = true // as a provider that takes an idempotency key would
			return member + " pays", nil
		})
	})
	require.NoError(t, kit.Register(trial))
	require.NoError(t, trial.Start(t.Context(), "M7", "Li Na"))

	kit.CrashAfterEachStep()
	kit.FastForward(31 * 24 * time.Hour)
	fmt.Println(trial.Result(t.Context(), "M7"))
	fmt.Println("calls:", calls, "charges:", len(charges))
	// Output:
	// Li Na pays <nil>
	// calls: 2 charges: 1
}
