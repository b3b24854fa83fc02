package engine

import (
	"fmt"

	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/tables/sqldb"
)

// Errors in what a call was given, for [errors.Is]. The same call would fail again. An error's own text names the
// thing, the cause and the fix, and a [MessageError] says which message of a publish it is about.
var (
	// ErrInvalid is any config, handler, payload, option, filter or name that is refused as it stands.
	ErrInvalid error = fault.Invalid
	// ErrTooLarge is a body over Config.MaxBodyBytes, or a text that its column cannot hold. It is also ErrInvalid.
	ErrTooLarge error = fault.TooLarge
	// ErrEmptyFilter is a change whose [Filter] sets nothing, not even All. It is also ErrInvalid.
	ErrEmptyFilter error = fault.EmptyFilter
	// ErrNotInTransaction is a *gorm.DB that is no transaction where one is needed, or a publish that would
	// commit outside its handler's.
	ErrNotInTransaction error = fault.NotInTransaction
)

// Errors that come of what the database holds.
var (
	// ErrNoSchema says that the tables are missing or out of date.
	ErrNoSchema = sqldb.ErrNoSchema
	// ErrWrongEnvironment says that the database is pinned to another name than Config.Environment.
	ErrWrongEnvironment error = fault.WrongEnvironment
	// ErrNoQueue is a queue that has never been started, or a binding that it has never had.
	ErrNoQueue error = fault.NoQueue
	// ErrNoLane is a lane that no process has stored.
	ErrNoLane error = fault.NoLane
	// ErrNoSchedule is a schedule that has not been stored, or has been deleted.
	ErrNoSchedule error = fault.NoSchedule
	// ErrNoOperation is an operation that is unknown, or was not confirmed within an hour.
	ErrNoOperation error = fault.NoOperation
	// ErrNoRun is a run that its workflow never had, or keeps no longer.
	ErrNoRun error = fault.NoRun
	// ErrConflict is a name or a lane's ack that is taken, a backfill of a queue that is retired or purged, a change
	// at run time to a schedule that a config declares, or a run that is past an operator's signal or cancel.
	ErrConflict error = fault.Conflict
	// ErrStaleSnapshot says that the caller's transaction is too old to see what it must. Run it again.
	ErrStaleSnapshot error = fault.StaleSnapshot
)

// Errors of an engine's start and stop.
var (
	// ErrRunning is a Start, RunDue or Register between Start and Stop.
	ErrRunning error = fault.Running
	// ErrUnfinished is a Stop that left handlers running or results unrecorded. Those messages run again.
	ErrUnfinished error = fault.Unfinished
)

// Why a handler's context was cancelled, as [context.Cause] tells.
var (
	// ErrStopped says that the engine is stopping, and its grace period is over.
	ErrStopped error = fault.Stopped
	// ErrCancelled says that someone has cancelled the message.
	ErrCancelled error = fault.Cancelled
	// ErrLeaseLost says that another node may now run the message.
	ErrLeaseLost error = fault.LeaseLost
)

// failure names the operation that err came from.
func failure(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("acktable: %s: %w", operation, err)
}
