package connect_test

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/libtnb/sqlite"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/acktable/acktable/internal/connect"
	"github.com/acktable/acktable/internal/servers"
	"github.com/acktable/acktable/internal/testdb"
)

func TestAddressesAsPeopleHaveThem(t *testing.T) {
	for want, targets := range map[gorm.Dialector][]string{
		mysql.Open("app:p@ss@tcp(db:3306)/shop"): {
			"mysql://app:p%40ss@db/shop", "mysql://app:p@ss@db/shop", "mysql+pymysql://app:p%40ss@db/shop",
			"mysql://app:p%40ss@tcp(db:3306)/shop", "app:p@ss@tcp(db:3306)/shop", "app:p@ss@(db)/shop",
			"tcp(db)/shop?user=app&password=p%40ss",
			"jdbc:mysql://db/shop?user=app&password=p@ss&useSSL=false&serverTimezone=Asia/Shanghai&useUnicode=true",
		},
		mysql.Open("app@tcp(db:3306)/shop?tls=skip-verify"): {
			"mysql://app@db/shop?ssl-mode=REQUIRED", "app@tcp(db)/shop?sslmode=require",
			"jdbc:mariadb://app@db/shop?sslMode=REQUIRED&useSSL=false",
		},
		mysql.Open("app@tcp(db:3306)/shop?tls=true"): {"mysql://app@db/shop?ssl_mode=VERIFY_CA"},
		mysql.Open("app@tcp(db:3306)/shop?charset=utf8mb4,utf8&loc=Asia%2FShanghai"): {
			"mysql://app@db/shop?charset=utf8mb4,utf8&loc=Asia/Shanghai",
			"app@tcp(db)/shop?charset=utf8mb4,utf8&loc=Asia/Shanghai",
		},
		mysql.Open("app:a/b?(c)#$D;e=@tcp(db:3306)/shop"): {"app:a/b?(c)#$D;e=@tcp(db)/shop"},
		mysql.Open("app@tcp([::1]:3307)/shop"):            {"MariaDB://app@[::1]:3307/shop"},
		mysql.Open("app@tcp(127.0.0.1:3306)/shop"):        {"app@/shop"},
		mysql.Open("app@unix(/run/my.sock)/shop"): {
			"app@unix(/run/my.sock)/shop", "mysql://app@localhost/shop?socket=/run/my.sock",
		},
		postgres.Open("postgresql://app@db/shop?search_path=mq"): {
			"postgresql+psycopg://app@db/shop?search_path=mq", "jdbc:postgresql://app@db/shop?currentSchema=mq",
		},
		postgres.Open("host=h user=u dbname=d"):                {"host=h user=u dbname=d"},
		postgres.Open(`host = h password='a; b=\'c' dbname=d`): {`host = h password='a; b=\'c' dbname=d`},
		sqlite.Open("data/商店 (1).db?_txlock=immediate"):        {"data/商店 (1).db", "sqlite:data/商店 (1).db"},
		sqlite.Open("./shop?_txlock=immediate"):                {"./shop"},
		sqlite.Open("shop.SQLite3?_txlock=immediate"):          {"shop.SQLite3"},
		sqlite.Open("./env=a;b.db?_txlock=immediate"):          {"./env=a;b.db"},
		sqlite.Open(`C:\Users\a@b\shop.db?_txlock=immediate`):  {`C:\Users\a@b\shop.db`},
		sqlite.Open("/var/shop.db?_txlock=immediate"):          {"sqlite:///var/shop.db", "sqlite3:///var/shop.db?"},
		sqlite.Open("file:a.db?mode=rw&_txlock=immediate"):     {"file:a.db?mode=rw"},
		sqlite.Open("a.db?_txlock=deferred"):                   {"a.db?_txlock=deferred"},
	} {
		for _, target := range targets {
			for _, wrapping := range []string{"%s", "%s\n", " %s\r\n", `"%s"`, "'%s'\n", "\uFEFF%s"} {
				got, err := connect.Dialector(fmt.Sprintf(wrapping, target))
				if assert.NoError(t, err, target) {
					assert.Equal(t, want, got, target)
				}
			}
		}
	}
}

