// Package report counts and finds messages, and keeps what charts and alerts need.
//
// It is internal to acktable, and nothing here is kept compatible between releases.
package report

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/acktable/acktable/tables"
	"github.com/acktable/acktable/tables/sqldb"
)

// Survey is the catalogue, the nodes and the streams. It costs a few index seeks,
// however many messages there are.
type Survey struct {
	tables.Catalogue
	PausedPollers []int
	Lanes         tables.Lanes
	LaneOf        tables.LaneOf
	Nodes         []tables.Node
	Streams       []tables.Head      // due or not
	Redeployed    tables.Bindings    // retired bindings with whose handlers a process has started since
	Caught        []string           // some of the routing keys that only catch-alls consume
	Outages       map[string]Outages // by queue
	Strays        []Stray
	PausedGroups  map[string]int // by queue
	ReadOnly      bool           // the server, though on MySQL an administrator may still write

	unpaused map[queueStream]sqldb.Time
}

// QueuesOf lists the queues that a stream's rows are for.
func (s Survey) QueuesOf(stream tables.Stream) []string {
	if stream.Queue != "" {
		return []string{s.Queues.Current(stream.Queue)}
	}
	return s.Bindings.Match(stream.TableName)
}

// TakeSurvey takes one.
func TakeSurvey(ctx context.Context, db *sqldb.DB) (survey Survey, err error) {
	var took time.Duration
	err = db.Read(ctx, func(x sqldb.Session) (err error) {
		start := time.Now()
		if survey.Streams, err = tables.AllHeads(x, nil); err != nil {
			return err
		}
		took = time.Since(start)
		if survey.Catalogue, err = tables.ReadCatalogue(x, nil); err != nil {
			return err
		}
		if survey.PausedPollers, err = tables.PausedPollers(x); err != nil {
			return err
		}
		if survey.Lanes, survey.LaneOf, err = tables.ReadLanes(x); err != nil {
			return err
		}
		survey.Redeployed, err = tables.ReadBindingRows(x, fmt.Sprint("retired = ", tables.Redeployed), nil)
		if err == nil {
			err = survey.readCaught(x)
		}
		if err != nil {
			return err
		}
		if err = x.SQL("SELECT {read only}").Scan(&survey.ReadOnly); err != nil {
			return err
		}
		if err = survey.readPausedGroups(x); err != nil {
			return err
		}
		if survey.Strays, err = readStrays(x); err != nil {
			return err
		}
		if survey.Outages, err = readOutages(x, survey.Queues); err != nil {
			return err
		}
		survey.Nodes, err = tables.ReadNodes(x)
		return err
	})
	db.AnalyzeIfSlow(ctx, took)
	return survey, err
}

// readCaught finds none if all bindings are catch-alls, since that is then what was meant.
func (s *Survey) readCaught(x sqldb.Session) (err error) {
	const most = 1000
	named := func(key string) bool { return tables.FixedWords(key) > 0 }
	if s.Bindings.HasPatterns() && slices.ContainsFunc(s.Bindings.AllKeys(), named) {
		s.Caught, err = x.SQL("SELECT {table_name} FROM ack_caught ORDER BY table_name LIMIT ?", most).Texts()
		s.Caught = slices.DeleteFunc(s.Caught, func(tableName string) bool { return !s.Bindings.OnlyCaught(tableName) })
	}
	return err
}
