package handlers

import (
	"context"

	"github.com/acktable/acktable/internal/followup"
	"github.com/acktable/acktable/internal/work"
)

// DeadLetter is the message that a follow-up was published for: its Queue, TableName, UID, Attempts and last Error.
type DeadLetter = followup.DeadLetter

// DeadLetter says why a queue's DeadLetterTo published this message. It is nil for any other message.
func (m *Message) DeadLetter() *DeadLetter { return followup.Read(m.Headers) }

// Stopping returns a channel that is closed once the engine begins to stop. The handler then has Config.StopGrace
// until its context ends, in which it can save its place and return [Snooze]. Outside a handler the channel is
// never closed.
func Stopping(ctx context.Context) <-chan struct{} { return work.Stopping(ctx) }
