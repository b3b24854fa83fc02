package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/acktable/acktable/engine"
	"github.com/acktable/acktable/internal/days"
)

// fields is what can be said about a message, by flags or in a line of a file.
type fields struct {
	UID      string            `json:"uid"`
	Key      string            `json:"key"`
	Group    string            `json:"group"`
	Remark   string            `json:"remark"`
	Headers  map[string]string `json:"headers"`
	Lane     string            `json:"lane"`
	Priority *int              `json:"priority"`
	Delay    string            `json:"delay"`
	DueAt    string            `json:"due_at"`
	Expiry   string            `json:"expiry"`
	Debounce string            `json:"debounce"`
	Quiet    string            `json:"quiet"`
	Longest  string            `json:"longest"`
}

// options returns an option for each field that is set.
func (f fields) options() (opts []engine.Option, err error) {
	if f.Delay != "" && f.DueAt != "" {
		return nil, errors.New("give a delay or a due time, not both")
	}
	debounce := []string{f.Debounce, f.Quiet, f.Longest}
	if slices.Contains(debounce, "") && slices.Max(debounce) != "" {
		return nil, errors.New("debounce, quiet and longest go together; give all three")
	}
	add := func(set bool, opt engine.Option) {
		if set {
			opts = append(opts, opt)
		}
	}
	duration := func(name, text string) time.Duration {
		d, bad := days.Parse(text)
		if text != "" && bad != nil {
			err = fmt.Errorf("the %s is %.40q, which %w", name, text, bad)
		}
		return d
	}
	dueAt, ok := parseTime(f.DueAt)
	if f.DueAt != "" && !ok {
		err = fmt.Errorf("the due time is %.40q; write it with its zone, as in 2030-01-02T15:04:05+08:00", f.DueAt)
	}
	add(f.UID != "", engine.WithUID(f.UID))
	add(f.Key != "", engine.WithKey(f.Key))
	add(f.Group != "", engine.WithGroup(f.Group))
	add(f.Remark != "", engine.WithRemark(f.Remark))
	add(len(f.Headers) > 0, engine.WithHeaders(f.Headers))
	add(f.Lane != "", engine.WithLane(f.Lane))
	add(f.Delay != "", engine.WithDelay(duration("delay", f.Delay)))
	add(f.DueAt != "", engine.WithDueAt(dueAt))
	add(f.Expiry != "", engine.WithExpiry(duration("expiry", f.Expiry)))
	add(f.Debounce != "",
		engine.WithDebounce(f.Debounce, duration("quiet time", f.Quiet), duration("longest wait", f.Longest)))
	if f.Priority != nil {
		opts = append(opts, engine.WithPriority(*f.Priority))
	}
	return opts, err
}

func (a *app) publishCommand() *cobra.Command {
	var (
		f       = fields{Headers: map[string]string{}, Priority: new(int)}
		headers []string
		file    string
		in      layout
		opts    []engine.Option
	)
	cmd := &cobra.Command{
		Use:   "publish [ROUTING_KEY [BODY]]",
		Short: "Publish one message, or JSON Lines from a file or standard input",
		Long: `Publish one message and print its uid, or publish JSON Lines in one transaction.

With a ROUTING_KEY, each line is a body. Without one, each line is an object with
"table_name" and "msg" (a JSON value, or a string for any other text), and optionally
"uid", "key", "group", "remark", "headers", "lane", "priority", "delay", "due_at", "expiry",
"debounce", "quiet" and "longest".
Input that could be meant in two ways is refused, until --lines or --array says which.`,
		Example: `  acktable publish orderPaid '{"OrderNo":"A1","Cents":995}' --key A1
  acktable publish orderPaid --file orders.jsonl
  echo '{"table_name":"orderPaid","msg":{"OrderNo":"A1"},"delay":"30m"}' | acktable publish`,
		ValidArgsFunction: firstArgument(a.completeNames("routing key")),
		Args: cobra.MatchAll(cobra.MaximumNArgs(2), func(_ *cobra.Command, args []string) (err error) {
			if len(args) == 2 && (file != "" || in != layout{}) {
				return errors.New("give a BODY or a file, not both")
			}
			if len(args) == 1 && args[0] == "" {
				return errors.New("the routing key is empty")
			}
			if len(args) == 1 {
				in.tableName = args[0]
			}
			for _, header := range headers {
				name, value, ok := strings.Cut(header, "=")
				if !ok {
					return errors.New("a header has no =; write NAME=VALUE")
				}
				f.Headers[name] = value
			}
			if in.holds == bodies && in.tableName == "" {
				return errors.New("bodies need a ROUTING_KEY")
			}
			opts, err = f.options()
			return err
		}),
		RunE: a.with(writes, func(ctx context.Context, t target, args []string) error {
			if err := t.checkLanesExist(ctx); err != nil {
				return err
			}
			if len(args) < 2 {
				return a.publishLines(ctx, t, file, in, opts)
			}
			uid, err := t.Publish(ctx, engine.Raw(args[0], args[1]), opts...)
			if err != nil {
				return err
			}
			return a.report(record{number("published", 1), text("uid", uid)}, "%s", uid)
		}),
	}
	flags := cmd.Flags()
	flags.StringVarP(&file, "file", "f", "", "JSON Lines `file` (default standard input)")
	flags.Var(&in.holds, "lines", "`what` each line is: bodies, or whole messages")
	flags.BoolVar(&in.array, "array", false, "the input is one JSON array, whose elements stand for lines")
	flags.StringVar(&f.UID, "uid", "", "uid instead of a generated one")
	flags.StringVar(&f.Key, "key", "", "business key, such as the order number")
	flags.StringVar(&f.Group, "group", "", "tenant, or other group that shares a queue fairly")
	flags.StringVar(&f.Remark, "remark", "", "a note that stays with the message")
	flags.StringArrayVar(&headers, "header", nil, "a header as `NAME=VALUE`; may be repeated")
	flags.StringVar(&f.Lane, "lane", "", "name of a lane (default the routing key's)")
	flags.IntVar(f.Priority, "priority", 0, "from -9 to 9; higher runs first")
	flags.StringVar(&f.Delay, "delay", "", "run after this `duration`, such as 30m")
	flags.StringVar(&f.DueAt, "due-at", "", "run at this RFC 3339 `time`")
	flags.StringVar(&f.Expiry, "expiry", "", "do not run later than this `duration` after the publish")
	flags.StringVar(&f.Debounce, "debounce", "", "make one run of a burst of messages with this `key`")
	flags.StringVar(&f.Quiet, "quiet", "", "run once that key has had no publish for this `duration`")
	flags.StringVar(&f.Longest, "longest", "", "or else after this `duration`")
	return cmd
}
