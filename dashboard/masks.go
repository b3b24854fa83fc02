package dashboard

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/flow"
	"github.com/acktable/acktable/internal/each"
	"github.com/acktable/acktable/internal/followup"
)

// Hidden stands for what a viewer may not see.
const Hidden = "•••"

// errMasked refuses a selection by error, since its result would tell whether a guess at the text is right.
var errMasked = refusal{http.StatusForbidden, "Errors are masked for you, so you cannot select by one.", ""}

// Masks turn private text into what one viewer sees. Each gets the whole text, and one that is nil hides all of it.
// They may be called from many goroutines.
type Masks struct {
	// Body is for bodies, and for the inputs, results and signals of workflows. See [HideFields].
	Body func(text string) string
	// Header is for a header's value. Without it the names are hidden too.
	Header func(name, value string) string
	// Error is for the errors of handlers, steps, operations and the database, which may quote a body.
	Error func(text string) string
	// Remark is for remarks, and for the progress of runs.
	Remark func(text string) string
}

// The methods below leave everything as it is if m is nil. None changes its argument, which viewers may share.

func masked(mask func(string) string, text string) string {
	switch {
	case text == "":
		return ""
	case mask == nil:
		return Hidden
	}
	if text = mask(text); text == "" { // which a page would take for a body that was too large to load
		return Hidden
	}
	return text
}

func (m *Masks) fault(text string) string {
	if m == nil {
		return text
	}
	return masked(m.Error, text)
}

func (m *Masks) result(text json.RawMessage) json.RawMessage {
	return json.RawMessage(masked(m.Body, string(text)))
}

func (m *Masks) message(message engine.Message) engine.Message {
	if m == nil {
		return message
	}
	message.Body, message.Error = masked(m.Body, message.Body), m.fault(message.Error)
	message.Remark, message.Headers = masked(m.Remark, message.Remark), m.headers(message.Headers)
	return message
}

func (m *Masks) messages(all []engine.Message) []engine.Message { return each.Map(all, m.message) }

func (m *Masks) headers(all map[string]string) map[string]string {
	if len(all) > 0 && m.Header == nil {
		return map[string]string{Hidden: Hidden}
	}
	all = maps.Clone(all)
	for name, value := range all {
		if name == followup.ErrorHeader {
			value = m.fault(value)
		}
		all[name] = m.Header(name, value)
	}
	return all
}

func (m *Masks) run(r flow.Run) flow.Run {
	if m != nil {
		r.Result, r.Error, r.Progress = m.result(r.Result), m.fault(r.Error), masked(m.Remark, r.Progress)
	}
	return r
}

func (m *Masks) status(s flow.Status) flow.Status {
	if m == nil {
		return s
	}
	s.Run, s.Message = m.run(s.Run), m.message(s.Message)
	s.Steps = each.Map(s.Steps, func(step flow.StepStatus) flow.StepStatus {
		step.Result, step.Error = m.result(step.Result), m.fault(step.Error)
		return step
	})
	s.Signals = each.Map(s.Signals, func(signal flow.SignalStatus) flow.SignalStatus {
		signal.Value = masked(m.Body, signal.Value)
		return signal
	})
	return s
}

// queue hides the errors of outages whole. They are stored cut short, so a mask may not know its text in them.
func (m *Masks) queue(q queueRow) queueRow {
	if m == nil {
		return q
	}
	hide := func(o engine.Outage) engine.Outage {
		o.Error = Hidden
		return o
	}
	if q.HeldGroups = each.Map(q.HeldGroups, hide); q.Outage != nil {
		q.Outage = new(hide(*q.Outage))
	}
	return q
}

func (m *Masks) operation(op engine.Operation) operation {
	if m == nil {
		return operation{op}
	}
	if strings.Contains(op.Filter.Error, "<*>") { // a group's pattern, in which a mask may not know its text
		op.Filter.Error = Hidden
	} else {
		op.Filter.Error = m.fault(op.Filter.Error)
	}
	op.Value, op.Failure = masked(m.Body, op.Value), m.fault(op.Failure)
	op.Sample, op.Errors = m.messages(op.Sample), m.errorCounts(op.Errors)
	return operation{op}
}

func (m *Masks) errorCounts(all []engine.ErrorCount) []engine.ErrorCount {
	return merged(each.Map(all, func(e engine.ErrorCount) engine.ErrorCount {
		return engine.ErrorCount{Error: m.fault(e.Error), Count: e.Count}
	}))
}

// merged sums the errors that look the same, and puts the commonest first.
func merged(all []engine.ErrorCount) []engine.ErrorCount {
	counts := map[string]int{}
	for _, e := range all {
		counts[e.Error] += e.Count
	}
	all = each.Map(slices.Sorted(maps.Keys(counts)), func(text string) engine.ErrorCount {
		return engine.ErrorCount{Error: text, Count: counts[text]}
	})
	slices.SortStableFunc(all, func(a, b engine.ErrorCount) int { return b.Count - a.Count })
	return all
}

// errorGroups names each group after its commonest error in place of its pattern, and joins those that then look
// the same.
func (m *Masks) errorGroups(all []engine.ErrorGroup) (groups []engine.ErrorGroup) {
	if m == nil {
		return all
	}
	for _, g := range all {
		g.Errors = m.errorCounts(g.Errors)
		g.Error = g.Errors[0].Error
		at := slices.IndexFunc(groups, func(o engine.ErrorGroup) bool {
			return o.Queue == g.Queue && o.Error == g.Error
		})
		if at < 0 {
			groups = append(groups, g)
			continue
		}
		same := &groups[at]
		same.Count, same.Errors = same.Count+g.Count, merged(append(same.Errors, g.Errors...))
		if g.Last.After(same.Last) {
			same.Last = g.Last
		}
	}
	slices.SortStableFunc(groups, func(a, b engine.ErrorGroup) int { return b.Count - a.Count })
	return groups
}
