package capture

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/schema"
)

// model is a captured model.
type model struct {
	*schema.Schema
	qualified  string // the table, as plugin.qualify names it
	routingKey string
	uniques    [][]*schema.Field // the primary key and those that the tags declare
	deletedAt  *schema.Field     // nil unless the model has soft deletes
}

func (p *plugin) add(db *gorm.DB, value any) error {
	stmt := &gorm.Statement{DB: db}
	if err := stmt.Parse(value); err != nil {
		return err
	}
	s := stmt.Schema
	if len(s.PrimaryFields) == 0 {
		return errors.New("it has no primary key; tag the fields that identify a row with primaryKey")
	}
	m := &model{
		Schema:     s,
		qualified:  p.qualify(stmt.Quote(s.Table)),
		routingKey: routingKey(s.ModelType),
		uniques:    [][]*schema.Field{s.PrimaryFields},
	}
	for _, other := range p.models {
		if other.qualified == m.qualified {
			return fmt.Errorf("its table %q is already captured as %s", s.Table, other.ModelType)
		}
		if other.routingKey == m.routingKey {
			return fmt.Errorf("%s has the routing key %q too; give one a method RoutingKey() string",
				other.ModelType, m.routingKey)
		}
	}
	for _, f := range s.Fields {
		if f.PrimaryKey && !f.Readable {
			return fmt.Errorf("its primary key %s is tagged as unreadable", f.Name)
		}
		if f.Unique {
			m.uniques = append(m.uniques, []*schema.Field{f})
		}
		if reflect.PointerTo(f.IndirectFieldType).Implements(reflect.TypeFor[schema.DeleteClausesInterface]()) {
			m.deletedAt = f
		}
	}
	for _, index := range s.ParseIndexes() {
		if index.Class == "UNIQUE" {
			m.uniques = append(m.uniques, mapped(index.Fields, func(o schema.IndexOption) *schema.Field {
				return o.Field
			}))
		}
	}
	p.models = append(p.models, m)
	return nil
}

func (p *plugin) find(match func(*model) bool) *model {
	if i := slices.IndexFunc(p.models, match); i >= 0 {
		return p.models[i]
	}
	return nil
}

func mapped[T, U any](items []T, fn func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = fn(item)
	}
	return out
}
