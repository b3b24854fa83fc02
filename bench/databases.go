package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/acktable/acktable/internal/connect"
	"github.com/acktable/acktable/internal/servers"
)

// databases starts each server when it is first needed.
type databases struct {
	servers map[string]*servers.Server
	kept    map[string]string // the URLs of the databases that runs share, by their servers
}

// open returns a database for one run. It is empty, unless the run shares a large one.
func (d *databases) open(ctx context.Context, m measurement) (url string, done func() error, err error) {
	if m.database == sqlite {
		dir, err := os.MkdirTemp(*scratch, sqlite)
		return filepath.Join(dir, "bench.db"), func() error { return os.RemoveAll(dir) }, err
	}
	// A large database has a server to itself, whose cache and background work are no other run's.
	name := m.database
	if m.shape.history {
		name += " with history"
	} else if m.shape.asleep > 0 {
		name += " with runs"
	}
	if d.servers[name] == nil {
		server, err := servers.Start(ctx, servers.Kind(m.database), true)
		if err != nil {
			return "", nil, err
		}
		d.servers[name] = server
	}
	if m.database == mysql {
		if err := dropBinlog(d.servers[name].URL); err != nil {
			return "", nil, err
		}
	}
	if name == m.database {
		return servers.CreateDatabase(d.servers[name].URL, "bench")
	}
	if d.kept[name] == "" {
		d.kept[name], _, err = servers.CreateDatabase(d.servers[name].URL, "bench")
	}
	return d.kept[name], func() error { return nil }, err
}

func (d *databases) stop() {
	for _, server := range d.servers {
		server.Stop()
	}
}

// dropBinlog keeps earlier runs from filling the disk.
func dropBinlog(url string) error {
	db, err := connect.Open(url)
	if err != nil {
		return err
	}
	defer connect.Close(db)
	return db.Exec("RESET BINARY LOGS AND GTIDS").Error
}
