package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/internal/testdb"
)

func TestCommandsUseTheKeysOfTheConfig(t *testing.T) {
	each(t, func(r *rig) {
		config := filepath.Join(r.TempDir(), "acktable.yml")
		text := "encryption: {use: k1, keys: {k1: " + strings.Repeat("ab", 32) + "}}"
		require.NoError(r, os.WriteFile(config, []byte(text), 0o600))
		r.ok("publish", "orderPaid", `{"Card":"SECRET"}`, "--key", "A1", "--config", config)
		assert.Equal(r, 1, r.count("ack_message WHERE msg LIKE 'acktable:sealed:k1:%'"))
		assert.Contains(r, r.ok("trace", "A1", "--config", config), "SECRET")
		assert.Contains(r, r.ok("trace", "A1"), "needs the key k1")
	}, testdb.SQLite)
}
