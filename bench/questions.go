package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/acktable/acktable/ackprom"
	"github.com/acktable/acktable/dashboard"
)

// question is a page, a command or a scrape.
type question struct {
	name string
	ask  func(context.Context) error
}

func (s *ours) questions() (all []question, err error) {
	// The last in the index.
	finished, waiting := fmt.Sprintf("uid%033d", 77), fmt.Sprintf("uid%033d", historyRows+liveRows-1)
	for _, page := range []string{
		"", "queues", "queue?name=queue3", "routing", "dead", "blocked", "system", "search", "search?q=A00000077",
		"search?state=dead",
		"search?state=retrying&queue=queue3", "search?routing_key=order3", "sample?routing_key=order3",
		"message?uid=" + finished, "message?uid=" + waiting,
	} {
		all = append(all, question{"page /" + page, func(ctx context.Context) error {
			pages, err := s.dashboard() // a new one, which has no snapshot yet
			if err != nil {
				return err
			}
			return get(ctx, pages, page)
		}})
	}
	for _, command := range []string{
		"stats", "queues", "lanes", "routes", "nodes", "activity", "blocked", "dead", "errors", "search",
		"search --state waiting",
		"search --table-name order3 --until 1h", "trace A00000077", "trace " + finished, "trace " + waiting, "doctor",
	} {
		all = append(all, question{"acktable " + command, func(ctx context.Context) error {
			out, err := exec.CommandContext(ctx, commandLine(), append(strings.Fields(command), "--db", s.url)...).
				CombinedOutput()
			const unhealthy = 5 // since nothing consumes the backlog
			if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != unhealthy) {
				return fmt.Errorf("%w: %s", err, out)
			}
			return nil
		}})
	}
	registry := prometheus.NewRegistry()
	return append(all, question{"scrape", func(context.Context) error {
		families, err := registry.Gather()
		if err == nil && len(families) == 1 {
			err = errors.New("the collector could not read the database")
		}
		return err
	}}), registry.Register(ackprom.NewCollector(s.eng))
}

func (s *ours) dashboard() (http.Handler, error) {
	return dashboard.New(s.eng, dashboard.Config{Authorize: func(*http.Request) dashboard.Access {
		return dashboard.ReadOnly
	}})
}

func get(ctx context.Context, pages http.Handler, page string) error {
	answer := httptest.NewRecorder()
	if pages.ServeHTTP(answer,
		httptest.NewRequestWithContext(ctx, http.MethodGet, "/"+page, nil)); answer.Code >= http.StatusBadRequest {
		return fmt.Errorf("page /%s: status %d", page, answer.Code)
	}
	return nil
}

// watch keeps the overview open, as a browser does.
func (s *ours) watch(ctx context.Context) error {
	pages, err := s.dashboard()
	go func() {
		for err == nil && ctx.Err() == nil {
			if err := get(ctx, pages, ""); err != nil {
				log.Fatal(err)
			}
			time.Sleep(2 * time.Second)
		}
	}()
	return err
}
