package capture

import (
	"context"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
	"gorm.io/gorm/schema"
)

// text is SQL that is written as it is, question marks included.
type text string

func (t text) Build(b clause.Builder) { _, _ = b.WriteString(string(t)) }

// sequence is pieces of SQL, one after the other.
type sequence []clause.Expression

func (s sequence) Build(b clause.Builder) {
	for _, piece := range s {
		piece.Build(b)
	}
}

// render builds SQL in which the current table is that of stmt.
func render(stmt *gorm.Statement, sql clause.Expression) (string, []any) {
	out := &gorm.Statement{
		DB: stmt.DB, Context: stmt.Context, Table: stmt.Table, TableExpr: stmt.TableExpr, Schema: stmt.Schema,
	}
	sql.Build(out)
	return out.SQL.String(), out.Vars
}

// Longer IN lists overflow PostgreSQL's stack, and MariaDB turns them into joins.
const keysPerList = 500

// among is the condition that the fields of a row equal one of the keys.
func (w *write) among(fields []*schema.Field, keys []key) clause.Expression {
	if len(keys) == 0 {
		return text("1 = 0")
	}
	columns := mapped(fields, func(f *schema.Field) any {
		return clause.Column{Table: w.alias, Name: w.db.Statement.Quote(f.DBName), Raw: true}
	})
	var lists []clause.Expression
	for chunk := range slices.Chunk(keys, keysPerList) {
		list := mapped(chunk, func(k key) any { return []any(k) })
		if len(fields) == 1 {
			list = slices.Concat(chunk...)
		}
		lists = append(lists, clause.Expr{SQL: "? IN ?", Vars: []any{columns, list}})
	}
	return clause.Or(lists...)
}

// queryValue avoids QueryRowContext, which under PrepareStmt hides errors.
func queryValue[T any](ctx context.Context, conn gorm.ConnPool, query string, into *T) error {
	rows, err := conn.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	if rows.Next() {
		return rows.Scan(into)
	}
	return rows.Err()
}
