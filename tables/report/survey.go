// Package report counts and finds messages, and keeps what charts and alerts need.
//
// It is internal to acktable, and nothing here is kept compatible between releases.
package report

import (
	"context"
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
	Streams       []tables.Head   // due or not
	Redeployed    []tables.Stream // retired bindings with whose handlers a process has started since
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
		st := x.SQL("SELECT {table_name}, {queue} FROM ack_binding WHERE retired = ? ORDER BY 2, 1", tables.Redeployed)
		survey.Redeployed, err = sqldb.Collect(st, func(s *tables.Stream) []any {
			return []any{&s.TableName, &s.Queue}
		})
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
		survey.Nodes, err = tables.ReadNodes(x)
		return err
	})
	db.AnalyzeIfSlow(ctx, took)
	return survey, err
}
