package dashboard

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/testdb"
)

// Thirty viewers watch three snapshots for an hour of simulated time.
func TestViewersShareABudget(t *testing.T) {
	for _, cost := range []time.Duration{time.Millisecond, 200 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			var (
				s       snapshots
				viewers sync.WaitGroup
				mu      sync.Mutex
				reads   int
			)
			read := func(context.Context) (int, error) {
				time.Sleep(cost)
				mu.Lock()
				defer mu.Unlock()
				reads++
				return reads, nil
			}
			end := time.Now().Add(time.Hour)
			for i := range 30 {
				viewers.Go(func() {
					time.Sleep(time.Duration(i) * 67 * time.Millisecond)
					for ; time.Now().Before(end); time.Sleep(2 * time.Second) {
						_, _ = shared(t.Context(), &s, &view{}, strconv.Itoa(i%3), read)
					}
				})
			}
			viewers.Wait()
			allowed := min(int(time.Hour/cost/40), 3*int(time.Hour/(2*time.Second)))
			assert.LessOrEqual(t, reads, allowed+6) // a first read is not trusted
			assert.Greater(t, reads, allowed*8/10)
		})
	}
}

func TestASlowFailureIsNotKeptForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s snapshots
		hang := func(ctx context.Context) (int, error) { <-ctx.Done(); return 0, ctx.Err() }
		for range 2 {
			_, err := shared(t.Context(), &s, &view{}, "", hang)
			require.Error(t, err)
			time.Sleep(longestFailure)
		}
		_, err := shared(t.Context(), &s, &view{}, "", func(context.Context) (int, error) { return 0, nil })
		require.NoError(t, err)
	})
}

func TestASlowReadIsOldAndIsNotKeptForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s snapshots
		reads := 0
		show := func(cost time.Duration) (v view) {
			_, err := shared(t.Context(), &s, &v, "", func(context.Context) (int, error) {
				reads++
				time.Sleep(cost)
				return 0, nil
			})
			require.NoError(t, err)
			return v
		}
		v := show(9 * time.Second)
		assert.EqualValues(t, 1000, v.LiveFor(), "its age counts from before the hang")
		time.Sleep(shortestLife)
		show(9 * time.Second)
		assert.Equal(t, 2, reads, "one slow read says nothing of the next")

		time.Sleep(shortestLife)
		v = show(0)
		assert.Equal(t, []any{2, int64(0)}, []any{reads, v.LiveFor()})
		time.Sleep(longestLife)
		v = show(0)
		assert.Equal(t, []any{3, liveFor.Milliseconds()}, []any{reads, v.LiveFor()})
	})
}

func TestOperationsAreBoundedAndReportPartialWork(t *testing.T) {
	cs := confirmations{log: slog.New(slog.DiscardHandler), byID: map[string]*confirmation{}}
	release := make(chan struct{})
	start := func(action engine.Action, i int) *confirmation {
		op := engine.Operation{ID: strconv.Itoa(i), Request: engine.Request{Action: action}}
		return cs.start(t.Context(), op, func() (engine.Operation, error) {
			<-release
			op.Changed, op.Failure = 500, "cut"
			return op, errors.New(op.Failure)
		})
	}
	for i := range mostRunning {
		require.NotNil(t, start(engine.ReplayAction, i))
	}
	assert.Nil(t, start(engine.ReplayAction, mostRunning))
	require.NotNil(t, start(engine.PauseAction, mostRunning))
	joined := start(engine.ReplayAction, 0)
	close(release)
	<-joined.done

	var text strings.Builder
	require.NoError(t, templates()["en/operations.html"].ExecuteTemplate(&text, "result", operation{joined.result}))
	assert.Contains(t, text.String(), "at least 500")
}

