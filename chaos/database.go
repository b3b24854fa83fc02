package main

import (
	"context"
	"net/url"
	"path/filepath"

	"gorm.io/gorm"

	"github.com/acktable/acktable/internal/servers"
)

const sqlite = "sqlite"

// A small redo log keeps crash recovery short.
var serverFlags = map[servers.Kind][]string{
	servers.MySQL: {
		"--innodb-redo-log-capacity=256M", "--innodb-buffer-pool-size=1G", "--innodb-buffer-pool-load-at-startup=OFF",
	},
	servers.MariaDB: {"--innodb-log-file-size=256M", "--innodb-buffer-pool-size=1G"},
}

// database is a throwaway SQLite file, server or cluster.
type database struct {
	urls    []string
	server  *servers.Server
	cluster *servers.Cluster
}

// start leaves d fit to stop, even after an error.
func (d *database) start(ctx context.Context, o options, dir string) (err error) {
	var members []*servers.Server
	switch kind := servers.Kind(o.database); {
	case o.database == sqlite:
		d.urls = []string{filepath.Join(dir, "chaos.db")}
		return nil
	case o.cluster:
		if d.cluster, err = servers.StartCluster(ctx, serverFlags[kind]...); err != nil {
			return err
		}
		members = d.cluster.Members
	default:
		if d.server, err = servers.Start(ctx, kind, true, serverFlags[kind]...); err != nil {
			return err
		}
		members = []*servers.Server{d.server}
	}
	const name = "chaos"
	for _, member := range members {
		u, err := url.Parse(member.URL)
		if err != nil {
			return err
		}
		u.Path = "/" + name
		d.urls = append(d.urls, u.String())
	}
	_, _, err = servers.CreateDatabase(members[0].URL, name)
	return err
}

// crash kills the server or the primary, and returns a function that brings it back.
func (d *database) crash(ctx context.Context) (restore func() error, err error) {
	if d.cluster == nil {
		d.server.Kill()
		return func() error { return d.server.Restart(ctx) }, nil
	}
	member, err := d.cluster.Primary(ctx)
	if err != nil {
		return nil, err
	}
	member.Kill()
	return func() error { return d.cluster.Rejoin(ctx, member) }, nil
}

func (d *database) stop() {
	if d.cluster != nil {
		d.cluster.Stop()
	}
	if d.server != nil {
		d.server.Stop()
	}
}

func createBusinessTables(db *gorm.DB) error {
	if err := db.AutoMigrate(&balance{}, &sale{}, &document{}, &journalRow{}, &effect{}); err != nil {
		return err
	}
	rows := make([]balance, accounts*stripes)
	for id := range rows {
		rows[id].ID = id
	}
	return db.CreateInBatches(rows, 1000).Error
}
