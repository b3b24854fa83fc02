package browser

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/connect"
)

// nodeEnv makes the test binary a node, on the database that it names.
const nodeEnv = "ACKTABLE_TEST_NODE"

func TestMain(m *testing.M) {
	if address := os.Getenv(nodeEnv); address == "" {
		m.Run()
	} else if err := runNode(address); err != nil {
		log.Fatal(err)
	}
}

// runNode holds the messages that it gets until its parent has gone.
func runNode(address string) error {
	db, err := connect.Open(address)
	if err != nil {
		return err
	}
	eng, err := engine.New(db, engine.Config{Lease: 3 * time.Second, Logger: quiet})
	if err != nil {
		return err
	}
	hold := func(context.Context, *handlers.Message) error { select {} }
	if err := eng.Register(handlers.Raw("sms", "remind", hold)); err != nil {
		return err
	}
	if err := eng.Start(context.Background()); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func TestAKilledNodesMessagesAreDueAgain(t *testing.T) {
	t.Parallel()
	b, s := newTab(t), newShop(t)
	s.addProcess()
	s.publish("remind", 1, 3)
	node := exec.CommandContext(t.Context(), os.Args[0])
	node.Env, node.Stderr = append(os.Environ(), nodeEnv+"="+s.database.URL), os.Stderr
	_, err := node.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, node.Start())
	awaitTiles := func(due, running int) {
		b.await(fmt.Sprintf(`[...document.querySelectorAll(".tiles b")].slice(0, 2).map((n) => n.textContent).join()
			== "%d,%d"`, due, running))
	}
	b.open(s.url)
	awaitTiles(0, 3)

	require.NoError(t, node.Process.Kill())
	require.Error(t, node.Wait())
	awaitTiles(3, 0)
	b.awaitText("#problems", "sms")
}
