package servers

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/acktable/acktable/internal/connect"
)

// recipe is how to run one kind of server.
type recipe struct {
	setUp, serve *exec.Cmd // setUp may be nil
	url          string
	quit         os.Signal
	ready        func() error // nil for a SQL server
}

// ping succeeds once the server takes connections.
func (r recipe) ping() error {
	if r.ready != nil {
		return r.ready()
	}
	db, err := connect.Open(r.url)
	if err == nil {
		connect.Close(db)
	}
	return err
}

var recipes = map[Kind]func(ctx context.Context, dir, port string, durable bool) (recipe, error){
	MySQL: mysql, MariaDB: mariadb, Postgres: postgres, Redis: redis,
}

func mysql(ctx context.Context, dir, port string, durable bool) (recipe, error) {
	program, err := find(ctx, "mysqld", func(version string) bool { return !strings.Contains(version, "MariaDB") })
	if err != nil {
		return recipe{}, err
	}
	r := innoDB(ctx, program, dir, port, durable)
	r.setUp = exec.CommandContext(ctx, program, append(dataFlags(dir), "--initialize-insecure")...)
	r.serve.Args = append(r.serve.Args, "--loose-mysqlx=0")
	if durable {
		r.serve.Args = append(r.serve.Args, "--innodb-redo-log-capacity=2G")
	}
	return r, nil
}

func mariadb(ctx context.Context, dir, port string, durable bool) (recipe, error) {
	program, err := find(ctx, "mariadbd", nil)
	if err != nil {
		return recipe{}, err
	}
	r := innoDB(ctx, program, dir, port, durable)
	r.setUp = exec.CommandContext(ctx, "mariadb-install-db",
		append(dataFlags(dir), "--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve")...)
	if durable {
		r.serve.Args = append(r.serve.Args, "--innodb-log-file-size=2G")
	}
	return r, nil
}

func dataFlags(dir string) []string {
	flags := []string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir}
	if os.Geteuid() == 0 {
		flags = append(flags, "--user=root")
	}
	return flags
}

func innoDB(ctx context.Context, program, dir, port string, durable bool) recipe {
	flags := append(dataFlags(dir),
		"--bind-address=127.0.0.1", "--port="+port, "--socket="+filepath.Join(dir, "socket"), "--max-connections=1000")
	if durable {
		flags = append(flags, "--innodb-buffer-pool-size=2G")
	} else {
		flags = append(flags, "--innodb-flush-log-at-trx-commit=0", "--sync-binlog=0", "--innodb-doublewrite=0",
			"--innodb-file-per-table=0")
	}
	return recipe{
		serve: exec.CommandContext(context.WithoutCancel(ctx), program, flags...),
		url:   "mysql://root@127.0.0.1:" + port + "/?charset=utf8mb4&parseTime=True&loc=Local",
		quit:  os.Kill,
	}
}

func postgres(ctx context.Context, dir, port string, durable bool) (recipe, error) {
	initdb, err := find(ctx, "initdb", nil)
	if err != nil {
		return recipe{}, err
	}
	data := filepath.Join(dir, "data")
	flags := []string{"-D", data, "-h", "127.0.0.1", "-p", port, "-k", dir, "-N", "500"}
	if durable {
		flags = append(flags, "-c", "shared_buffers=2GB", "-c", "max_wal_size=8GB")
	} else {
		flags = append(flags, "-c", "fsync=off")
	}
	r := recipe{
		setUp: exec.CommandContext(ctx, initdb, "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8",
			"--no-locale", "--no-sync"),
		serve: exec.CommandContext(context.WithoutCancel(ctx), filepath.Join(filepath.Dir(initdb), "postgres"),
			flags...),
		url:  "postgres://postgres@127.0.0.1:" + port + "/postgres?sslmode=disable",
		quit: syscall.SIGQUIT,
	}
	return r, avoidRoot(dir, r.setUp, r.serve)
}

// avoidRoot runs commands in dir, and as nobody if this is root, which PostgreSQL and PgBouncer refuse to be.
func avoidRoot(dir string, commands ...*exec.Cmd) error {
	const nobody = 65534
	root := os.Geteuid() == 0
	for _, cmd := range commands {
		if cmd.Dir = dir; root {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
	}
	if !root {
		return nil
	}
	return os.Chown(dir, nobody, nobody)
}

func redis(ctx context.Context, dir, port string, durable bool) (recipe, error) {
	program, err := find(ctx, "redis-server", nil)
	if err != nil {
		return recipe{}, err
	}
	flags := []string{"--bind", "127.0.0.1", "--port", port, "--dir", dir, "--save", ""}
	if durable {
		flags = append(flags, "--appendonly", "yes", "--appendfsync", "always")
	}
	return recipe{
		serve: exec.CommandContext(context.WithoutCancel(ctx), program, flags...),
		url:   "redis://127.0.0.1:" + port,
		quit:  os.Kill,
		ready: func() error {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+port)
			if err != nil {
				return err
			}
			return conn.Close()
		},
	}, nil
}

// find looks on PATH, and where Debian keeps servers, for a program with an acceptable version.
func find(ctx context.Context, name string, accept func(version string) bool) (string, error) {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	for _, dir := range slices.Concat(filepath.SplitList(os.Getenv("PATH")), []string{"/usr/sbin"}, debian) {
		program := filepath.Join(dir, name)
		version, err := exec.CommandContext(ctx, program, "--version").Output()
		if err == nil && (accept == nil || accept(string(version))) {
			return program, nil
		}
	}
	return "", ErrNotInstalled
}
