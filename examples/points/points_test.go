package main

import (
	"context"
	"log"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/internal/testdb"
)

func TestMain(m *testing.M) {
	beNodeIfAsked()
	m.Run()
}

func TestPointsAreExactUnderKill9(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		url, prefix := testdb.Redis(t)
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		defer cancel()
		k, err := run(ctx, settings{DB: db.URL, Redis: url, RedisPrefix: prefix}, log.New(t.Output(), "", 0))
		require.NoError(t, err)
		require.Greater(t, k.credits, int(*orderCount), "no kill fell between a credit and its commit")
		require.LessOrEqual(t, k.repeatedTexts(), k.kills*workers,
			"only an SMS that was under way at a kill may repeat")
	})
}
