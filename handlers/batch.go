package handlers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/acktable/acktable/internal/work"
)

const (
	maxBatchSize = 1000
	maxBatchWait = time.Minute
)

// Batch makes a handler whose fn gets up to size messages at once, or what has come
// within wait of the first. size is at most 1,000, and wait at most a minute.
//
// One bad message fails alone. If fn returns [Failures], only those that it names
// fail. [Snooze] and [RetryAfter] apply to the whole batch. After any other error,
// a panic or a timeout, fn is called again with each half of the batch.
func Batch[T Payload](queue string, size int, wait time.Duration,
	fn func(ctx context.Context, payloads []T) error) Handler {
	if fn == nil {
		return nil // Register reports it
	}
	return batch(queue, &work.Plan[*Message]{Size: size, Wait: wait}, nil,
		func(ctx context.Context, _ *gorm.DB, payloads []T) error { return fn(ctx, payloads) })
}

// BatchTx is [Batch] in one shared transaction, with the guarantee of [Tx]. After
// [Failures] it rolls back, and calls fn again without the messages that failed.
func BatchTx[T Payload](queue string, size int, wait time.Duration,
	fn func(ctx context.Context, tx *gorm.DB, payloads []T) error, opts ...TxOption[T]) Handler {
	return batch(queue, &work.Plan[*Message]{Tx: true, Size: size, Wait: wait}, keyOption(opts), fn)
}

func batch[T Payload](queue string, plan *work.Plan[*Message], key func(T) string,
	fn func(context.Context, *gorm.DB, []T) error) Handler {
	if fn == nil || !concrete[T]() {
		return nil // Register reports it
	}
	// Each call decodes afresh, since an earlier one may have changed its payloads.
	plan.Run = func(ctx context.Context, tx *gorm.DB, messages []*Message) (_ map[int]error, err error) {
		payloads := make([]T, len(messages))
		for i, m := range messages {
			if payloads[i], err = payloadOf[T](m.Body); err != nil {
				return nil, err
			}
		}
		named := Failures{}
		err = takeFailures(fn(context.WithValue(ctx, batchKey{}, messages), tx, payloads), named)
		for i := range named {
			if i < 0 || i >= len(messages) {
				return nil, fmt.Errorf("the handler's Failures name index %d of a batch of %d", i, len(messages))
			}
		}
		return named, err
	}
	h := funcHandler{queue: queue, tableName: tableNameOf[T](), tx: plan.Tx}
	h.fn = func(ctx context.Context, m *Message) error {
		payload, err := payloadOf[T](m.Body)
		if err != nil {
			return err
		}
		return delegate(ctx, plan, m, payload, key)
	}
	switch {
	case plan.Size < 1 || plan.Size > maxBatchSize:
		h.fault = fmt.Errorf("the batch size is %d; it must be from 1 to %d", plan.Size, maxBatchSize)
	case plan.Wait < time.Millisecond || plan.Wait > maxBatchWait:
		h.fault = fmt.Errorf("the batch wait is %v; it must be from 1ms to %v", plan.Wait, maxBatchWait)
	}
	return typed[T](h)
}

type batchKey struct{}

// MessagesFrom returns the messages of a batch handler's context, in the order of its
// payloads, and nil for any other context.
func MessagesFrom(ctx context.Context) []*Message {
	messages, _ := ctx.Value(batchKey{}).([]*Message)
	return messages
}

// Failures is a batch handler's result for single messages, by index. Each error may
// be an [Outcome]. A message with no error has succeeded, unless the Failures are
// joined with another error, which then concerns all of those messages.
type Failures map[int]error

func (f Failures) Error() string {
	return fmt.Sprintf("failures in a batch: %v", map[int]error(f))
}

// takeFailures moves the failures of single messages from a batch's error to named. It returns what is left, which
// concerns all other messages. A wrapper only adds words to Failures, unless they name no message.
func takeFailures(err error, named Failures) error {
	switch e := err.(type) { //nolint:errorlint // it walks the tree
	case Failures:
		for i, failure := range e {
			if earlier := named[i]; earlier != nil {
				named[i] = errors.Join(earlier, failure)
			} else if failure != nil {
				named[i] = failure
			}
		}
		return nil
	case *Outcome:
	case interface{ Unwrap() error }:
		if before := len(named); takeFailures(e.Unwrap(), named) == nil && len(named) > before {
			return nil
		}
	case interface{ Unwrap() []error }:
		if _, has := errors.AsType[Failures](err); has {
			var left []error
			for _, part := range e.Unwrap() {
				left = append(left, takeFailures(part, named))
			}
			return errors.Join(left...)
		}
	}
	return err
}
