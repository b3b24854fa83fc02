// Checkout reserves an item, waits for the payment provider's callback and ships, as a workflow. If the parcel cannot
// go, or the payment comes too late, the item is released and the money refunded. So that there is something to watch,
// the program gives its customers 2 seconds to pay, and not 30 minutes.
//
// The application is checkout.go and callback.go. The other files simulate its customers and partners.
//
//	go run ./examples/checkout [-db URL]
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/examples/internal/sim"
	"github.com/acktable/acktable/flow"
)

func main() {
	sim.Main(func(ctx context.Context, target string) error { return run(ctx, target, log.Default()) })
}

// run fails unless one order ships, and the other two end with their money and their items back.
func run(ctx context.Context, target string, out *log.Logger) error {
	node, err := sim.Open(target, "checkout", engine.Config{})
	if err != nil {
		return err
	}
	defer node.Close()
	others, tea := &partners{}, Stock{"tea", 3}
	s := &shop{db: node.DB, provider: others, carrier: others, timeToPay: 2 * time.Second}
	if err := errors.Join(node.Reset(ctx, &Order{}, &Stock{}), s.register(node.Engine)); err != nil {
		return err
	}
	site := httptest.NewServer(s)
	defer site.Close()

	err = errors.Join(node.DB.Create(&tea).Error,
		s.place(ctx, Order{OrderNo: "A1", Item: "tea", Address: "Hangzhou"}), callBack(ctx, site, "A1", "P1"),
		s.place(ctx, Order{OrderNo: "A2", Item: "tea", Address: nowhere}), callBack(ctx, site, "A2", "P2"),
		s.place(ctx, Order{OrderNo: "A3", Item: "tea", Address: "Suzhou"}), node.Start(ctx))
	if err != nil {
		return err
	}
	out.Print("Three orders are placed. A1 and A2 are paid, and A3 is not.")
	for _, orderNo := range []string{"A1", "A2", "A3"} {
		parcel, err := s.checkout.Result(ctx, orderNo)
		if failure, failed := errors.AsType[*flow.Error](err); failed {
			out.Printf("%s is undone: %v.", orderNo, failure)
		} else if err != nil {
			return err
		} else {
			out.Printf("%s is on its way as %s.", orderNo, parcel)
		}
	}
	out.Print("The payment for A3 comes after all.")
	if err := errors.Join(callBack(ctx, site, "A3", "P3"), node.Drain(ctx), node.DB.Take(&tea).Error); err != nil {
		return err
	}

	deeds := others.deeds()
	out.Printf("The partners have %s. In stock: %d of 3.", strings.Join(deeds, ", "), tea.Available)
	if !slices.Equal(deeds, []string{"refunded P2", "refunded P3", "shipped to Hangzhou"}) || tea.Available != 2 {
		return errors.New("that does not add up")
	}
	return nil
}

// callBack tells the shop of a payment twice, as providers do.
func callBack(ctx context.Context, site *httptest.Server, orderNo, payment string) error {
	form := url.Values{"order": {orderNo}, "payment": {payment}}.Encode()
	for range 2 {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, site.URL, strings.NewReader(form))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := site.Client().Do(request)
		if err != nil {
			return err
		}
		if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
			return fmt.Errorf("the callback of order %s got status %d", orderNo, response.StatusCode)
		}
	}
	return nil
}
