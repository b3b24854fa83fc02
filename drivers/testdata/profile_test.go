package engine_test

import (
	_ "github.com/lib/pq"
	"gorm.io/driver/postgres"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"

	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

// .ci/versions lays this file over the engine's tests, whose module must not require these drivers.
func init() {
	profiles["drivers"] = profile{sqlite: "_txlock=immediate", driver: func(db testdb.DB) gorm.Dialector {
		if db.Kind == servers.Postgres {
			return postgres.New(postgres.Config{DriverName: "postgres", DSN: db.URL})
		}
		return sqlite.Open(db.URL)
	}}
}
