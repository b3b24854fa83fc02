// Points credits points with the strong check, and sends an SMS with the Redis guard, while
// its processes are killed again and again. The points are exact, and no SMS is lost.
//
// The application is points.go. The other files simulate the world around it. Without
// -redis, it starts a throwaway server with the redis-server that is installed.
//
//	go run ./examples/points [-db URL] [-redis URL] [-orders N]
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/examples/internal/sim"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
)

var (
	orderCount = flag.Uint("orders", 200, "how many orders are paid")
	redisURL   = flag.String("redis", "", "a Redis URL, such as redis://127.0.0.1:6379 (default a throwaway server)")
)

func main() {
	beNodeIfAsked()
	sim.Main(func(ctx context.Context, target string) error {
		s := settings{DB: target, Redis: *redisURL, RedisPrefix: "example:" + rand.Text() + ":"}
		if s.Redis == "" {
			server, err := servers.Start(ctx, servers.Redis, false)
			if err != nil {
				return fmt.Errorf("starting Redis: %w; install redis-server, or name a server with -redis", err)
			}
			defer server.Stop()
			s.Redis = server.URL
		}
		_, err := run(ctx, s, log.Default())
		return err
	})
}

// run fails unless every member ends with exactly the points earned, and every order has its SMS.
func run(ctx context.Context, s settings, out *log.Logger) (*killer, error) {
	if err := ping(ctx, s.Redis); err != nil {
		return nil, fmt.Errorf("connecting to Redis: %w", err)
	}
	shop, err := sim.Open(s.DB, "points", engine.Config{})
	if err != nil {
		return nil, err
	}
	defer shop.Close()
	earned, err := sell(ctx, shop)
	if err != nil {
		return nil, err
	}
	out.Printf("Published %d orders, each twice. A node is killed at its %dth credit.", *orderCount, creditsPerLife)

	k := &killer{settings: s, texts: map[string]int{}}
	replayed, err := consume(ctx, shop, k)
	if err != nil {
		return nil, err
	}
	out.Printf("Nodes were killed %d times, and %d dead letters were replayed.", k.kills, replayed)

	var members []Member
	if err := shop.DB.Order("id").Find(&members).Error; err != nil {
		return nil, err
	}
	if !slices.Equal(members, earned) {
		return nil, fmt.Errorf("the members have %v, but earned %v", members, earned)
	}
	out.Printf("Points: exact for every member. %d credits were cut off before their commit, and made again.",
		k.credits-int(*orderCount))
	if len(k.texts) != int(*orderCount) {
		return nil, fmt.Errorf("only %d of %d orders got an SMS", len(k.texts), *orderCount)
	}
	out.Printf("SMS:    every order got one. %d were cut off before Redis was told, and sent again.", k.repeatedTexts())
	return k, nil
}

// sell publishes each order twice, and returns the members as they should end.
func sell(ctx context.Context, shop *sim.Node) ([]Member, error) {
	if err := shop.Reset(ctx, &Member{}); err != nil {
		return nil, err
	}
	members := []Member{{ID: 1}, {ID: 2}, {ID: 3}, {ID: 4}, {ID: 5}}
	if err := shop.DB.Create(members).Error; err != nil {
		return nil, err
	}
	var orders []handlers.Payload
	for i := range int(*orderCount) {
		member, points := &members[i%len(members)], int64(i+1)
		member.Points += points
		order := orderPaid{OrderNo: fmt.Sprint("A", i+1), MemberID: member.ID, Cents: 100 * points}
		orders = append(orders, order, order)
	}
	_, err := shop.PublishMany(ctx, orders)
	return members, err
}

// consume keeps two nodes running and dying until the queues are empty.
func consume(ctx context.Context, shop *sim.Node, k *killer) (replayed int, err error) {
	ctx, stop := context.WithCancelCause(ctx)
	var nodes sync.WaitGroup
	defer nodes.Wait()
	defer stop(nil)
	for range 2 {
		nodes.Go(func() { stop(k.torment(ctx)) })
	}
	for {
		if err := shop.Drain(ctx); err != nil {
			return replayed, errors.Join(err, context.Cause(ctx))
		}
		// A message that was held through five crashes is suspected of causing them, and
		// becomes a dead letter. These are innocent, so do what an operator would.
		n, err := shop.Replay(ctx, engine.Filter{All: true})
		if replayed += n; err != nil || n == 0 {
			return replayed, err
		}
	}
}

// ping fails early, where the SMS would wait for Redis for good.
func ping(ctx context.Context, url string) error {
	options, err := redis.ParseURL(url)
	if err != nil {
		return errors.New("the URL is malformed; use redis://user:password@host:port")
	}
	client := redis.NewClient(options)
	return errors.Join(client.Ping(ctx).Err(), client.Close())
}
