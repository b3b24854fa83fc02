// Package servers runs throwaway database servers on loopback, for tests and benchmarks.
package servers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/acktable/acktable/internal/connect"
)

// Kind is a database that needs a server.
type Kind string

// The SQL kinds, named as the folders of package sql.
const (
	MySQL    Kind = "mysql"
	MariaDB  Kind = "mariadb"
	Postgres Kind = "postgres"
)

// Redis is the one kind that is not a SQL database.
const Redis Kind = "redis"

// Kinds lists the SQL servers.
var Kinds = []Kind{MySQL, MariaDB, Postgres}

// EnvVar is the variable that gives the tests this kind's URL.
func (k Kind) EnvVar() string { return "ACKTABLE_TEST_" + strings.ToUpper(string(k)) }

// ErrNotInstalled says that a server's program was not found.
var ErrNotInstalled = errors.New("not installed")

// Server is a running server.
type Server struct {
	URL string // of its administrator

	dir    string
	recipe recipe
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start starts a server in a new temporary folder. A durable one syncs every commit
// and has a 2 GiB cache; any other is set up to be quick. More arguments go to the server.
func Start(ctx context.Context, kind Kind, durable bool, more ...string) (*Server, error) {
	write := func(dir, port string) (recipe, error) { return recipes[kind](ctx, dir, port, durable) }
	return start(ctx, kind, write, more)
}

// recipeFor writes a recipe for a folder and a port.
type recipeFor func(dir, port string) (recipe, error)

func start(ctx context.Context, kind Kind, write recipeFor, more []string) (*Server, error) {
	port, err := freePort(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "acktable-"+string(kind))
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir}
	if s.recipe, err = write(dir, port); err == nil {
		s.URL, s.recipe.serve.Args = s.recipe.url, append(s.recipe.serve.Args, more...)
		err = s.launch(ctx)
	}
	if err != nil {
		s.Stop()
		return nil, fmt.Errorf("%s: %w", kind, err)
	}
	return s, nil
}

func (s *Server) launch(ctx context.Context) error {
	if s.recipe.setUp != nil {
		if out, err := s.recipe.setUp.CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
	}
	return s.Restart(ctx)
}

// Restart starts a killed server on the same files and port, and waits until it takes connections.
func (s *Server) Restart(ctx context.Context) error {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	serve := s.recipe.serve // never run itself, since a Cmd runs only once
	cmd := &exec.Cmd{Path: serve.Path, Args: serve.Args, Dir: serve.Dir, SysProcAttr: serve.SysProcAttr}
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()

	deadline := time.After(time.Minute)
	for {
		err := s.recipe.ping()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-ctx.Done():
		case <-deadline:
		case <-s.exited:
		}
		out, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%w\n%s", err, out)
	}
}

// Kill ends the server as a crash would, and keeps its files. PostgreSQL gets its
// immediate shutdown, since SIGKILL would leave its other processes running.
func (s *Server) Kill() {
	if s.cmd != nil {
		_ = s.cmd.Process.Signal(s.recipe.quit)
		<-s.exited
	}
}

// Stop ends the server at once and deletes its files.
func (s *Server) Stop() {
	s.Kill()
	_ = os.RemoveAll(s.dir)
}

// execute runs statements, each on its own, as the administrator at adminURL.
func execute(ctx context.Context, adminURL string, statements ...string) error {
	db, err := connect.Open(adminURL)
	if err != nil {
		return err
	}
	defer connect.Close(db)
	for _, statement := range statements {
		if err := db.WithContext(ctx).Exec(statement).Error; err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

func freePort(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, errors.Join(err, listener.Close())
}

// CreateDatabase makes an empty database on the server at adminURL. It returns the
// database's URL, and a function that drops it.
func CreateDatabase(adminURL, name string) (string, func() error, error) {
	u, err := url.Parse(adminURL)
	if err != nil {
		return "", nil, err
	}
	run := func(statement string) error { return execute(context.Background(), adminURL, statement) }
	drop := "DROP DATABASE " + name
	if u.Scheme == string(Postgres) {
		drop += " WITH (FORCE)"
	}
	u.Path = "/" + name
	return u.String(), func() error { return run(drop) }, run("CREATE DATABASE " + name)
}
