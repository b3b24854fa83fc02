package engine

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/acktable/acktable/internal/days"
	"github.com/acktable/acktable/internal/fault"
	"github.com/acktable/acktable/internal/strictyaml"
)

// ParseConfig reads a Config from YAML, whose fields are Config's in snake_case.
// An unknown field is an error that gives its line, and ${NAME} is an environment variable. The
// section serve is skipped, so that a program and the command line can share a file.
func ParseConfig(text []byte) (Config, error) {
	file, err := strictyaml.Decode[configFile](text, os.Getenv)
	if err != nil {
		return Config{}, failure("config", fault.Invalid.Mark(err))
	}
	cfg := Config(file.plainConfig)
	cfg.Retention = time.Duration(file.Retention)
	for name, q := range file.Queues {
		if cfg.Queues == nil {
			cfg.Queues = map[string]Queue{}
		}
		q.Queue.Retention = time.Duration(q.Retention)
		q.Queue.IdempotencyRetention = time.Duration(q.IdempotencyRetention)
		q.Queue.Concurrency, q.Queue.Rate = int(q.Concurrency), Rate(q.Rate)
		q.Queue.DeadLetterTo = string(q.DeadLetterTo)
		q.Queue.PerGroup = Limits{int(q.PerGroup.Concurrency), Rate(q.PerGroup.Rate)}
		q.Queue.Breaker = Breaker{int(q.Breaker.Failures), q.Breaker.PerGroup}
		cfg.Queues[name] = q.Queue
	}
	return cfg, failure("config", cfg.validate())
}

// UnmarshalYAML lets a Config be a section of the host's own YAML, read as strictly as by
// [ParseConfig]. It replaces every setting that YAML can give.
func (c *Config) UnmarshalYAML(unmarshal func(any) error) error { // the one form that every YAML library calls
	var section map[string]*strictyaml.Raw
	if err := unmarshal(&section); err != nil {
		return err
	}
	text, err := yaml.Marshal(section)
	if err != nil {
		return err
	}
	parsed, err := ParseConfig(text)
	if err != nil {
		return fault.Invalid.Errorf("%s", lineNumber.ReplaceAllString(err.Error(), "")) // which is not the file's
	}
	parsed.Middleware, parsed.OnPublish, parsed.Logger, parsed.OnAlert = c.Middleware, c.OnPublish, c.Logger, c.OnAlert
	*c = parsed
	return nil
}

var lineNumber = regexp.MustCompile(`\bline \d+: `)

// configFile is a Config whose retentions may also be "off".
type configFile struct {
	plainConfig `yaml:",inline"`
	Retention   retention            `yaml:"retention"`
	Queues      map[string]queueFile `yaml:"queues"`
	Serve       yaml.Node            `yaml:"serve"`
}

// plainConfig has no UnmarshalYAML.
type plainConfig Config

type queueFile struct {
	Queue                `yaml:",inline"`
	Retention            retention    `yaml:"retention"`
	Concurrency          concurrency  `yaml:"concurrency"`
	Rate                 rate         `yaml:"rate"`
	PerGroup             limitsFile   `yaml:"per_group"`
	IdempotencyRetention retention    `yaml:"idempotency_retention"`
	DeadLetterTo         deadLetterTo `yaml:"dead_letter_to"`
	Breaker              breakerFile  `yaml:"breaker"`
}

type breakerFile struct {
	Failures failures `yaml:"failures" alone:"yes"`
	PerGroup bool     `yaml:"per_group"`
}

type limitsFile struct {
	Concurrency concurrency `yaml:"concurrency"`
	Rate        rate        `yaml:"rate"`
}

type retention time.Duration

func (r *retention) UnmarshalYAML(node *yaml.Node) error {
	d, err := days.Parse(node.Value)
	switch {
	case strings.EqualFold(node.Value, "off"):
		d = Forever
	case err != nil && !errors.Is(err, days.ErrSyntax):
		return fmt.Errorf("line %d: %q %w", node.Line, node.Value, err)
	case d <= 0: // 0 could mean "keep nothing" or "keep all"
		return fmt.Errorf("line %d: retention is %q; write a time such as 30d or 12h, or off", node.Line, node.Value)
	}
	*r = retention(d)
	return nil
}

// removes reports whether a limit is written as none.
func removes(node *yaml.Node) bool {
	return slices.Contains([]string{"none", "off", "unlimited", "0"}, strings.ToLower(node.Value))
}

type deadLetterTo string

func (to *deadLetterTo) UnmarshalYAML(node *yaml.Node) error {
	if *to = deadLetterTo(node.Value); removes(node) {
		*to = Nowhere
	} else if node.Value == "" || slices.Contains([]string{"true", "false"}, strings.ToLower(node.Value)) {
		return fmt.Errorf("line %d: dead_letter_to is %q; write one routing key, or none", node.Line, node.Value)
	}
	return nil
}

type concurrency int

func (c *concurrency) UnmarshalYAML(node *yaml.Node) error {
	return readLimit(node, "concurrency", (*int)(c))
}

type failures int

func (f *failures) UnmarshalYAML(node *yaml.Node) error { return readLimit(node, "breaker", (*int)(f)) }

func readLimit(node *yaml.Node, name string, n *int) (err error) {
	if *n, err = strconv.Atoi(strings.ReplaceAll(node.Value, "_", "")); removes(node) {
		*n = Unlimited
	} else if err != nil || *n < 1 {
		return fmt.Errorf("line %d: %s is %q; write a whole number, or none", node.Line, name, node.Value)
	}
	return nil
}

type rate Rate

func (r *rate) UnmarshalYAML(node *yaml.Node) (err error) {
	if removes(node) {
		r.Count = Unlimited
		return nil
	}
	if r.Count, r.Per, err = days.ParseRate(node.Value); err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return nil
}
