package connect

import (
	"errors"
	"regexp"
	"strings"

	"github.com/libtnb/sqlite"
)

// openSQLite and openPostgres are variables so that `make versions` can put other drivers in their place.
var openSQLite = sqlite.Open

var (
	rooted = regexp.MustCompile(`^(\.{0,2}|[A-Za-z]:)[/\\]`)
	// A relative path with the punctuation of an address is more likely one, mistyped.
	plainPath = regexp.MustCompile(`^(:memory:|[^?:=;@$"'<>]+)(\?|$)`)
	// Without one of these endings, it is more likely the name of a database, a host or a variable.
	sqliteEnding = regexp.MustCompile(`(?i)^(:memory:|[^?]+\.(db3?|s3db|sqlite3?))(\?|$)`)
	// What looks like credentials must not become the name of a new file.
	credentials = regexp.MustCompile(`(?i):[^/\\].*@|\b(pwd|passwd|password)\s*=|[\r\n]`)
	hasTxLock   = regexp.MustCompile(`(^|&)_txlock=`)
)

// sqliteFile has transactions take the write lock when they begin, unless the DSN says otherwise.
// One that reads first would fail at its first write, if another has written meanwhile.
func sqliteFile(dsn string) (database, error) {
	path, options, _ := strings.Cut(dsn, "?")
	path = strings.TrimPrefix(path, "file:")
	switch {
	case path == "" || credentials.MatchString(path):
		return database{}, errUnclear
	case strings.HasPrefix(path, "~/"):
		return database{}, errors.New("the database's path starts with a ~ that nothing has expanded; write it in full")
	case hasTxLock.MatchString(options):
	case options == "":
		dsn = strings.TrimSuffix(dsn, "?") + "?_txlock=immediate"
	default:
		dsn += "&_txlock=immediate"
	}
	return database{openSQLite(dsn), path}, nil
}
