package connect

import (
	_ "github.com/lib/pq"
	"gorm.io/driver/postgres"
	"gorm.io/driver/sqlite"
	"gorm.io/gorm"
)

// .ci/versions adds this file to internal/connect, whose module must not require these drivers. It changes
// every pool of a test, since two copies of SQLite in one process do not see each other's locks.
func init() {
	openSQLite = sqlite.Open
	openPostgres = func(dsn string) gorm.Dialector {
		return postgres.New(postgres.Config{DriverName: "postgres", DSN: dsn})
	}
}
