package main

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/acktable/acktable/engine"
)

// filter is the flags that select messages.
type filter struct{ engine.Filter }

func (f *filter) addNameFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&f.Queue, "queue", "q", "", "only in this queue")
	flags.StringVarP(&f.TableName, "table-name", "t", "", "only with this routing `key`")
	flags.StringVarP(&f.Key, "key", "k", "", "only with this business key")
	flags.StringVarP(&f.Group, "group", "g", "", "only of this tenant or other group")
	flags.StringVar(&f.UID, "uid", "", "only with this uid")
	flags.StringVar(&f.Error, "error", "", "only with exactly this last error, or a pattern from the errors command")
}

func (f *filter) addFlags(flags *pflag.FlagSet) {
	f.addNameFlags(flags)
	flags.Var((*timeFlag)(&f.Since), "since",
		"only from this time on, such as 2h, 7d or 2030-01-02 15:04 (of the publish while waiting, else of the finish)")
	flags.Var((*timeFlag)(&f.Until), "until", "only before this time")
}

func (f *filter) search(state engine.State) engine.Search {
	return engine.Search{Queue: f.Queue, TableName: f.TableName, UID: f.UID, Key: f.Key, Error: f.Error, Since: f.Since,
		Until: f.Until, Group: f.Group, State: state}
}

// conditions says in words what is set.
func (f *filter) conditions() (all []string) {
	for _, c := range [][2]string{{"queue", f.Queue}, {"routing key", f.TableName}, {"key", f.Key}, {"uid", f.UID},
		{"group", f.Group}, {"error", f.Error}} {
		if c[1] != "" {
			all = append(all, fmt.Sprintf("%s %q", c[0], c[1]))
		}
	}
	if f.IDs != nil {
		all = append(all, fmt.Sprint("ids ", f.IDs))
	}
	if !f.Since.IsZero() {
		all = append(all, "since "+f.Since.Format(timeLayout))
	}
	if !f.Until.IsZero() {
		all = append(all, "until "+f.Until.Format(timeLayout))
	}
	return all
}
