package connect

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"
	"gorm.io/driver/mysql"
)

var (
	mysqlDSN = regexp.MustCompile(`(^|@)(tcp[46]?|unix)?\(.*\)(/|\?|$)|@(tcp|unix)?/`)
	// The credentials, network, address, database and options. A password may hold any character.
	dsnParts = regexp.MustCompile(`^(?:(.*)@)?(tcp[46]?|unix)?(?:\(([^()]*)\))?(?:/([^/?@\s]*))?(?:\?(.*))?$`)

	errOptions = errors.New("the options of the database must be name=value, joined by &, and percent-encoded")
)

// javaOptions tune only the JDBC driver, and are in most of its URLs.
var javaOptions = []string{
	"allowmultiqueries", "allowpublickeyretrieval", "autoreconnect", "cacheprepstmts", "characterencoding",
	"connectiontimezone", "nullcatalogmeanscurrent", "rewritebatchedstatements", "servertimezone", "tinyint1isbit",
	"usejdbccomplianttimezoneshift", "uselegacydatetimecode", "useserverprepstmts", "useunicode",
	"zerodatetimebehavior",
}

// tlsModes gives the driver's tls for each ssl-mode. It cannot verify a certificate without its host.
var tlsModes = map[string]string{
	"disabled": "false", "disable": "false", "preferred": "preferred", "prefer": "preferred",
	"required": "skip-verify", "require": "skip-verify",
	"verifyca": "true", "verifyidentity": "true", "verifyfull": "true",
}

// mysqlAddress is what a URL and a DSN both say.
type mysqlAddress struct {
	user, password, network, address, name string
	options                                []string // as the driver takes them
}

func mysqlFromURL(u *url.URL) (database, error) {
	if strings.Contains(u.Host, ",") {
		return database{}, errors.New("the database URL lists several hosts; give the primary's")
	}
	a := mysqlAddress{user: u.User.Username(), network: "tcp", name: strings.TrimPrefix(u.Path, "/")}
	a.password, _ = u.User.Password()
	a.address = net.JoinHostPort(cmp.Or(u.Hostname(), "127.0.0.1"), cmp.Or(u.Port(), "3306"))
	return a.with(u.RawQuery)
}

func mysqlFromDSN(dsn string) (database, error) {
	parts := dsnParts.FindStringSubmatch(dsn)
	if parts == nil {
		return database{}, errUnclear
	}
	name, err := url.PathUnescape(parts[4])
	if err != nil {
		return database{}, errUnclear
	}
	a := mysqlAddress{network: cmp.Or(parts[2], "tcp"), address: parts[3], name: name}
	a.user, a.password, _ = strings.Cut(parts[1], ":")
	return a.with(parts[5])
}

func (a mysqlAddress) with(query string) (database, error) {
	for _, option := range strings.FieldsFunc(query, func(r rune) bool { return r == '&' }) {
		name, value, ok := strings.Cut(option, "=")
		value, err := url.QueryUnescape(value)
		if !ok || err != nil || !optionName.MatchString(name) {
			return database{}, errOptions
		}
		if err := a.set(name, value); err != nil {
			return database{}, fmt.Errorf("the database's option %s %w", name, err)
		}
	}
	cfg, err := mysqldriver.ParseDSN(a.network + "(" + a.address + ")/?" + strings.Join(a.options, "&"))
	if err != nil {
		return database{}, errors.New("the MySQL driver refuses the database's address, or its options together")
	}
	cfg.User, cfg.Passwd, cfg.DBName = a.user, a.password, a.name
	return database{mysql.Open(cfg.FormatDSN()), cfg.Addr + "/" + cfg.DBName}, nil
}

var (
	optionName = regexp.MustCompile(`^[\w.@%-]+$`)
	separators = strings.NewReplacer("-", "", "_", "")
)

// set takes an option in the spelling of this driver, of MySQL's own clients or of JDBC.
func (a *mysqlAddress) set(name, value string) error {
	plain := func(text string) string { return strings.ToLower(separators.Replace(text)) }
	switch key := plain(name); {
	case key == "user" || key == "username":
		a.user = value
	case key == "password" || key == "passwd" || key == "pwd":
		a.password = value
	case key == "socket" || key == "unixsocket":
		a.network, a.address = "unix", value
	case key == "sslmode" && tlsModes[plain(value)] != "":
		return a.set("tls", tlsModes[plain(value)])
	case slices.Contains(javaOptions, key), (key == "usessl" || key == "ssl") && plain(value) == "false":
	case key == "sslmode" || key == "usessl" || key == "ssl" || key == "requiressl":
		return errors.New("is unclear; write ssl-mode=DISABLED, PREFERRED, REQUIRED or VERIFY_IDENTITY")
	case key == "sslca":
		return errors.New("is not supported; write ssl-mode=VERIFY_IDENTITY, and have the system trust the " +
			"certificate, as SSL_CERT_FILE does on Linux")
	case key == "strict" || strings.Contains(name, "-"): // the driver panics at the first
		return errors.New("is not one of the Go MySQL driver's; leave it out")
	default:
		// The driver does not decode a list of character sets.
		option := name + "=" + strings.ReplaceAll(url.QueryEscape(value), "%2C", ",")
		if _, err := mysqldriver.ParseDSN("/?" + option); err != nil {
			return errors.New("has a value that the Go MySQL driver does not take")
		}
		a.options = append(a.options, option)
	}
	return nil
}

// blameOption explains why a server speaks of a variable that nobody has set.
func blameOption(err error) error {
	const unknownVariable = 1193
	if refused, ok := errors.AsType[*mysqldriver.MySQLError](err); ok && refused.Number == unknownVariable {
		return fmt.Errorf("%w; that option is neither the Go MySQL driver's nor the server's, so leave it out", err)
	}
	return err
}
