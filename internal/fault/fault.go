// Package fault has the kinds of error that callers branch on. Package engine exports and documents them.
package fault

import "fmt"

// Kind is what [errors.Is] finds in an error, whose own text is more exact.
type Kind string

// The kinds.
const (
	Invalid     Kind = "invalid input"
	TooLarge    Kind = "too large"
	EmptyFilter Kind = "the filter is empty"

	NoQueue     Kind = "no such queue"
	NoLane      Kind = "no such lane"
	NoSchedule  Kind = "no such schedule"
	NoOperation Kind = "no such operation"
	NoRun       Kind = "there is no such run"
	Conflict    Kind = "conflicts with what is stored"

	NotInTransaction Kind = "not in a transaction"
	StaleSnapshot    Kind = "the transaction's snapshot is too old"
	WrongEnvironment Kind = "wrong environment"

	Running    Kind = "the engine is already running"
	Unfinished Kind = "the engine stopped with work unfinished"
	Stopped    Kind = "acktable: the engine is stopping"
	Cancelled  Kind = "acktable: the message was cancelled"
	LeaseLost  Kind = "acktable: this node lost its lease"
)

func (k Kind) Error() string { return string(k) }

// Errorf is [fmt.Errorf] for an error of this kind.
func (k Kind) Errorf(format string, args ...any) error { return k.Mark(fmt.Errorf(format, args...)) }

// Mark adds the kind to an error that is not nil, and leaves its text as it is.
func (k Kind) Mark(err error) error {
	if err == nil {
		return nil
	}
	return &marked{err, k}
}

type marked struct {
	error
	kind Kind
}

func (m *marked) Unwrap() error { return m.error }

func (m *marked) Is(target error) bool {
	return target == m.kind || target == Invalid && (m.kind == TooLarge || m.kind == EmptyFilter)
}
