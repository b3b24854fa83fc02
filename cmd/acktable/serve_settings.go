package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/handlers"
	"github.com/acktable/acktable/internal/strictyaml"
	"github.com/acktable/acktable/webhook"
)

// serveSettings is the config file's serve section.
type serveSettings struct {
	Listen   expandable               `yaml:"listen"`
	Hosts    []expandable             `yaml:"hosts"`
	Username expandable               `yaml:"username"`
	Password expandable               `yaml:"password"`
	ReadOnly bool                     `yaml:"read_only"`
	Alerts   *alertSettings           `yaml:"alerts"`
	Queues   map[string]queueSettings `yaml:"queues"`
}

type endpointSettings struct {
	URL       expandable `yaml:"url"`
	Secret    expandable `yaml:"secret"`
	OldSecret expandable `yaml:"old_secret"`
}

type alertSettings struct {
	To      endpointSettings `yaml:",inline"`
	Service expandable       `yaml:"service"`
}

type queueSettings struct {
	TableNames []expandable     `yaml:"table_names"`
	To         endpointSettings `yaml:",inline"`
}

// expandable is a setting whose variables only serve needs, so other commands can read the file
// without its secrets.
type expandable = strictyaml.Template

// expander expands settings, and keeps the errors for the end.
type expander struct {
	getenv func(string) string
	err    error
}

func (x *expander) text(e expandable) string {
	text, err := e.Expand(x.getenv)
	if err != nil {
		x.err = errors.Join(x.err, fmt.Errorf("the config: %w", err))
	}
	return text
}

func (x *expander) list(all []expandable) (texts []string) {
	for _, e := range all {
		texts = append(texts, x.text(e))
	}
	return texts
}

func (x *expander) endpoint(e endpointSettings) webhook.Endpoint {
	return webhook.Endpoint{URL: x.text(e.URL), Secret: x.text(e.Secret), OldSecret: x.text(e.OldSecret)}
}

// site returns where and to whom to serve. listen replaces the file's address.
func (s serveSettings) site(getenv func(string) string, listen string) (site, error) {
	x := expander{getenv: getenv}
	if listen == "" {
		listen = cmp.Or(x.text(s.Listen), defaultAddress)
	}
	result := site{
		address: listen, hosts: x.list(s.Hosts), readOnly: s.ReadOnly,
		username: x.text(s.Username), password: x.text(s.Password),
	}
	if x.err != nil {
		return site{}, x.err
	}
	return result.checked()
}

// webhooks returns the queues' handlers, and the hook for alerts if there is one.
func (s serveSettings) webhooks(
	getenv func(string) string, log *slog.Logger,
) (all []handlers.Handler, onAlert func(engine.Alert), err error) {
	x := expander{getenv: getenv}
	for _, name := range slices.Sorted(maps.Keys(s.Queues)) {
		q := s.Queues[name]
		if len(q.TableNames) == 0 {
			return nil, nil, fmt.Errorf("serve: queue %q needs table_names, the routing keys that it receives", name)
		}
		to := x.endpoint(q.To)
		for _, tableName := range x.list(q.TableNames) {
			all = append(all, webhook.Handler(name, tableName, to))
		}
	}
	if s.Alerts != nil {
		to := x.endpoint(s.Alerts.To)
		to.Service = webhook.Service(x.text(s.Alerts.Service))
		onAlert, err = webhook.Alerts(to, log)
	}
	return all, onAlert, cmp.Or(x.err, err)
}
