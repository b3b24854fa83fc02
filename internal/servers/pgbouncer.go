package servers

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
)

const pgbouncerConfig = `[databases]
* = host=%s port=%s user=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
max_client_conn = 500
`

// StartPgBouncer starts PgBouncer in transaction mode, with its default pool of 20, in front
// of the PostgreSQL database at target. The server's URL leads to that database.
func StartPgBouncer(ctx context.Context, target string) (*Server, error) {
	u, err := url.Parse(target)
	if err != nil {
		return nil, err
	}
	return start(ctx, "pgbouncer", func(dir, port string) (recipe, error) {
		program, err := find(ctx, "pgbouncer", nil)
		if err != nil {
			return recipe{}, err
		}
		config := filepath.Join(dir, "pgbouncer.ini")
		text := fmt.Appendf(nil, pgbouncerConfig, u.Hostname(), u.Port(), u.User.Username(), port)
		if err := os.WriteFile(config, text, 0o644); err != nil {
			return recipe{}, err
		}
		u.Host = "127.0.0.1:" + port
		serve := exec.CommandContext(context.WithoutCancel(ctx), program, config)
		return recipe{serve: serve, url: u.String(), quit: os.Kill}, avoidRoot(dir, serve)
	}, nil)
}
