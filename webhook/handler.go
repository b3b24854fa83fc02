package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/work"
)

// Handler makes a handler for queue that posts the body of each message to an endpoint.
// A 2xx acks it, unless it has a chat robot's error code. Anything else is a failure, which is
// retried no sooner than the reply's Retry-After asks, up to a day. A 410 pauses the queue.
// Unless its settings say otherwise, a request has 30 s, and the queue has a breaker for 20 failures.
//
// Register refuses the handler if the endpoint is not valid or has no secret.
func Handler(queue, tableName string, to Endpoint) handlers.Handler {
	h := handler{queue: queue, tableName: tableName}
	named := to.Service
	to.Service = JSON // whatever the URL, since the body is the message's
	if h.sender, h.fault = newSender(to); h.fault != nil {
		return h
	}
	if to.Secret == "" {
		h.fault = errors.New("the webhook has no secret; " + secretAdvice)
	}
	if named != "" {
		h.fault = errors.New("the webhook names a Service, which is only for alerts")
	}
	robot := protocols[recognise(h.sender.url)]
	h.sender.codeFields, h.sender.causes = robot.codeFields, robot.causes
	return h
}

// overloaded is the replies of a server that a quick retry would only hurt.
var overloaded = []int{http.StatusBadGateway, http.StatusGatewayTimeout}

type handler struct {
	queue, tableName string
	sender           *sender
	fault            error
}

func (h handler) Queue() string     { return h.queue }
func (h handler) TableName() string { return h.tableName }
func (h handler) Validate() error   { return h.fault }

// QueueDefaults is for the engine. Standard Webhooks recommends a timeout of 15 to 30 s.
func (handler) QueueDefaults() work.Defaults {
	return work.Defaults{Timeout: 30 * time.Second, Failures: 20}
}

func (h handler) Handle(ctx context.Context, m *handlers.Message) error {
	if h.fault != nil { // a wrapper hid Validate
		return h.fault
	}
	header := http.Header{
		"Acktable-Table-Name": {escape(m.TableName)},
		"Acktable-Queue":      {escape(m.Queue)},
		"Acktable-Attempt":    {strconv.Itoa(m.Attempt)},
	}
	if m.Key != "" {
		header.Set("Acktable-Key", escape(m.Key))
	}
	if dead := m.DeadLetter(); dead != nil {
		header.Set("Acktable-Dead-Queue", escape(dead.Queue))
		header.Set("Acktable-Dead-Error", escape(fmt.Sprintf("%.200s", dead.Error))) // servers refuse long headers
	}
	_, err := h.sender.post(ctx, m.UID, header, m.Body)
	switch refused, ok := errors.AsType[*refusal](err); {
	case ok && refused.status == http.StatusGone:
		return handlers.RetryLater(&work.StopError{Reason: err})
	case ok && refused.wait > 0:
		return handlers.RetryAfter(max(refused.wait, leastWait(m.Attempt)), err)
	case ok && (refused.status < http.StatusInternalServerError || slices.Contains(overloaded, refused.status)):
		return handlers.RetryLater(err)
	default:
		return err
	}
}

// leastWait doubles with each attempt, or a server that always says "Retry-After: 1"
// would use up a message's attempts in seconds.
func leastWait(attempt int) time.Duration {
	return min(time.Second<<min(max(attempt-1, 0), 20), longestWait)
}
