package servers

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/acktable/acktable/internal/connect"
)

const (
	clusterSize = 3
	// An election and a rejoin each wait for the group to expel the dead member.
	clusterPatience = 2 * time.Minute
)

// Cluster is a MySQL Group Replication cluster of durable servers, with a single primary.
type Cluster struct {
	Members []*Server
}

// StartCluster starts three members, of which the first is the primary. More arguments go to each.
func StartCluster(ctx context.Context, more ...string) (*Cluster, error) {
	c := &Cluster{Members: make([]*Server, clusterSize)}
	errs := make([]error, clusterSize)
	var wg sync.WaitGroup
	for i := range c.Members {
		wg.Go(func() {
			c.Members[i], errs[i] = Start(ctx, MySQL, true, append([]string{
				"--server-id=" + strconv.Itoa(i+1), "--report-host=127.0.0.1", "--gtid-mode=ON",
				"--enforce-gtid-consistency=ON",
				"--super-read-only=ON", // or a restarted member would take writes until it has rejoined
				"--plugin-load-add=group_replication.so", "--group-replication-start-on-boot=OFF",
				"--group-replication-group-name=ac47ab1e-0000-4000-8000-000000000000",
				"--group-replication-communication-stack=MYSQL", // XCom would listen on every interface
			}, more...)...)
		})
	}
	wg.Wait()
	err := errors.Join(errs...)
	for i, member := range c.Members {
		if err == nil {
			err = c.join(ctx, member, i == 0)
		}
	}
	if err != nil {
		c.Stop()
		return nil, fmt.Errorf("group replication: %w", err)
	}
	return c, nil
}

func (c *Cluster) join(ctx context.Context, member *Server, bootstrap bool) error {
	var seeds []string
	for _, m := range c.Members {
		seeds = append(seeds, m.address())
	}
	err := execute(ctx, member.URL,
		fmt.Sprintf(`SET GLOBAL group_replication_local_address = '%s', GLOBAL group_replication_group_seeds = '%s',
			GLOBAL group_replication_bootstrap_group = %t`, member.address(), strings.Join(seeds, ","), bootstrap),
		"CHANGE REPLICATION SOURCE TO SOURCE_USER = 'root' FOR CHANNEL 'group_replication_recovery'",
		"START GROUP_REPLICATION",
		"SET GLOBAL group_replication_bootstrap_group = OFF")
	if err != nil {
		return err
	}
	_, err = await(ctx, "online", "member_state = 'ONLINE' AND (member_role = 'SECONDARY' OR NOT @@super_read_only)",
		member)
	return err
}

// Primary waits until a member is the primary and takes writes.
func (c *Cluster) Primary(ctx context.Context) (*Server, error) {
	return await(ctx, "the primary", "member_role = 'PRIMARY' AND NOT @@super_read_only", c.Members...)
}

// Rejoin restarts a killed member once the others have a primary, and waits until it has caught up.
func (c *Cluster) Rejoin(ctx context.Context, member *Server) error {
	if _, err := c.Primary(ctx); err != nil {
		return err
	}
	if err := member.Restart(ctx); err != nil {
		return err
	}
	return c.join(ctx, member, false)
}

// SwitchOver makes another member the primary. The old one keeps its connections, and turns read-only.
func (c *Cluster) SwitchOver(ctx context.Context) error {
	next, err := await(ctx, "a secondary", "member_role = 'SECONDARY' AND member_state = 'ONLINE'", c.Members...)
	if err != nil {
		return err
	}
	return execute(ctx, next.URL, "SELECT group_replication_set_as_primary(@@server_uuid)")
}

// Stop ends the members at once and deletes their files.
func (c *Cluster) Stop() {
	for _, member := range c.Members {
		if member != nil {
			member.Stop()
		}
	}
}

// await returns the first member whose own row in the list of members meets a condition.
func await(ctx context.Context, what, condition string, members ...*Server) (*Server, error) {
	ctx, cancel := context.WithTimeout(ctx, clusterPatience)
	defer cancel()
	for {
		for _, member := range members {
			if member.meets(ctx, condition) {
				return member, nil
			}
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for a member to be %s: %w", what, ctx.Err())
		}
	}
}

func (s *Server) meets(ctx context.Context, condition string) bool {
	db, err := connect.Open(s.URL)
	if err != nil {
		return false
	}
	defer connect.Close(db)
	var rows int64
	err = db.WithContext(ctx).Table("performance_schema.replication_group_members").
		Where("member_id = @@server_uuid AND " + condition).Count(&rows).Error
	return err == nil && rows > 0
}

func (s *Server) address() string {
	u, _ := url.Parse(s.URL) // which a recipe wrote
	return u.Host
}
