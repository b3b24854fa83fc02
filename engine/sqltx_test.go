package engine_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/servers"
)

func TestSQLTxCommitsOnlyWithItsAck(t *testing.T) {
	each(t, func(r *rig) {
		r.exec("CREATE TABLE point (no VARCHAR(20), cents BIGINT, note VARCHAR(20))")
		insert := "INSERT INTO point VALUES (?, ?, NULL)"
		if r.Kind == servers.Postgres {
			insert = "INSERT INTO point VALUES ($1, $2, NULL)"
		}
		var n *node
		n = r.node(engine.Config{Workers: 1}, handlers.SQLTx("points",
			func(ctx context.Context, tx *sql.Tx, o OrderPaid) error {
				st, err := tx.PrepareContext(ctx, insert)
				if err != nil {
					return err
				}
				defer func() { _ = st.Close() }()
				if _, err := st.ExecContext(ctx, o.OrderNo, o.Cents); err != nil {
					return err
				}
				if _, err := n.PublishTx(ctx, n.WrapTx(tx), engine.Raw("earned", o.OrderNo)); err != nil {
					return err
				}
				switch o.OrderNo {
				case "commits":
					assert.Error(r, tx.Commit())
				case "rolls back":
					_ = tx.Rollback()
				case "fails":
					return errBoom
				case "panics":
					panic("boom")
				case "good":
					return readBack(ctx, r, tx)
				}
				return nil
			}, handlers.Once(func(o OrderPaid) string { return o.OrderNo })))
		for _, no := range []string{"good", "good", "commits", "rolls back", "fails", "panics"} {
			r.publish(OrderPaid{no, 1<<53 + 1})
		}
		n.runDue()
		require.Equal(r, 1, r.count("point"))
		require.Equal(r, 1, r.count("ack_message WHERE table_name = 'earned'"))
		require.Equal(r, 1, r.count("ack_history WHERE outcome = 'done'"))
		require.Equal(r, 1, r.count("ack_history WHERE outcome = 'duplicate'"))
		require.Equal(r, 2, r.count("ack_message WHERE error LIKE '%must not commit or roll back%'"))
	})
}

// readBack reads values and their types, and leaves its last rows open.
func readBack(ctx context.Context, r *rig, tx *sql.Tx) error {
	var (
		no    string
		cents int64
		note  sql.NullString
	)
	const query = "SELECT no, cents, note FROM point"
	assert.ErrorIs(r, tx.QueryRowContext(ctx, query+" WHERE cents = 0").Scan(&no, &cents, &note), sql.ErrNoRows)
	err := tx.QueryRowContext(ctx, query).Scan(&no, &cents, &note)
	assert.Equal(r, "good 9007199254740993 false", fmt.Sprint(no, " ", cents, " ", note.Valid))
	rows, open := tx.QueryContext(ctx, query) //nolint:sqlclosecheck // on purpose
	if open != nil {
		return open
	}
	types, _ := rows.ColumnTypes()
	assert.Contains(r, []string{"BIGINT", "INT8"}, types[1].DatabaseTypeName())
	return errors.Join(err, rows.Err())
}
