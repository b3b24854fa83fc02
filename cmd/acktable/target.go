package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/libtnb/sqlite"
	"github.com/spf13/cobra"
	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/connect"
	"github.com/acktable/acktable/internal/strictyaml"
)

const dialPatience = 30 * time.Second

// settings is the config file, with the flags applied.
type settings struct {
	engine engine.Config
	serve  serveSettings
}

func parseSettings(text []byte) (settings, error) {
	cfg, err := engine.ParseConfig(text)
	if err != nil {
		return settings{}, errors.Unwrap(err)
	}
	serve, err := strictyaml.Section[serveSettings](text, "serve", os.Getenv)
	return settings{cfg, serve}, err
}

func (a *app) settings() (s settings, err error) {
	if name := cmp.Or(a.config, a.getenv("ACKTABLE_CONFIG")); name != "" {
		text, err := os.ReadFile(name)
		if err != nil {
			return s, err
		}
		if len(bytes.TrimSpace(text)) == 0 { // as a failed deploy leaves it, which would serve with no password
			return s, fmt.Errorf("%s is empty; fill it in, or leave --config out", name)
		}
		if s, err = parseSettings(text); err != nil {
			return s, fmt.Errorf("%s: %w", name, err)
		}
	}
	s.engine.Prefix = cmp.Or(a.prefix, s.engine.Prefix)
	s.engine.Environment = cmp.Or(a.environment, a.getenv("ACKTABLE_ENVIRONMENT"), s.engine.Environment)
	s.engine.Logger = a.logger()
	return s, nil
}

// intent is what a command does to the database.
type intent int

const (
	examines intent = iota // whatever its environment
	reads                  // unless it is pinned to another name than the one given
	writes                 // only under the name that it is pinned to, or none if it is not
	serves                 // and may pin it
	creates                // and may make a SQLite file
)

// target is an engine on the database that the flags name.
type target struct {
	*engine.Engine
	db  *gorm.DB
	cfg engine.Config
}

func (t target) close() { connect.Close(t.db) }

// action is a command's work on an open database.
type action func(ctx context.Context, t target, args []string) error

// with makes a command's RunE of an action.
func (a *app) with(in intent, act action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		s, err := a.settings()
		if err != nil {
			return err
		}
		t, err := a.open(cmd.Context(), in, s.engine)
		if err != nil {
			return err
		}
		defer t.close()
		return act(cmd.Context(), t, args)
	}
}

func (a *app) database() string { return cmp.Or(a.db, a.getenv("ACKTABLE_DB")) }

func (a *app) open(ctx context.Context, in intent, cfg engine.Config) (t target, err error) {
	t.cfg = cfg
	if (in == serves || in == creates) && strictyaml.Unexpanded(cfg.Environment) { // it would be pinned to that text
		return t, exitUsage.errorf("the environment is %q, a variable that nothing has expanded", cfg.Environment)
	}
	if t.db, err = dial(ctx, a.database(), in); err != nil {
		return t, err
	}
	if t.Engine, err = engine.New(t.db, cfg); err == nil {
		err = t.checkPin(ctx, in)
	}
	if err != nil {
		t.close()
	}
	return t, err
}

func dial(ctx context.Context, name string, in intent) (*gorm.DB, error) {
	if name == "" {
		return nil, exitUsage.errorf("name a database with --db or ACKTABLE_DB")
	}
	dialector, _ := connect.Dialector(name) // Open reports the error
	if file, ok := dialector.(*sqlite.Dialector); ok && in != creates && !strings.HasPrefix(file.DSN, "file:") {
		path, _, _ := strings.Cut(file.DSN, "?")
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("%w; `acktable migrate` creates a SQLite database", err)
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, dialPatience, errors.New("the database does not answer"))
	defer cancel()
	return await(ctx, func() (*gorm.DB, error) { return connect.Open(name) })
}

// await gives up on a call that takes no context, and leaves it to the end of the process.
func await[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// checkPin is stricter than the engine, which pins a database on its first write. A name left
// in someone's shell must not lock an application out.
func (t target) checkPin(ctx context.Context, in intent) error {
	cfg := t.cfg
	if in == examines || in == reads && cfg.Environment == "" {
		return nil
	}
	switch pinned, err := t.Environment(ctx); {
	case err != nil || pinned == cfg.Environment:
		return err
	case cfg.Environment == "":
		return fmt.Errorf("the database belongs to environment %q; if you mean it, "+
			"say so with --environment or ACKTABLE_ENVIRONMENT", pinned)
	case pinned != "":
		return fmt.Errorf("the database belongs to environment %q, not %q; use another database, "+
			"or correct --environment", pinned, cfg.Environment)
	case in == writes:
		return fmt.Errorf("the database is not pinned to environment %q; leave the name out, "+
			"or pin it with `acktable migrate`", cfg.Environment)
	default:
		return nil
	}
}
