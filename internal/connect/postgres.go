package connect

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"gorm.io/driver/postgres"
)

var openPostgres = postgres.Open

var (
	postgresKeyword = regexp.MustCompile(`^(host|port|user|password|passfile|dbname|database|service|ssl[a-z]+|` +
		`application_name|connect_timeout|search_path|options)\s*=`)
	// keywords matches a whole list. It leaves out "user= password=x", which libpq reads as the user "password=x".
	keywords = regexp.MustCompile(`^(?:[\w.]+\s*=(?:\s*'(?:\\.|[^'\\])*'|(?:\\.|[^\s'\\])(?:\\.|[^\s\\])*|` +
		`\s+[^\s'\\=]+|$)(?:\s+|$))+$`)
	// JDBC's and Prisma's names for search_path.
	schemaOption = regexp.MustCompile(`(^|&)(?:currentSchema|schema)=`)
	quotedValue  = regexp.MustCompile(`".*"`)
)

func postgresFromURL(u *url.URL) (database, error) {
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil { // the driver would skip such an option
		return database{}, errOptions
	}
	if options.Has("ssl") || options.Has("ssl-mode") { // which the server would take for a setting of its own
		return database{}, errors.New("PostgreSQL's option for TLS is sslmode=disable, require or verify-full")
	}
	u.RawQuery = schemaOption.ReplaceAllString(u.RawQuery, "${1}search_path=")
	return postgresDatabase(u.String())
}

func postgresFromKeywords(list string) (database, error) {
	if !keywords.MatchString(list) {
		return database{}, errors.New("PostgreSQL's keywords must each be name=value; " +
			"put single quotes around a value that is empty or has spaces")
	}
	return postgresDatabase(list)
}

func postgresDatabase(dsn string) (database, error) {
	cfg, err := pgconn.ParseConfig(dsn)
	if bad, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		bad.ConnString = "" // in which the driver hides only some passwords
		cause := strings.TrimPrefix(bad.Error(), "cannot parse ``: ")
		err = errors.New(quotedValue.ReplaceAllLiteralString(cause, `"..."`))
	}
	if err != nil {
		return database{}, fmt.Errorf("the options of the database: %w", err)
	}
	address := net.JoinHostPort(cfg.Host, strconv.Itoa(int(cfg.Port)))
	return database{openPostgres(dsn), address + "/" + cfg.Database}, nil
}
