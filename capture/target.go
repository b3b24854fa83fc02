package capture

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// target is the table that a statement writes.
type target struct {
	model *model // nil if the table is not captured
	table string // as SQL, with any alias
	alias string // as SQL: what qualifies its columns
}

const identifier = "(?:`[^`]+`|\"[^\"]+\"|[\\pL\\pN_$]+)"

var (
	anyName  = regexp.MustCompile(identifier + `(?:\.` + identifier + `)?`)
	oneTable = regexp.MustCompile(`(?i)^\s*((?:` + identifier + `\.)?(` + identifier + `))(?:\s+(?:AS\s+)?(` +
		identifier + `))?\s*$`)
	unquoter = strings.NewReplacer("`", "", `"`, "")
)

// qualify gives every spelling of a table's name the same form.
func (p *plugin) qualify(name string) string {
	if !strings.Contains(name, ".") {
		name = p.schema + "." + name
	}
	return strings.ToLower(unquoter.Replace(name))
}

func (p *plugin) modelOf(table string) *model {
	table = p.qualify(table)
	return p.find(func(m *model) bool { return m.qualified == table })
}

// targetOf goes by the table, so that it also finds writes with another model or
// none. With an error, it returns the model that the statement may touch.
func (p *plugin) targetOf(stmt *gorm.Statement, op Op) (target, error) {
	table := tableSQL(stmt, op)
	if parts := oneTable.FindStringSubmatch(table); parts != nil {
		if m := p.modelOf(parts[1]); m != nil {
			return target{m, table, cmp.Or(parts[3], parts[2])}, checkForm(stmt, op)
		}
	}
	for _, name := range anyName.FindAllString(table, -1) {
		if m := p.modelOf(name); m != nil {
			return target{model: m}, errJoin
		}
	}
	m := p.find(func(m *model) bool { return stmt.Schema != nil && stmt.Schema.ModelType == m.ModelType })
	if m != nil {
		return target{model: m}, refuse(
			"it goes to %s, but the captured table is %q; give that table a model type of its own", table, m.Table)
	}
	return target{}, nil
}

var errJoin = refuse("it names more than one table; move the others into a subquery")

func tableSQL(stmt *gorm.Statement, op Op) string {
	var from clause.From
	table := cmp.Or(clauseOf[clause.Insert](stmt.Clauses).Table, clauseOf[clause.Update](stmt.Clauses).Table)
	if op == Delete {
		from = clauseOf[clause.From](stmt.Clauses)
	} else if table.Name != "" {
		from.Tables = []clause.Table{table}
	}
	if len(from.Tables) == 0 && stmt.Table == "" && stmt.TableExpr == nil {
		return ""
	}
	sql, _ := render(stmt, from)
	return sql
}

// checkForm refuses statements whose rows cannot be told from their clauses.
func checkForm(stmt *gorm.Statement, op Op) error {
	_, hasFrom := stmt.Clauses["FROM"]
	modifier := clauseOf[clause.Insert](stmt.Clauses).Modifier +
		clauseOf[clause.Update](stmt.Clauses).Modifier + clauseOf[clause.Delete](stmt.Clauses).Modifier
	switch {
	case stmt.SQL.Len() > 0:
		return refuse("its SQL was written by hand; build it with GORM's methods")
	case op == Update && hasFrom && slices.Contains(stmt.BuildClauses, "FROM"):
		return errJoin
	case modifier != "":
		return refuse("it has the modifier %s; to skip or replace existing rows, use clause.OnConflict", modifier)
	}
	return nil
}

// clauseOf returns a statement's clause of type T, or the zero T.
func clauseOf[T clause.Interface](clauses map[string]clause.Clause) (found T) {
	found, _ = clauses[found.Name()].Expression.(T)
	return found
}
