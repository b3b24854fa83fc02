package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/acktable/acktable/ackprom"
	"github.com/acktable/acktable/handlers"
)

// Requests get this long to finish at a stop.
const requestGrace = 5 * time.Second

func (a *app) serveCommand() *cobra.Command {
	var listen string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the engine with the dashboard, metrics and delivery by HTTP",
		Long: "Run the engine with the dashboard at /, metrics at /metrics and a health check at /healthz.\n\n" +
			"The config's serve section lists queues that deliver by HTTP POST. With none, it consumes nothing.",
		Example: "  acktable serve --config acktable.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.settings()
			if err != nil {
				return err
			}
			where, badSite := s.serve.site(a.getenv, listen)
			queues, onAlert, badHooks := s.serve.webhooks(a.getenv, s.engine.Logger)
			if err := errors.Join(badSite, badHooks); err != nil {
				return err
			}
			deliveries := ackprom.NewDeliveries()
			s.engine.OnAlert, s.engine.Middleware = onAlert, []handlers.Middleware{deliveries.Middleware}
			t, err := a.open(cmd.Context(), serves, s.engine)
			if err != nil {
				return err
			}
			defer t.close()
			deliveries.Expect(t.Engine)
			if err := t.Register(queues...); err != nil {
				return err
			}
			return a.serve(cmd.Context(), t, where, deliveries, nil)
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "", "`address` to listen on (default the config's, or "+defaultAddress+")")
	return cmd
}

// serve runs the engine and the site until ctx ends, and beside them work, if there is any.
func (a *app) serve(
	ctx context.Context, t target, where site, deliveries *ackprom.Deliveries, work func(context.Context),
) error {
	log := a.logger()
	handler, err := where.handler(t, deliveries, log)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", where.address)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	if err := t.Start(ctx); err != nil {
		return err
	}
	server := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(server.Serve(listener)) }()
	if !where.local {
		log.Warn("the password travels in the clear; put a proxy with TLS in front")
	}
	address := "http://" + listener.Addr().String() + "/"
	if err := a.report(record{text("url", address)}, "The dashboard is at %s (Ctrl-C stops it)", address); err != nil {
		stop(err)
	}
	if work != nil {
		work(running)
	}
	if <-running.Done(); ctx.Err() == nil {
		err = context.Cause(running)
	}

	log.Info("stopping")
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		grace, cancel := context.WithTimeout(context.Background(), requestGrace)
		defer cancel()
		_, _ = server.Shutdown(grace), server.Close()
	}()
	err = cmp.Or(err, t.Stop(context.Background()))
	<-closed
	if err != nil {
		return exitError{err, exitFailed} // not the signal's doing
	}
	return nil
}