func TestEveryPhraseIsTranslated(t *testing.T) {
	var used []phrase
	for _, state := range slices.Concat(waitingStates, finishedStates) {
		used = append(used, phrase(state))
	}
	for files, pattern := range map[string]string{
		"templates/*.html":  `[{( ]t "([^"]+)"`,
		"templates/parts/*": `[{( ]t "([^"]+)"`,
		"*.go": `(?:say\(|phrase\(|Label: |Result: |Warning: |Title: |` +
			`refusal\{http\.\w+,\s+|size, name = [^"]+)"([^"]+)"`,
	} {
		names, err := fs.Glob(os.DirFS("."), files)
		require.NoError(t, err)
		names = slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") })
		for _, name := range names {
			source, err := os.ReadFile(name)
			require.NoError(t, err)
			for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(source, -1) {
				used = append(used, phrase(match[1]))
			}
		}
	}
	for _, p := range used {
		assert.NotEmpty(t, chinesePhrases()[p], p)
	}
	for p, translated := range chinesePhrases() {
		assert.True(t, slices.Contains(used, p), "%q is unused", p)
		assert.Equal(t, strings.Count(string(p), "%"), strings.Count(translated, "%"), p)
	}
}

func TestDeepJSONIsNotIndented(t *testing.T) {
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	assert.Len(t, contentOf(engine.Message{Body: deep}, false).Body, len(deep))
}

func TestSampleOfARareEvent(t *testing.T) {
	testdb.Each(t, func(t *testing.T, db testdb.DB) {
		pool := db.Open(t)
		eng, err := engine.New(pool, engine.Config{})
		require.NoError(t, err)
		require.NoError(t, eng.Migrate(t.Context()))
		succeed := func(context.Context, *handlers.Message) error { return nil }
		require.NoError(t, eng.Register(handlers.Raw("q", "rare", succeed), handlers.Raw("q", "never", succeed)))
		for i := range 50 { // a page reads less of each queue the more there are, so that few rows fill several
			require.NoError(t, eng.Register(handlers.Raw(fmt.Sprint("idle", i), "rare", succeed)))
		}
		_, err = eng.Publish(t.Context(), engine.Raw("rare", "the only one"))
		require.NoError(t, err)
		_, err = eng.RunDue(t.Context())
		require.NoError(t, err)
		require.NoError(t, pool.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
			INSERT INTO ack_history (uid, table_name, msg, remark, ack, queue, outcome, attempts, error,
				biz_key, headers, priority, created_at, expires_at, finished_at)
			SELECT i, 'common', '', '', 0, 'q', 'done', 1, '',
				'', '', 0, 1, 0, 4102444800000000 + i FROM n`).Error)

		sample := func(tableName string, patience time.Duration) string {
			d := &dashboard{eng: eng, samplePatience: patience}
			d.authorize = func(*http.Request) Access { return ReadOnly }
			w, address := httptest.NewRecorder(), "/sample?routing_key="+tableName
			d.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, address, nil))
			return w.Body.String()
		}
		assert.Contains(t, sample("rare", time.Hour), "the only one")
		assert.Contains(t, sample("never", time.Hour), "No waiting or finished message")
		assert.Regexp(t, `(?s)as far back as <time datetime="2100-01-01T.*cursor=`, sample("rare", 0))
	}, testdb.SQLite)
}

// A confirmation passes its selection on encoded, and must not widen it.
func FuzzSelection(f *testing.F) {
	f.Add("queue=sms&routing_key=paid&uid=u&key=A+1&error=YnVzeQ&id=7&all=1&lane=x")
	f.Add("since=2030-01-31T15:04&until=2030-01-31T15:04:05.123456%2B08:00")
	f.Add("until=9999-12-31T23:00:00-08:00")
	f.Fuzz(func(t *testing.T, encoded string) {
		s, err := parseAction("replay", encoded)
		if err != nil {
			return
		}
		again, err := parseAction("replay", s.encode())
		require.NoError(t, err)
		require.Equal(t, s.filter(), again.filter())
	})
}
