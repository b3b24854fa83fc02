package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestUpgradeSaysWhatHistoryItNeeds(t *testing.T) {
	empty := t.TempDir()
	_, err := output(t.Context(), empty, "git", "init", "--bare")
	require.NoError(t, err)
	t.Setenv("GIT_DIR", empty)
	_, err = buildFirstRelease(t.Context(), t.TempDir())
	require.ErrorContains(t, err, "a clone that has commit d907f73; in a shallow one, run git fetch --unshallow")
}
