package tables

import (
	"slices"
	"strings"

	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/tables/sqldb"
)

// The two tables that hold messages.
var (
	MessageTable = sqldb.Table{Name: "ack_message", ID: "id", Time: "created_at"}
	HistoryTable = sqldb.Table{Name: "ack_history", ID: "hisid", Time: "finished_at"}
)

// use is a set of the things that are done with a column.
type use int

const (
	inMessage use = 1 << iota
	inHistory
	inserted // from a Message, unless it is zero
	archived // copied to history as it is

	lasting = inMessage | inHistory | inserted | archived
)

type column struct {
	name  string
	use   use
	field sqldb.Field[Message]
}

// columns is the one list from which whole rows are read, inserted and moved to history.
var columns = []column{
	{"uid", lasting, func(m *Message) any { return &m.UID }},
	{"table_name", lasting, func(m *Message) any { return &m.TableName }},
	{"msg", lasting, func(m *Message) any { return &m.Body }},
	{"remark", lasting, func(m *Message) any { return &m.Remark }},
	{"biz_key", lasting, func(m *Message) any { return &m.Key }},
	{"group_key", lasting, func(m *Message) any { return &m.Group }},
	{"unique_key", lasting, func(m *Message) any { return &m.UniqueKey }},
	{"run_key", lasting, func(m *Message) any { return &m.RunKey }},
	{"headers", lasting, func(m *Message) any { return &m.Headers }},
	{"priority", lasting, func(m *Message) any { return &m.Priority }},
	{"created_at", lasting, func(m *Message) any { return &m.CreatedAt }},
	{"expires_at", lasting, func(m *Message) any { return &m.ExpiresAt }},
	{"queue", inMessage | inHistory | inserted, func(m *Message) any { return &m.Queue }},
	{"ack", inMessage | inHistory | inserted, func(m *Message) any { return &m.Ack }},
	{"attempts", inMessage | inHistory, func(m *Message) any { return &m.Attempts }},
	{"error", inMessage | inHistory, func(m *Message) any { return &m.Error }},
	{"due_at", inMessage | inserted, func(m *Message) any { return &m.DueAt }},
	{"waits_for", inMessage | inserted, func(m *Message) any { return (*string)(&m.WaitsFor) }},
	{"crashes", inMessage, func(m *Message) any { return &m.Crashes }},
	{"skip_queues", inMessage, func(m *Message) any { return &m.SkipQueues }},
	{"outcome", inHistory, func(m *Message) any { return (*string)(&m.Outcome) }},
	{"finished_at", inHistory, func(m *Message) any { return &m.FinishedAt }},
}

func columnsFor(u use) []column {
	return slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return c.use&u == 0 })
}

// Archived names the columns that a message takes to history unchanged.
var Archived = strings.Join(each.Map(columnsFor(archived), func(c column) string { return c.name }), ", ")

// Inserted is the columns of a new row of ack_message. A due or publish time of zero is now.
var Inserted = each.Map(columnsFor(inserted), func(c column) sqldb.Column[Message] {
	to := sqldb.Col(c.name, c.field)
	to.Optional = c.name != "table_name" && c.name != "msg"
	if c.name == "due_at" || c.name == "created_at" {
		to.Formula = "COALESCE(NULLIF(?, 0), {now})"
	}
	return to
})

// selection is how to read some columns of a table, after its id.
type selection struct {
	list   string
	fields func(*Message) []any
}

// selecting gives the body as its size and, if that is at most the value of a ?, its text.
func selecting(t sqldb.Table, some []column) selection {
	list := []string{t.ID}
	for _, c := range some {
		switch _, isText := c.field(&Message{}).(*string); {
		case c.name == "msg":
			list = append(list, "octet_length(msg), CASE WHEN octet_length(msg) <= ? THEN {msg} ELSE '' END")
		case isText:
			list = append(list, "{"+c.name+"}")
		default:
			list = append(list, c.name)
		}
	}
	return selection{strings.Join(list, ", "), func(m *Message) []any {
		fields := []any{&m.ID}
		for _, c := range some {
			if c.name == "msg" {
				fields = append(fields, &m.Size)
			}
			fields = append(fields, c.field(m))
		}
		return fields
	}}
}

var wholeRow = map[sqldb.Table]selection{
	MessageTable: selecting(MessageTable, columnsFor(inMessage)),
	HistoryTable: selecting(HistoryTable, columnsFor(inHistory)),
}
