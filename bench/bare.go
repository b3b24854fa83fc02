package main

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
)

// bareSQL is the floor: the least SQL that does a job on acktable's tables. It has no claims,
// leases or routing, decodes nothing, and takes locks that would block publishers.
type bareSQL struct {
	*ours
	handled func(int) // set if a message counts as handled once it has committed
}

func openBare(ctx context.Context, url string, s shape) (system, error) {
	sys, err := newOurs(ctx, url, s)
	if err != nil {
		return nil, err
	}
	sys.pool.SetMaxIdleConns(20)
	return &bareSQL{ours: sys}, nil
}

func insertStatement(bodies []string) string {
	var text strings.Builder
	text.WriteString("INSERT INTO ack_message (uid, table_name, msg) VALUES ")
	for i, body := range bodies {
		if i > 0 {
			text.WriteByte(',')
		}
		for _, part := range []string{"('", uuid.Must(uuid.NewV7()).String(), "','orderPaid','", body, "')"} {
			text.WriteString(part)
		}
	}
	return text.String()
}

func (b *bareSQL) inTransaction(ctx context.Context, fn func(*sql.Tx) error) error {
	tx, err := b.pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := fn(tx); err != nil {
		return err
	}
	return tx.Commit()
}

func (b *bareSQL) publish(ctx context.Context, first, count int) (err error) {
	if b.keyed || b.keys > 0 { // only the drain is timed
		return b.ours.publish(ctx, first, count)
	}
	bodies := make([]string, count)
	for i := range bodies {
		body, err := json.Marshal(b.newOrder(first + i))
		if err != nil {
			return err
		}
		bodies[i] = string(body)
	}
	if b.inTx {
		err = b.inTransaction(ctx, func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, insertStatement(bodies))
			return err
		})
	} else {
		_, err = b.pool.ExecContext(ctx, insertStatement(bodies))
	}
	if b.handled != nil {
		b.handled(count)
	}
	return err
}

func (b *bareSQL) load(ctx context.Context, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return b.inTransaction(ctx, func(tx *sql.Tx) (err error) {
		var bodies []string
		lines := bufio.NewScanner(file)
		for more := lines.Scan(); more && err == nil; {
			bodies = append(bodies, lines.Text())
			if more = lines.Scan(); !more || len(bodies) == 1000 {
				_, err = tx.ExecContext(ctx, insertStatement(bodies))
				bodies = bodies[:0]
			}
		}
		return err
	})
}

func (b *bareSQL) consume(ctx context.Context, handled func(int)) error {
	if b.pause > 0 {
		b.handled = handled
		return nil
	}
	go func() {
		if err := b.drain(ctx, handled); err != nil {
			log.Fatal(err)
		}
	}()
	return nil
}

// drain reads on one connection, and moves ranges of ids to history on two more, or single
// messages with their business writes on 16.
func (b *bareSQL) drain(ctx context.Context, handled func(int)) error {
	var movers errgroup.Group
	movers.SetLimit(2)
	if current.database == sqlite {
		movers.SetLimit(1)
	}
	if b.credit {
		movers.SetLimit(16)
	}
	for after := int64(0); ; {
		ids, err := b.read(ctx, after)
		if err != nil {
			return err
		}
		if len(ids) == 0 {
			return movers.Wait()
		}
		handled(len(ids) * max(b.fanOut, 1))
		after = ids[len(ids)-1]
		size := len(ids)
		if b.credit {
			size = 1
		}
		for run := range slices.Chunk(ids, size) {
			movers.Go(func() error { return b.move(ctx, run[0], run[len(run)-1]) })
		}
	}
}

func (b *bareSQL) read(ctx context.Context, after int64) (ids []int64, err error) {
	rows, err := b.pool.QueryContext(ctx, fmt.Sprintf(
		"SELECT id, msg FROM ack_message WHERE id > %d ORDER BY id LIMIT %d", after, min(2000, 8<<20/b.bodySize())))
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var id int64
		if err := rows.Scan(&id, new(sql.RawBytes)); err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, rows.Err()
}

func (b *bareSQL) move(ctx context.Context, first, last int64) error {
	tx, err := b.pool.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if b.credit {
		_, err := tx.ExecContext(ctx, fmt.Sprintf("UPDATE account SET cents = cents + %d WHERE id = %d",
			orderCents, first%accounts))
		if err != nil {
			return err
		}
	}
	rows := fmt.Sprintf(" FROM ack_message WHERE id BETWEEN %d AND %d", first, last)
	for queue := range max(b.fanOut, 1) {
		_, err := tx.ExecContext(ctx, fmt.Sprintf(
			`INSERT INTO ack_history (uid, table_name, msg, remark, biz_key, headers, priority, created_at, expires_at,
			ack, error, finished_at, queue, outcome, attempts)
			SELECT uid, table_name, msg, remark, biz_key, headers, priority, created_at, expires_at,
			ack, error, %d, 'queue%d', 'done', 1`, time.Now().UnixMicro(), queue)+rows)
		if err != nil {
			return err
		}
	}
	if _, err := tx.ExecContext(ctx, "DELETE"+rows); err != nil {
		return err
	}
	return tx.Commit()
}
