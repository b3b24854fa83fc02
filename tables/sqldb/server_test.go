package sqldb

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestServersAreKnownByName(t *testing.T) {
	for _, c := range []struct {
		dialect         *dialect
		version         string
		folder, refused string
	}{
		{&mysql, "8.0.17 MySQL Community Server - GPL", "mysql", ""},
		{&mysql, "8.0.36-28 Percona Server (GPL), Release 28", "mysql", ""},
		{&mysql, "9.6.0 conda-forge", "mysql", ""},
		{&mysql, "10.6.4-MariaDB-log mariadb.org binary distribution", "mariadb", ""},
		{&mysql, "5.5.5-12.1.2-MariaDB-ubu2404 (ProxySQL)", "mariadb", ""},
		{&mysql, "5.7.44-log MySQL Community Server (GPL)", "", "MySQL 5.7.44"},
		{&mysql, "8.0.9 Source distribution", "", "MySQL 8.0.9"},
		{&mysql, "10.0.0 Source distribution", "", "MySQL 10.0.0"},
		{&mysql, "10.5.23-MariaDB-0+deb11u1 Debian 11", "", "MariaDB 10.5.23"},
		{&mysql, "8.0.11-TiDB-v8.5.0 TiDB Server (Apache License 2.0)", "", "TiDB"},
		{&mysql, "8.0.30 TiDB Server (Apache License 2.0)", "", "TiDB"},
		{&mysql, "8.0.30-Vitess Version: 19.0.4", "", "Vitess"},
		{&mysql, "5.7.25-OceanBase_CE-v4.2.1 OceanBase_CE", "", "OceanBase"},
		{&postgres, "PostgreSQL 13.0 on x86_64-pc-linux-gnu, compiled by gcc 12.2.0", "postgres", ""},
		{&postgres, "PostgreSQL 18beta1 on aarch64-unknown-linux-gnu", "postgres", ""},
		{&postgres, "PostgreSQL 12.22 on x86_64-pc-linux-gnu", "", "PostgreSQL 12.22"},
		{&postgres, "PostgreSQL 19.1 on x86_64-pc-linux-gnu", "", "PostgreSQL 19.1"},
		{&postgres, "PostgreSQL 15.2-YB-2.25.0.0-b0 on x86_64-pc-linux-gnu", "", "YugabyteDB"},
		{&postgres, "CockroachDB CCL v24.1.0 (x86_64-pc-linux-gnu)", "", "CockroachDB 24.1.0"},
		{&sqlite, "3.37.0", "sqlite", ""},
		{&sqlite, "3.36.0", "", "SQLite 3.36.0"},
	} {
		folder, err := c.dialect.identify(c.version).folder()
		assert.Equal(t, c.folder, folder, c.version)
		if c.refused != "" {
			assert.ErrorContains(t, err, "the server is "+c.refused)
		}
	}
}
