package tables

import (
	"cmp"
	"slices"
	"time"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables/sqldb"
)

const mostIDs = 10_000

// Filter selects rows of either table. Zero fields match all.
type Filter struct {
	IDs                               []int64   `json:",omitzero"`
	Queue, TableName, UID, Key, Error string    `json:",omitzero"`
	Group                             string    `json:",omitzero"`
	Since, Until                      time.Time `json:",omitzero"`
	All                               bool      `json:",omitzero"`
	Limit                             int       `json:",omitzero"`

	After    int64          `json:"-"`
	Covered  sqldb.IDs      `json:"-"` // if not nil, the marks of the messages that an operator has confirmed
	Progress func(done int) `json:"-"`
}

// Covers completes the tests of [Where], given a message's mark.
func (f Filter) Covers(mark int64) bool { return f.Covered == nil || f.Covered.Has(mark) }

// Pinpoints reports whether an index leads straight to the filter's rows.
func (f Filter) Pinpoints() bool { return f.IDs != nil || f.UID != "" || f.Key != "" }

// Check refuses values that no row could have.
func (f Filter) Check() error {
	if f.Limit < 0 {
		return fault.Invalid.Errorf("the filter's Limit is %d; it must not be negative", f.Limit)
	}
	if len(f.IDs) > mostIDs {
		return fault.Invalid.Errorf("the filter has %d IDs; it may have at most %d", len(f.IDs), mostIDs)
	}
	return cmp.Or(
		CheckText("the filter's queue", f.Queue, MaxName), CheckText("the filter's routing key", f.TableName, MaxName),
		CheckText("the filter's uid", f.UID, MaxKey), CheckText("the filter's key", f.Key, MaxKey),
		CheckText("the filter's group", f.Group, MaxKey), CheckText("the filter's error",
			f.Error, MaxError*len(wildcard)))
}

// CheckForChange is for the changes that rely on [Where] alone, and so cannot take a pattern.
func (f Filter) CheckForChange() error {
	if f.HasPattern() {
		return fault.Invalid.Errorf("the filter's error has %s, which only a search, replay or discard "+
			"understands; give one error's exact text", wildcard)
	}
	return f.CheckNotBlank()
}

// CheckNotBlank is Check that also refuses a filter that was left blank.
func (f Filter) CheckNotBlank() error {
	if !f.All && !f.Pinpoints() && f.Queue+f.TableName+f.Group+f.Error == "" && f.Since.IsZero() && f.Until.IsZero() {
		return fault.EmptyFilter.Errorf("the filter is empty; set All to mean every message")
	}
	return f.Check()
}

// Report calls Progress, if it is set.
func (f Filter) Report(done int) {
	if f.Progress != nil {
		f.Progress(done)
	}
}

// Resolve reads the catalogue, and gives the filter its queue's current name.
func Resolve(x sqldb.Session, f *Filter) (Catalogue, error) {
	c, err := ReadCatalogue(x, nil)
	if err == nil && f.Queue != "" {
		var q Queue
		q, err = MustExist(x, c, f.Queue)
		f.Queue = q.Name
	}
	return c, err
}

// Where adds the filter's tests, each after an AND. Its times are those of the publish in
// ack_message, and of the finish in ack_history.
func Where(st *sqldb.Statement, t sqldb.Table, c Catalogue, f Filter) *sqldb.Statement {
	if f.IDs != nil {
		st.Add(" AND ?", t.Has(sqldb.NewIDs(append(slices.Clone(f.IDs), 0)))) // a set must not be empty
	}
	if f.Queue != "" {
		st.Add(" AND (queue ?", sqldb.OneOf(c.Queues.Names(f.Queue)))
		if bound := c.Bindings.TableNames(f.Queue); t == MessageTable && len(bound) > 0 {
			st.Add(" OR queue = '' AND table_name ?", sqldb.OneOf(bound))
		}
		st.Raw(")")
	}
	if f.HasPattern() {
		st.Add(" AND error LIKE ? ESCAPE '!'", asLike.Replace(f.Error))
		f.Error = ""
	}
	for _, field := range []struct{ test, value string }{
		{" AND table_name = ?", f.TableName},
		{" AND uid = ?", f.UID},
		{" AND biz_key = ? AND biz_key <> ''", f.Key}, // the second test admits the partial index
		{" AND group_key = ?", f.Group},
		{" AND error = ?", f.Error},
	} {
		if field.value != "" {
			st.Add(field.test, field.value)
		}
	}
	if !f.Since.IsZero() {
		st.Add(" AND "+t.Time+" >= ?", sqldb.At(f.Since))
	}
	if !f.Until.IsZero() {
		st.Add(" AND "+t.Time+" < ?", sqldb.At(f.Until))
	}
	return st
}
