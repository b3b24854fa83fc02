package dashboard_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/testdb"
	"github.com/acktable/acktable/internal/testdb/migrated"
)

func TestGroupIsPausedResumedAndCancelledAlone(t *testing.T) {
	migrated.Each(t, func(t *testing.T, db testdb.DB) {
		r := newRig(t, db)
		for _, group := range []string{"<甲>", "<甲>", "<甲>", "b", "b", ""} {
			r.publish("text", "A1", "ok", engine.WithGroup(group))
		}
		require.Contains(t, r.page("queue?name=sms"), `href="groups?queue=sms"`)
		page := r.page("groups?queue=sms")
		require.Regexp(t, `(?s)&lt;甲&gt;.*>3<.*>b<.*>2<.*no group`, page)
		r.confirm(page, "pause-group", "Paused.")
		r.confirm(r.page("search?queue=sms&group=b&state=waiting"), "cancel", "Messages cancelled: 2.")
		r.run()
		require.Equal(t, 1, r.count(engine.Done))
		r.awaitPage("queues", "groups paused: 1")

		r.awaitPage("groups?queue=sms", "resume-group")
		r.press(r.page("groups?queue=sms"), "resume-group")
		r.run()
		require.Equal(t, 4, r.count(engine.Done))
	}, testdb.SQLite)
}
