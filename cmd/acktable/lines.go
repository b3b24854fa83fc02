package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"gorm.io/gorm"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
)

const batchLines, batchBytes = 1000, 4 << 20

// publishLines publishes all of the input or, if any line is bad, none of it.
func (a *app) publishLines(ctx context.Context, t target, file string, in layout, opts []engine.Option) error {
	input, closeInput, err := a.openInput(ctx, file)
	if err != nil {
		return err
	}
	defer closeInput()
	// An empty publish checks the schema and allocates the lanes, outside the transaction.
	if _, err := t.PublishMany(ctx, nil); err != nil {
		return err
	}
	n, err := withProgress(a, 0, func(progress func(int)) (int, error) {
		b := batch{target: t, opts: opts, progress: progress}
		err := t.db.WithContext(ctx).Transaction(func(tx *gorm.DB) error {
			if err := b.publishAll(ctx, tx, input, in); err != nil {
				return fmt.Errorf("%w; nothing was published", err)
			}
			return nil
		})
		return b.total, err
	})
	if err != nil {
		return err
	}
	return a.report(record{number("published", n)}, "Published %d.", n)
}

// openInput copies standard input to a file first, so that a slow pipe keeps no
// transaction open.
func (a *app) openInput(ctx context.Context, name string) (*os.File, func(), error) {
	if name != "" && name != "-" {
		file, err := os.Open(name)
		return file, func() { _ = file.Close() }, err
	}
	file, err := os.CreateTemp("", "acktable-*.jsonl")
	if err != nil {
		return nil, nil, err
	}
	remove := func() { _, _ = file.Close(), os.Remove(file.Name()) }
	if _, err = await(ctx, func() (int64, error) { return io.Copy(file, a.in) }); err != nil {
		err = fmt.Errorf("reading standard input: %w; nothing was published", err)
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		remove()
	}
	return file, remove, err
}

// batch is the lines that are read and not yet inserted.
type batch struct {
	target
	opts     []engine.Option
	payloads []handlers.Payload
	places   []place
	bytes    int
	total    int
	progress func(done int)
}

func (b *batch) publishAll(ctx context.Context, tx *gorm.DB, input io.Reader, in layout) error {
	err := in.read(input, func(at place, text []byte) error {
		payload, err := in.payload(text)
		if err != nil {
			return fmt.Errorf("%v: %w", at, err)
		}
		b.payloads, b.places, b.bytes = append(b.payloads, payload), append(b.places, at), b.bytes+len(text)
		if len(b.payloads) < batchLines && b.bytes < batchBytes {
			return nil
		}
		return b.flush(ctx, tx)
	})
	if err != nil {
		return err
	}
	return b.flush(ctx, tx)
}

func (b *batch) flush(ctx context.Context, tx *gorm.DB) error {
	_, err := b.PublishManyTx(ctx, tx, b.payloads, b.opts...)
	if refused, ok := errors.AsType[*engine.MessageError](err); ok {
		return fmt.Errorf("%v: %w", b.places[refused.Index], refused.Err)
	}
	b.total += len(b.payloads)
	b.progress(b.total)
	b.payloads, b.places, b.bytes = b.payloads[:0], b.places[:0], 0
	return errors.Unwrap(err)
}
