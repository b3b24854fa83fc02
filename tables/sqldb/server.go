package sqldb

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// release is a version's numbers, as many as it has.
type release []int

var releaseNumbers = regexp.MustCompile(`\d+(\.\d+)*`)

// firstRelease returns the first one in text.
func firstRelease(text string) (r release) {
	for number := range strings.SplitSeq(releaseNumbers.FindString(text), ".") {
		n, _ := strconv.Atoi(number)
		r = append(r, n)
	}
	return r
}

// supported has each product's folder in package sql, its oldest release and its newest major one, if that is known.
var supported = map[string]struct {
	folder string
	oldest release
	newest int
}{
	"MySQL":      {"mysql", release{8, 0, 17}, 9},  // for utf8mb4_0900_bin
	"MariaDB":    {"mariadb", release{10, 6}, 0},   // for SKIP LOCKED and JSON_TABLE
	"PostgreSQL": {"postgres", release{13}, 18},    // for gen_random_uuid
	"SQLite":     {"sqlite", release{3, 37, 0}, 0}, // for STRICT
}

const useSupported = "use MySQL 8.0.17 to 9.x, MariaDB 10.6 or later, PostgreSQL 13 to 18, or SQLite 3.37 or later"

// server is a product, and what it says of its version.
type server struct{ product, version string }

func (s server) String() string { return s.product + " " + s.version }

// folder returns the server's folder in package sql, or an error if the engine cannot run on it.
func (s server) folder() (string, error) {
	known, ok := supported[s.product]
	r := firstRelease(s.version)
	if !ok || slices.Compare(r, known.oldest) < 0 || known.newest > 0 && r[0] > known.newest {
		return "", fmt.Errorf("the server is %s, which is not supported; %s", s, useSupported)
	}
	return known.folder, nil
}

// These speak MySQL's or PostgreSQL's protocol, and may claim one of their versions, but lock rows
// in other ways or not at all. TiDB, for one, accepts SKIP LOCKED and takes no lock.
var (
	likeMySQL = map[string]string{
		"tidb": "TiDB", "oceanbase": "OceanBase", "vitess": "Vitess", "planetscale": "PlanetScale", "dolt": "Dolt",
		"singlestore": "SingleStore", "memsql": "SingleStore", "doris": "Doris", "starrocks": "StarRocks",
		"tddl": "PolarDB-X", "xpand": "Xpand", "clickhouse": "ClickHouse", "matrixone": "MatrixOne",
	}
	likePostgres = map[string]string{
		"-yb-": "YugabyteDB", "redshift": "Redshift", "greenplum": "Greenplum", "cloudberry": "Cloudberry",
		"gauss": "openGauss", "materialize": "Materialize", "risingwave": "RisingWave", "questdb": "QuestDB",
	}
)

// lookalike returns the one that a version's text mentions, if any.
func lookalike(products map[string]string, version string) (server, bool) {
	for mark, product := range products {
		if strings.Contains(strings.ToLower(version), mark) {
			return server{product, "(" + version + ")"}, true
		}
	}
	return server{}, false
}

func identifyMySQL(version string) server {
	if s, ok := lookalike(likeMySQL, version); ok {
		return s
	}
	if strings.Contains(strings.ToLower(version), "mariadb") {
		// A proxy may pass on the prefix with which MariaDB greets old clients.
		return server{"MariaDB", releaseNumbers.FindString(strings.TrimPrefix(version, "5.5.5-"))}
	}
	return server{"MySQL", releaseNumbers.FindString(version)}
}

func identifyPostgres(version string) server {
	if s, ok := lookalike(likePostgres, version); ok {
		return s
	}
	product, _, _ := strings.Cut(version, " ") // CockroachDB, for one, gives its own name
	return server{product, releaseNumbers.FindString(version)}
}

func identifySQLite(version string) server { return server{"SQLite", version} }

func (x Session) server() (server, error) {
	var version string
	err := x.SQL(x.dialect.version).Scan(&version)
	return x.dialect.identify(version), err
}

// CheckServer refuses a server that the engine cannot run on, by name.
func (x Session) CheckServer() error {
	s, err := x.server()
	if err == nil {
		_, err = s.folder()
	}
	return err
}

// identify asks the server what it is, and sends nothing else that a stranger might not understand.
func (db *DB) identify(ctx context.Context) (s server, err error) {
	if db.dialect.oneWriter {
		return db.In(ctx, db.pool).server()
	}
	tx, err := db.pool.BeginTx(ctx, nil) // which keeps a proxy from asking a replica
	if err != nil {
		return s, err
	}
	defer func() { _ = within(ctx, tx.Rollback) }()
	return db.In(ctx, tx).server()
}
