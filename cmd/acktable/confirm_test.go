package main

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnAnswerCoversWhatTheQuestionCounted(t *testing.T) {
	each(t, func(r *rig) {
		for _, c := range []struct{ verb, queue, key, said string }{
			{"cancel", "sms", "A", "Cancelled 1.\n"}, {"discard", "invoice", "B", "Discarded 1.\n"},
			{"purge", "points", "C", "Purged 1.\n"}, {"replay", "invoice", "D", "Replayed 1.\n"},
		} {
			for _, verb := range []string{"cancel", "discard", "purge"} {
				r.start(app{}, "", verb, "--all", "-y").wait()
			}
			r.sell(c.key + "1")
			keyboard, typing := io.Pipe()
			var out, errOut buffer
			done := make(chan exitCode)
			a := app{attended: true, in: keyboard, out: &out, errOut: &errOut, getenv: env(nil)}
			go func() { done <- a.run(r.Context(), []string{"--db", r.url, c.verb, "--queue", c.queue}) }()
			errOut.await(r.T, "This will "+c.verb+" 1 ")
			r.sell(c.key + "2")
			_, err := io.WriteString(typing, "y\n")
			require.NoError(r, err)
			require.Equal(r, exitOK, <-done, errOut.String())
			require.Equal(r, c.said, out.String())
		}
	})
}

func TestErrorsListsAGroupsExactErrors(t *testing.T) {
	each(t, func(r *rig) {
		for _, status := range []string{"503", "503", "400", "401", "402", "403", "404", "405"} {
			r.ok("publish", "orderPaid", "status "+status)
		}
		r.runDue()
		require.Regexp(r, `(?s)invoice +8 .* status <\*>\n +2 +status 503\n +1 +status 400\n.* 2 +\(2 other errors`,
			r.ok("errors"))
		group := decode[struct{ Groups []object }](r, "errors").Groups[0]
		require.Len(r, group["errors"], 7)
		require.Contains(r, r.exits(exitUnconfirmed, "discard", "--error", "status <*>").errOut.String(),
			`8 dead letters (error "status <*>"), among them 2 with "status 503", 1 with "status 400"`)
		require.Equal(r, "Discarded 2.\n", r.ok("discard", "--error", "status 503", "-y"))
	})
}
