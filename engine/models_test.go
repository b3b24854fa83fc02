package engine_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/sandbox"
	"github.com/acktable/acktable/internal/testdb"
)

type (
	Parcel struct {
		No string `gorm:"primaryKey"`
	}
	Van struct{ gorm.Model }

	parcelSent struct{ Parcel }
	parcelLost struct{ *Parcel }
	parcelLate struct{ parcelSent }
	vanBought  struct{ Van }
	vanSold    struct{ Van }

	ParcelDelivered struct{ Parcel }
	parcelView      struct{ Parcel }
	paidOnline      struct{ OrderPaid }
	paidInCash      struct{ OrderPaid }
)

func (Parcel) TableName() string          { return "parcels" }
func (*Van) TableName() string            { return "vans" }
func (ParcelDelivered) TableName() string { return "parcelDelivered" }
func (parcelView) TableName() string      { return "parcels" }

func ignore[T any](context.Context, T) error { return nil }

func TestTwoEventsCannotInheritOneModelsName(t *testing.T) {
	each(t, func(r *rig) {
		n := r.node(engine.Config{}, handlers.Func("sms", ignore[parcelSent]), handlers.Func("log", ignore[Parcel]),
			handlers.Func("view", ignore[parcelView]))
		for _, fine := range []handlers.Payload{
			Parcel{}, parcelSent{}, &parcelSent{}, ParcelDelivered{}, parcelView{}, paidOnline{}, paidInCash{},
			&vanBought{},
		} {
			_, err := n.Publish(r.Context(), fine)
			require.NoError(r, err, "%T", fine)
		}
		for _, wrong := range []handlers.Payload{
			parcelLost{&Parcel{}}, parcelLate{}, engine.Envelope(&parcelLate{}), &vanSold{},
		} {
			_, err := n.Publish(r.Context(), wrong)
			require.ErrorIs(r, err, engine.ErrInvalid, "%T", wrong)
			require.ErrorContains(r, err, "give each a TableName method of its own")
		}
		assert.Equal(r, 8, r.count("ack_message"))
		for _, h := range []handlers.Handler{
			handlers.ManualAck(handlers.Func("claims", ignore[parcelLate])),
			handlers.Batch("claims", 2, time.Second, ignore[[]parcelLate]),
			handlers.Tx("claims", func(context.Context, *gorm.DB, *parcelLate) error { return nil }),
		} {
			require.ErrorContains(r, n.Register(h),
				`engine_test.parcelSent and engine_test.parcelLate both inherit the routing key "parcels"`)
		}
	}, testdb.SQLite)
}

// Parcel is a GORM model. ParcelDelivered embeds it, and has a TableName of its own.
func ExampleEngine_Publish_model() {
	ctx := context.Background()
	eng, _, remove := sandbox.Engine(engine.Config{})
	defer remove()

	check(eng.Register(handlers.Func("sms", func(ctx context.Context, p ParcelDelivered) error {
		fmt.Println(handlers.MessageFrom(ctx).TableName, p.No)
		return nil
	})))
	must(eng.Publish(ctx, ParcelDelivered{Parcel{No: "P1"}}))
	must(eng.RunDue(ctx))
	// Output: parcelDelivered P1
}
