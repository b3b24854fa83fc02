package engine_test

import (
	"fmt"
	"log"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
	"gorm.io/gorm/schema"
	"gorm.io/plugin/dbresolver"

	"github.com/acktable/acktable/internal/connect"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

// hostEnv names the profile with which every engine of the suite opens its pool. `make hosts` tries each.
const hostEnv = "ACKTABLE_TEST_HOST"

// profile is how some real application has set up its database and GORM.
type profile struct {
	mysql, mariadb, postgres, sqlite string // connection options; MariaDB gets MySQL's too
	database                         string // its defaults on MySQL and MariaDB
	prepare                          bool
	grants                           bool // it connects with only the documented grants
	replica                          bool // it reads from a replica, which has stopped
	split                            bool // a proxy sends such a replica whatever it can
	pooled                           bool // it reaches PostgreSQL through PgBouncer
}

var profiles = map[string]profile{
	"legacy": {
		mysql:    "charset=latin1&parseTime=false&time_zone='%2B08:00'&sql_mode=''&auto_increment_increment=7",
		prepare:  true,
		postgres: "timezone=Asia/Shanghai&plan_cache_mode=force_generic_plan&standard_conforming_strings=off",
		sqlite:   "_txlock=immediate",
		database: "CHARACTER SET latin1 COLLATE latin1_swedish_ci",
	},
	"strict": {
		mysql: "charset=utf8&loc=America/Los_Angeles&clientFoundRows=true" +
			"&sql_mode='ANSI,NO_BACKSLASH_ESCAPES,ONLY_FULL_GROUP_BY'",
		mariadb: "innodb_snapshot_isolation=ON", postgres: "default_transaction_isolation=serializable",
		sqlite:   "_pragma=foreign_keys(1)&_pragma=synchronous(normal)",
		database: "CHARACTER SET utf8mb3 COLLATE utf8mb3_general_ci",
	},
	"manual": {mysql: "charset=gbk&autocommit=0", postgres: "default_query_exec_mode=exec", prepare: true},
	"careful": {
		mysql:    "interpolateParams=true&multiStatements=true&sql_safe_updates=1",
		postgres: "default_query_exec_mode=simple_protocol",
	},
	"grants":  {grants: true},
	"replica": {replica: true},
	"split":   {split: true},
	"pooled":  {pooled: true},
}

func hostProfile() profile { return profiles[os.Getenv(hostEnv)] }

// hostPool opens a pool for an engine.
func (r *rig) hostPool() *gorm.DB {
	name := os.Getenv(hostEnv)
	if name == "" {
		return r.Open(r.T)
	}
	require.Contains(r, profiles, name)
	return r.openAs(profiles[name], new(logBuffer))
}

func (r *rig) openAs(p profile, gormLog *logBuffer) *gorm.DB {
	db := r.With(r.T, map[servers.Kind]string{
		servers.MySQL: p.mysql, servers.MariaDB: p.mysql + "&" + p.mariadb, servers.Postgres: p.postgres,
		testdb.SQLite: p.sqlite,
	}[r.Kind])
	if p.grants && r.Kind != testdb.SQLite {
		db = r.leastPrivileged()
	}
	if p.split && r.Kind != testdb.SQLite {
		splitter := db.Splitter(r.T)
		r.Cleanup(func() { require.Empty(r, splitter.Moved()) })
		db = splitter.DB
	}
	if p.pooled && r.Kind == servers.Postgres {
		_, db = behindPgBouncer(r.T, db)
	}
	dialect := func(db testdb.DB) gorm.Dialector {
		dialector, err := connect.Dialector(db.URL)
		require.NoError(r, err)
		return dialector
	}
	pool, err := gorm.Open(dialect(db), &gorm.Config{
		PrepareStmt: p.prepare, SkipDefaultTransaction: true, TranslateError: true,
		NamingStrategy: schema.NamingStrategy{TablePrefix: "shop_"},
		NowFunc:        func() time.Time { return time.Now().Add(10 * time.Minute) },
		Logger:         logger.New(log.New(gormLog, "", 0), logger.Config{LogLevel: logger.Info}),
	})
	require.NoError(r, err)
	r.Cleanup(func() { connect.Close(pool) })
	if !p.replica || r.Kind == testdb.SQLite {
		return pool
	}
	replica := r.Proxy(r.T)
	resolver := dbresolver.Register(dbresolver.Config{Replicas: []gorm.Dialector{dialect(replica.DB)}})
	require.NoError(r, pool.Use(resolver))
	r.Cleanup(func() {
		_ = resolver.Call(func(p gorm.ConnPool) error { return p.(interface{ Close() error }).Close() })
	})
	replica.Rule(func([]byte, [][]byte) testdb.Fate { return testdb.Cut })
	replica.CutAll()
	require.Error(r, pool.Session(&gorm.Session{Logger: logger.Discard}).Raw("SELECT 1 FROM ack_lane").Scan(new(int)).
		Error, "reads go to the replica")
	return pool
}

// leastPrivileged is the database under an account that may only read and write rows.
func (r *rig) leastPrivileged() testdb.DB {
	u, err := url.Parse(r.URL)
	require.NoError(r, err)
	database := strings.TrimPrefix(u.Path, "/")
	name := fmt.Sprint(database[:20], "_", r.accounts.Add(1))
	const rights = "SELECT, INSERT, UPDATE, DELETE"
	r.exec("CREATE USER " + name)
	if r.Kind == servers.Postgres {
		r.Cleanup(func() { r.exec("DROP OWNED BY " + name + "; DROP USER " + name) })
		r.exec("GRANT " + rights + " ON ALL TABLES IN SCHEMA public TO " + name)
		r.exec("ALTER DEFAULT PRIVILEGES GRANT " + rights + " ON TABLES TO " + name)
	} else {
		r.Cleanup(func() { r.exec("DROP USER " + name) })
		r.exec("GRANT " + rights + " ON " + database + ".* TO " + name)
	}
	u.User = url.User(name)
	return testdb.DB{Kind: r.Kind, URL: u.String()}
}
