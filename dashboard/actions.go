package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/acktable/acktable/engine"
)

// action is the words for something that an operator does.
type action struct {
	Label   phrase
	Warning phrase // if set, it must be confirmed
	Result  phrase
	Danger  bool
}

var actions = map[engine.Action]*action{
	engine.ReplayAction: {
		Label: "Replay", Result: "Dead letters replayed: %s.",
		Warning: "These dead letters go back to their queues, and their handlers run again.",
	},
	engine.DiscardAction: {
		Label: "Discard", Result: "Dead letters discarded: %s.", Danger: true,
		Warning: "These dead letters are given up for good. This cannot be undone.",
	},
	engine.CancelAction: {
		Label: "Cancel", Result: "Messages cancelled: %s.", Danger: true,
		Warning: "These messages will never run, and those that are running are interrupted. This cannot be undone.",
	},
	engine.RetryAction: {Label: "Retry now", Result: "Messages made due now: %s."},
	engine.PauseAction: {
		Label: "Pause", Result: "Paused.",
		Warning: "No node starts its messages until it is resumed. Running handlers finish, and publishing goes on.",
	},
	engine.PauseGroupAction: {
		Label: "Pause", Result: "Paused.",
		Warning: "No node starts this group's messages until it is resumed. The queue's other groups go on.",
	},
	engine.ResumeGroupAction: {Label: "Resume", Result: "Resumed."},
	engine.SignalAction: {
		Label: "Send signal", Result: "The signal is sent.",
		Warning: "The run acts on this signal as if the application had sent it. This cannot be undone.",
	},
	engine.CancelRunAction: {
		Label: "Cancel run", Result: "The run is to stop before its next step, and undo.", Danger: true,
		Warning: "The run stops before its next step, cancels its children and undoes what it has done.",
	},
	engine.ResumeAction: {Label: "Resume", Result: "Resumed."},
	engine.PurgeAction:  {Label: "Purge", Result: "Rows of history purged: %s."}, // which has no button
}

// button is a form that asks for an action. Its selection is one encoded field, so that the
// browser changes no byte of a name.
type button struct {
	*action
	Name            engine.Action
	Selection, Back string
}

// ButtonFor returns nil to a viewer who may not write.
func (v *view) ButtonFor(name engine.Action, s selection) *button { return v.button(name, s.encode()) }

// Button is ButtonFor with the selection's parameters.
func (v *view) Button(name engine.Action, namesAndValues ...string) *button {
	return v.button(name, valuesOf(namesAndValues).Encode())
}

func (v *view) button(name engine.Action, selection string) *button {
	if !v.Writable {
		return nil
	}
	return &button{actions[name], name, selection, v.Here}
}

// Buttons are those that apply to one row.
func (v *view) Buttons(m engine.Message) []*button {
	// A waiting row is not named by its id, which changes when it is routed.
	row := []string{"queue", m.Queue, "routing_key", m.TableName, "uid", m.UID, "key", m.Key}
	cancel := v.Button("cancel", row...)
	if m.RunID != "" { // cancelling its message would end the run with nothing undone
		cancel = v.Button("cancel-run", "queue", m.Queue, "key", m.RunID)
	}
	switch {
	case m.State == engine.Dead:
		row = append(row, "id", strconv.FormatInt(m.ID, 10))
		return []*button{v.Button("replay", row...), v.Button("discard", row...)}
	case m.UID == "": // from plain SQL; the rest would select its neighbours too
	case m.State == engine.Retrying:
		return []*button{v.Button("retry", row...), cancel}
	case m.FinishedAt.IsZero():
		return []*button{cancel}
	}
	return nil
}

// act takes a button's request, or the confirmation of an operation that is stored.
func (d *dashboard) act(w http.ResponseWriter, v *view) {
	if !v.Writable {
		v.refuse(w, refusal{http.StatusForbidden, "Your access is read-only, so nothing was changed.", ""})
		return
	}
	ctx, cancel := context.WithTimeout(v.request.Context(), readTimeout)
	defer cancel()
	form := v.request.PostForm
	switch op, err := d.operationOf(ctx, form, v.masks); {
	case err != nil:
		v.refuse(w, d.explain(ctx, err))
	case op.Unasked || form.Has("operation"):
		d.perform(w, v, op)
	default:
		redirect(w, link("operation", "id", op.ID, "back", v.Here))
	}
}

func (d *dashboard) operationOf(ctx context.Context, form url.Values, masks *Masks) (engine.Operation, error) {
	if form.Has("operation") {
		return d.readOperation(ctx, form.Get("operation"))
	}
	name := engine.Action(form.Get("action"))
	s, err := parseAction(name, form.Get("selection"))
	if err == nil && s.Error != "" && masks != nil {
		err = errMasked
	}
	if err != nil {
		return engine.Operation{}, err
	}
	return d.eng.Propose(ctx, engine.Request{
		Action: name, By: "dashboard", Filter: s.filter(), Lane: s.Lane, Unasked: actions[name].Warning == "",
		Signal: form.Get("signal"), Value: form.Get("value"),
	})
}

func parseAction(name engine.Action, encoded string) (selection, error) {
	if actions[name] == nil || name == engine.PurgeAction {
		return selection{}, invalid(fmt.Errorf("there is no action %.40q", name))
	}
	values, err := url.ParseQuery(encoded)
	if err != nil {
		return selection{}, invalid(err)
	}
	s, err := parseSelection(values)
	onDead := name == engine.ReplayAction || name == engine.DiscardAction
	switch {
	case err != nil:
		return s, err
	case s.encode() == "":
		return s, invalid(errors.New("nothing is selected"))
	case s.State != "" || name.OnMessages() && s.Lane != "" || !onDead && s.ID != 0:
		return s, invalid(fmt.Errorf("the selection has a parameter that %s cannot honour", name))
	}
	return s, nil
}
