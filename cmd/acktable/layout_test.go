package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const wholeLine = `{"table_name":"k","msg":{"n":1},"key":"A1"}`

func TestAmbiguousInputPublishesNothing(t *testing.T) {
	each(t, func(r *rig) {
		for _, c := range []struct{ args, input, want string }{
			{"k", `[{"n":1},{"n":2}]`, "add --array for a message of each element, or --lines bodies"},
			{"k", "\uFEFF\r\n[]\r\n\r\n", "ambiguous"},
			{"k", `["` + strings.Repeat("x", batchBytes-4) + `"]`, "ambiguous"},
			{"k", "[\n  {\"n\": 1}\n]", "add --array"},
			{"", "[" + wholeLine + "]", "add --array"},
			{"k", "{}\n" + wholeLine, `line 2: it looks like a whole message`},
			{"k", `{"id":7,"table_name":"k","msg":"{}"}`, "add --lines messages"},
			{"k", `{"msg":{"n":1},"delay":"1h"}`, "or --lines bodies"},
			{"k --array", "[" + wholeLine + "]", "element 1: it looks like a whole message"},
			{"other --lines messages", wholeLine, `its table_name is "k", and the command line's is "other"`},
			{"k", "{}\r{}", "end each line with LF or CRLF"},
			{"k --array", `{"n":1}`, "not a JSON array"},
			{"k --array", `[1,2`, "has no end"},
			{"k --array", `[1,]`, "element 2"},
			{"k --array", "[1]\n[2]", "more text"},
			{"k --array", "[\"\xb6\xa9\"]", "not valid UTF-8"},
		} {
			p := r.start(app{}, c.input, strings.Fields("publish "+c.args)...)
			assert.Contains(r, p.expect(r.T, exitFailed).errOut.String(), c.want)
		}
		for _, args := range []string{"--lines bodies", "k {} --array", "k --lines rows"} {
			r.exits(exitUsage, strings.Fields("publish "+args)...)
		}
		require.Zero(r, r.count("ack_message"))
	})
}

func TestEachWayToReadTheInput(t *testing.T) {
	each(t, func(r *rig) {
		for _, c := range []struct {
			args, input string
			want        []string // the business key and the body
		}{
			{"k --array", "[\n  {\"n\": 9007199254740993},\n  [\"a <b>\"]\n]\n",
				[]string{` {"n":9007199254740993}`, ` ["a <b>"]`}},
			{"--array", "[" + wholeLine + "]", []string{`A1 {"n":1}`}},
			{"k --lines bodies", "[1, 2]", []string{" [1, 2]"}},
			{"k --lines bodies", wholeLine, []string{" " + wholeLine}},
			{"k --lines messages", wholeLine + "\n" + `{"msg":"text"}`, []string{`A1 {"n":1}`, " text"}},
			{"k", "[1]\n[2]", []string{" [1]", " [2]"}},
			{"k", `{"msg":"hi"}` + "\n" + `{"msg":"hi","key":"a","to":7}`,
				[]string{` {"msg":"hi"}`, ` {"msg":"hi","key":"a","to":7}`}},
		} {
			r.start(app{}, c.input, strings.Fields("publish "+c.args)...).expect(r.T, exitOK)
			var rows []struct{ BizKey, Msg string }
			require.NoError(r, r.sql.Raw("SELECT * FROM ack_message ORDER BY id").Scan(&rows).Error)
			var got []string
			for _, row := range rows {
				got = append(got, row.BizKey+" "+row.Msg)
			}
			require.Equal(r, c.want, got)
			require.NoError(r, r.sql.Exec("DELETE FROM ack_message").Error)
		}
	})
}

func TestArrayElementHasALinesLimit(t *testing.T) {
	t.Parallel()
	half := `"` + strings.Repeat("x", maxLineBytes*2/3)
	skip := func(place, []byte) error { return nil }
	require.NoError(t, readArray(strings.NewReader("["+half+`",`+half+`"]`), skip))
	require.ErrorContains(t, readArray(strings.NewReader("[1,"+half+half[1:]+`"]`), skip), "element 2 is longer")
}
