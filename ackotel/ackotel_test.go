package ackotel_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"gorm.io/gorm"

	"github.com/acktable/acktable/ackotel"
	"github.com/acktable/acktable/acktest"
	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/internal/testdb/migrated"
)

type orderPaid struct{ Card string }

func (orderPaid) TableName() string { return "orderPaid" }

type rig struct {
	*acktest.Kit
	db     *gorm.DB
	spans  *tracetest.SpanRecorder
	tracer trace.Tracer
}

func each(t *testing.T, cfg engine.Config, test func(*testing.T, rig)) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := rig{db: db.Open(t), spans: tracetest.NewSpanRecorder()}
		provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(r.spans))
		r.Kit, r.tracer = acktest.New(t, r.db, ackotel.Instrument(cfg, provider)), provider.Tracer("host")
		test(t, r)
	})
}

func (r rig) named(name string) (spans []sdk.ReadOnlySpan) {
	for _, span := range r.spans.Ended() {
		if span.Name() == name {
			spans = append(spans, span)
		}
	}
	return spans
}

func attributes(span sdk.ReadOnlySpan) map[string]string {
	all := map[string]string{}
	for _, a := range span.Attributes() {
		all[string(a.Key)] = fmt.Sprint(a.Value.AsInterface())
	}
	return all
}

func TestOneTraceFollowsAMessageThroughQueuesAndRetries(t *testing.T) {
	each(t, engine.Config{}, func(t *testing.T, r rig) {
		require.NoError(t, r.Register(
			handlers.Tx("points", func(ctx context.Context, _ *gorm.DB, _ orderPaid) error {
				_, err := r.Publish(ctx, engine.Raw("pointsAdded", "{}"))
				return err
			}),
			handlers.Raw("sms", "orderPaid", func(_ context.Context, m *handlers.Message) error {
				if m.Attempt == 1 {
					return handlers.RetryAfter(time.Hour, errors.New(string(m.Body)))
				}
				return nil
			})))
		ctx, request := r.tracer.Start(t.Context(), "request")
		uid, err := r.Publish(ctx, orderPaid{"secret"}, engine.WithKey("secret"), engine.WithRemark("secret"))
		require.NoError(t, err)
		r.Run()
		r.Advance(time.Hour)
		r.Run()

		publish := r.named("publish orderPaid")[0]
		require.Equal(t, request.SpanContext(), publish.Parent())
		require.Equal(t, trace.SpanKindProducer, publish.SpanKind())
		require.Equal(t, map[string]string{
			"messaging.system": "acktable", "messaging.operation.type": "send", "messaging.operation.name": "publish",
			"messaging.destination.name": "orderPaid", "messaging.message.id": uid,
		}, attributes(publish))

		var runs []string
		for _, span := range r.named("process orderPaid") {
			require.Equal(t, publish.SpanContext().SpanID(), span.Parent().SpanID())
			require.Equal(t, publish.SpanContext().SpanID(), span.Links()[0].SpanContext.SpanID())
			a := attributes(span)
			runs = append(runs, fmt.Sprint(a["messaging.consumer.group.name"], a["messaging.acktable.attempt"],
				span.Status().Code))
		}
		require.ElementsMatch(t, []string{"points1Unset", "sms1Error", "sms2Unset"}, runs)
		require.Len(t, r.named("publish pointsAdded"), 1)
		for _, span := range r.spans.Ended() {
			require.Equal(t, request.SpanContext().TraceID(), span.SpanContext().TraceID())
			require.NotContains(t, fmt.Sprint(attributes(span), span.Status(), span.Events()), "secret")
		}
	})
}

func TestManyMessagesShareASpanAndAFailureMarksIt(t *testing.T) {
	each(t, engine.Config{}, func(t *testing.T, r rig) {
		require.NoError(t, r.db.Transaction(func(tx *gorm.DB) error {
			_, err := r.PublishManyTx(t.Context(), tx, []handlers.Payload{orderPaid{}, engine.Raw("other", "{}")})
			return err
		}))
		span := r.named("publish")[0]
		require.Equal(t, "2", attributes(span)["messaging.batch.message_count"])
		for _, tableName := range []string{"orderPaid", "other"} {
			require.Contains(t, r.Messages(tableName)[0].Headers["traceparent"], span.SpanContext().SpanID().String())
		}

		require.NoError(t, r.db.Exec("DROP TABLE ack_message").Error)
		_, err := r.Publish(t.Context(), orderPaid{})
		require.Error(t, err)
		require.Equal(t, codes.Error, r.named("publish orderPaid")[0].Status().Code)
	})
}

func TestTraceHeadersNeverBreakOrChangeAPublish(t *testing.T) {
	each(t, engine.Config{}, func(t *testing.T, r rig) {
		const room, traceparent = 4000 - len(`{"h":""}`), len(`,"traceparent":""`) + 55
		for i, c := range []struct {
			own   map[string]string
			added int
		}{
			{map[string]string{"h": strings.Repeat("中", room)}, 0},
			{map[string]string{"h": strings.Repeat("x", room-traceparent+1)}, 0},
			{map[string]string{"h": strings.Repeat("x", room-traceparent)}, 1},
			{map[string]string{"traceparent": "not valid"}, 0},
		} {
			_, err := r.Publish(t.Context(), engine.Raw(fmt.Sprint(i), "{}"), engine.WithHeaders(c.own))
			require.NoError(t, err)
			got := r.Messages(fmt.Sprint(i))[0].Headers
			require.Subset(t, got, c.own)
			require.Len(t, got, 1+c.added)
		}

		require.NoError(t, r.Register(handlers.Raw("q", "3", func(context.Context, *handlers.Message) error {
			return nil
		})))
		require.NoError(t, r.Run()[0].Err)
		span := r.named("process 3")[0]
		require.False(t, span.Parent().IsValid())
		require.Empty(t, span.Links())
	})
}

func TestHostsOwnHookStillRuns(t *testing.T) {
	cfg := engine.Config{OnPublish: func(context.Context, []string) (map[string]string, func([]string, error)) {
		return map[string]string{"tenant": "a"}, nil
	}}
	each(t, cfg, func(t *testing.T, r rig) {
		_, err := r.Publish(t.Context(), orderPaid{})
		require.NoError(t, err)
		headers := r.Messages("orderPaid")[0].Headers
		require.Equal(t, "a", headers["tenant"])
		require.Contains(t, headers, "traceparent")
	})
}
