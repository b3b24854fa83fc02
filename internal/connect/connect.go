// Package connect opens a database from one line of text, for the command line and
// the tests. It links every driver, so the library itself must not import it.
package connect

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

// database is what a target names.
type database struct {
	dialector gorm.Dialector
	place     string // its host and name, or its path
}

const forms = "use mysql://user:password@host/db, postgres://user:password@host/db, user:password@tcp(host)/db " +
	"or a SQLite path such as ./shop.db"

var (
	// A scheme may name a driver too, as in jdbc:mysql:// and postgresql+psycopg://.
	scheme   = regexp.MustCompile(`(?i)^(?:jdbc:)?([a-z][a-z0-9]*)(?:\+\w+)?://`)
	variable = regexp.MustCompile(`\$\{[A-Za-z_]\w*[}:]|^\$[\w({]|^%\w+%|^\{\{`)
	// As in Server=h;Uid=u, and PHP's mysql:host=h;dbname=d.
	semicolons = regexp.MustCompile(`^(\w+:)?[\w ]+=[^;=]*;`)
	assignment = regexp.MustCompile(`^(export )?[A-Z][A-Z0-9_]*=`)
	// The parts of a password with a bare /, ? or # would be taken for the host and the database.
	splitPassword = regexp.MustCompile(`^[^/]*//[^/?#]*(/[^?]*|[/?][^=]*)@|#`)
	bareHost      = regexp.MustCompile(`^(localhost|\d+(\.\d+){3})(/|$)`)

	errUnclear = errors.New("cannot tell what database is meant; " + forms)
)

// Dialector reads a URL, a Go MySQL DSN, PostgreSQL's keywords or a SQLite path. Its errors
// never quote the target, which may hold a password.
func Dialector(target string) (gorm.Dialector, error) {
	db, err := parse(target)
	return db.dialector, err
}

// Place returns the target's host and database, or its path, with neither credentials nor options.
func Place(target string) string {
	db, _ := parse(target)
	return db.place
}

func parse(target string) (database, error) {
	target = unwrap(target)
	start := scheme.FindStringSubmatch(target)
	switch lower := strings.ToLower(target); {
	case variable.MatchString(target):
		return database{}, errors.New("the database's address has a variable that nothing has expanded; " +
			"in a shell, put it in double quotes")
	case strings.HasPrefix(lower, "jdbc:sqlite:"):
		return database{}, errors.New("the database's address is JDBC's; leave out jdbc:sqlite: before the path")
	case strings.HasPrefix(lower, "sqlite:") || strings.HasPrefix(lower, "sqlite3:"):
		_, path, _ := strings.Cut(target, ":")
		return sqliteFile(strings.TrimPrefix(path, "//"))
	case strings.HasPrefix(target, "file:") || rooted.MatchString(target):
		return sqliteFile(target)
	case start != nil:
		return fromURL(strings.ToLower(start[1]), target[len(start[0]):])
	case assignment.MatchString(target) && !semicolons.MatchString(target):
		return database{}, errors.New("the database's address starts with NAME=; give only what follows that")
	case semicolons.MatchString(target):
		return database{}, errors.New("the database's address is a list with semicolons, as for .NET, ODBC or PHP; " +
			forms)
	case postgresKeyword.MatchString(target):
		return postgresFromKeywords(target)
	case mysqlDSN.MatchString(target):
		return mysqlFromDSN(target)
	case !plainPath.MatchString(target) || !sqliteEnding.MatchString(target) || bareHost.MatchString(target):
		return database{}, errUnclear
	default:
		return sqliteFile(target)
	}
}

// unwrap drops the line end and the quotes that files of variables and secrets leave around a value.
func unwrap(target string) string {
	target = strings.TrimSpace(strings.TrimPrefix(target, "\uFEFF"))
	for _, quote := range []string{`"`, `'`} {
		if len(target) > 1 && strings.HasPrefix(target, quote) && strings.HasSuffix(target, quote) {
			return strings.TrimSpace(target[1 : len(target)-1])
		}
	}
	return target
}

// tcpHost is a Go MySQL DSN's host within a URL, as migration tools take it.
var tcpHost = regexp.MustCompile(`(^|@)(?:tcp)?\(([^()/@]*)\)/`)

// fromURL takes the two sides of ://.
func fromURL(kind, rest string) (database, error) {
	var read func(*url.URL) (database, error)
	switch kind {
	case "mysql", "mysql2", "mariadb":
		read, rest = mysqlFromURL, tcpHost.ReplaceAllString(rest, "$1$2/")
	case "postgres", "postgresql":
		read = postgresFromURL
	default:
		return database{}, errors.New("unknown kind of database URL; " + forms)
	}
	u, err := url.Parse(kind + "://" + rest)
	if err != nil || splitPassword.MatchString("//"+rest) {
		return database{}, errors.New("the database URL is malformed; check its host and port, " +
			"and percent-encode special characters in the password")
	}
	return read(u)
}

// Open connects to target, with GORM's own logging off.
func Open(target string) (*gorm.DB, error) {
	dialector, err := Dialector(target)
	if err != nil {
		return nil, err
	}
	db, err := gorm.Open(dialector, &gorm.Config{Logger: logger.Discard})
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", dialector.Name(), blameOption(err))
	}
	return db, nil
}

// Close closes db's pool.
func Close(db *gorm.DB) {
	if pool, err := db.DB(); err == nil {
		_ = pool.Close()
	}
}