func TestUnclearAddressIsRefusedWithoutItsPassword(t *testing.T) {
	for want, targets := range map[string][]string{
		"cannot tell": {
			"", `""`, "sqlite://", "app:secret@db/shop", "app@db/shop", "db:3306", "mysql:/app:secret@db/shop",
			"//app:secret@db/shop", "Server=h Pwd=secret", "sqlite:Server=h;Pwd=secret", `"mysql://app:secret@db/shop`,
			"a.db\nsecret", "app/secret@db", "mysql -h db -psecret --database=shop", "app:secret@tcp(db/shop",
			"localhost", "localhost/shop", "10.0.0.5/shop", "shop", "DATABASE_URL", "null", "db.example.com",
			"db.example.com/shop", "mysql -u app -psecret shop",
		},
		"semicolons": {
			"Server=h;Uid=u;Pwd=secret", "Data Source=a.db;Password=secret", "host=h;password=secret",
			"mysql:host=h;password=secret", "DRIVER={MySQL};PWD=secret",
		},
		"nothing has expanded": {
			"${DATABASE_URL}", "$DATABASE_URL", "$(DATABASE_URL)", "%DATABASE_URL%", "{{ .Values.db }}", "~/a.db",
			"mysql://app:secret@${HOST}/shop", "app:${secret}@tcp(db)/shop", "/data/${APP:-a}.db",
		},
		"leave out jdbc:sqlite:": {"jdbc:sqlite:a.db"},
		"starts with NAME=":      {"DATABASE_URL=mysql://app:secret@db/shop", "export DSN=app:secret@tcp(db)/shop"},
		"unknown kind":           {"redis://:secret@db", "jdbc:sqlserver://db;password=secret"},
		"percent-encode": {
			"mysql://app:secret%@db/shop", "postgres://app:1/a=secret@db/shop", "mysql://db/shop?password=a#secret",
			"mysql://db/shop?password=a&secret", "postgres://db/shop?password=secret;a",
		},
		"single quotes": {
			"host=h user= password=secret", "host=h password=a secret dbname=d", "host=h password='secret",
		},
		"sslmode is invalid":        {"host=h password = secret sslmode=on", "postgres://h?password=secret&sslmode=on"},
		"TLS is sslmode":            {"jdbc:postgresql://db/shop?password=secret&ssl=true"},
		"several hosts":             {"mysql://app:secret@a,b/shop"},
		"useSSL is unclear":         {"jdbc:mysql://db/shop?password=secret&useSSL=true"},
		"ssl-ca is not supported":   {"mysql://app:secret@db/shop?ssl-ca=ca.pem"},
		"option strict is not":      {"app:secret@tcp(db)/shop?strict=true"},
		"option parseTime has a va": {"mysql://db/shop?parseTime=true;password=secret"},
	} {
		for _, target := range targets {
			_, err := connect.Dialector(target)
			if assert.ErrorContains(t, err, want, target) {
				assert.NotContains(t, err.Error(), "secret")
			}
		}
	}
}

func TestPlaceHasNoPassword(t *testing.T) {
	for _, target := range []string{
		"mysql://app:secret@db:1/shop", "postgres://db:1/shop?password=a@b", `app:a "b?@tcp(db:1)/shop?tls=true`,
		"app:/a@tcp(db:1)/shop", "host=db port=1 password=secret dbname=shop", "'jdbc:mysql://db:1/shop?password=a'",
	} {
		require.Equal(t, "db:1/shop", connect.Place(target))
	}
	require.Equal(t, "data/shop.db", connect.Place("data/shop.db?_pragma=synchronous(FULL)"))
}

func TestOtherToolsAddressesConnect(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		u, err := url.Parse(db.URL)
		require.NoError(t, err)
		user, name := u.User.Username(), u.Path[1:]
		password, _ := u.User.Password()
		jdbc := fmt.Sprintf("://%s/%s?user=%s&password=%s", u.Host, name, user, password)
		targets := []string{
			"jdbc:mysql" + jdbc + "&useSSL=false&characterEncoding=UTF-8&serverTimezone=GMT%2B8",
			fmt.Sprintf("'%s:%s@(%s)/%s?ssl-mode=PREFERRED'\n", user, password, u.Host, name),
		}
		if db.Kind == servers.Postgres {
			targets = []string{
				"jdbc:postgresql" + jdbc + "&currentSchema=public",
				fmt.Sprintf("host=%s port=%s user=%s password='%s' dbname=%s", u.Hostname(), u.Port(), user, password,
					name),
			}
		}
		require.NoError(t, db.Open(t).Exec("CREATE TABLE here (n INT)").Error)
		for _, target := range targets {
			require.NoError(t, testdb.DB{URL: target}.Open(t).Exec("DELETE FROM here").Error)
		}
		_, err = connect.Open(targets[0] + "&noSuchOption=1")
		require.ErrorContains(t, err, "noSuchOption")
	}, servers.Kinds...)
}

func TestRequiredTLSIsNeverPlain(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		pool, err := connect.Open(db.With(t, "ssl-mode=REQUIRED").URL)
		if err != nil {
			require.ErrorContains(t, err, "does not support TLS")
			return
		}
		defer connect.Close(pool)
		var name, cipher string
		require.NoError(t, pool.Raw("SHOW SESSION STATUS LIKE 'Ssl_cipher'").Row().Scan(&name, &cipher))
		require.NotEmpty(t, cipher)
	}, servers.MySQL, servers.MariaDB)
}

func TestSQLiteTransactionBeginsWithTheWriteLock(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shop.db")
	host, other := testdb.DB{URL: path}.Open(t), testdb.DB{URL: path + "?_pragma=busy_timeout(0)"}.Open(t)
	require.NoError(t, host.Exec("PRAGMA journal_mode = WAL; CREATE TABLE stock (n INT)").Error)
	require.NoError(t, host.Transaction(func(tx *gorm.DB) error {
		require.NoError(t, tx.Table("stock").Count(new(int64)).Error)
		require.ErrorContains(t, other.Exec("INSERT INTO stock VALUES (1)").Error, "locked")
		return tx.Exec("INSERT INTO stock VALUES (2)").Error
	}))
}

func FuzzDialector(f *testing.F) {
	f.Add("mysql://app:", "@db:3306/shop?loc=Local")
	f.Add("app:", "@tcp(db)/shop")
	f.Add("host=h password=", " port=1")
	f.Fuzz(func(t *testing.T, before, after string) {
		const password = "hunter2"
		if strings.Contains(before, "?") || strings.Contains(before+after, password) { // it would be an option
			return
		}
		if _, err := connect.Dialector(before + password + after); err != nil {
			require.NotContains(t, err.Error(), password)
		}
	})
}
