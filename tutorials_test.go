package acktable_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const tutorialsProgram = `package main

import (
	"context"
	"fmt"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/sandbox"
)

func main() {
	for _, tutorial := range []func(ctx context.Context, eng *engine.Engine){%s} {
		eng, _, remove := sandbox.Engine(engine.Config{})
		tutorial(context.Background(), eng)
		_ = eng.Stop(context.Background())
		remove()
		fmt.Print("\f")
	}
}`

func TestRabbitMQTutorialsPrintWhatThePageShows(t *testing.T) {
	t.Parallel()
	pages := manual(t)
	page := pages[slices.IndexFunc(pages, func(p page) bool { return filepath.Base(p.path) == "from-rabbitmq.md" })]
	var (
		functions strings.Builder
		shown     []string
	)
	for i, b := range page.blocks {
		if b.language == "text" {
			fmt.Fprintf(&functions, "func(ctx context.Context, eng *engine.Engine) {\n%s},", page.blocks[i-1].code)
			shown = append(shown, b.code)
		}
	}
	require.Len(t, shown, 6)

	source, overlay := filepath.Join(t.TempDir(), "main.go"), filepath.Join(t.TempDir(), "overlay.json")
	text, err := json.Marshal(map[string]map[string]string{"Replace": {"./testdata/tutorials/main.go": source}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, text, 0o600))
	require.NoError(t, os.WriteFile(source, fmt.Appendf(nil, tutorialsProgram, &functions), 0o600))
	run := exec.CommandContext(t.Context(), "go", "run", "-overlay", overlay, "./testdata/tutorials")
	out, err := run.CombinedOutput()
	require.NoError(t, err, "%s", out)
	for i, printed := range strings.Split(string(out), "\f")[:len(shown)] {
		require.ElementsMatch(t, strings.Split(shown[i], "\n"), strings.Split(printed, "\n"))
	}
}
