package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/acktable/acktable/internal/days"
)

// readAsInYAML has every flag of a command, and of those below it, read durations and numbers as the
// config does. On its own, pflag refuses 1d and takes 010 for 8.
func readAsInYAML(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		switch f.Value.Type() {
		case "duration":
			f.Value = durationFlag{f.Value}
		case "int", "int64":
			f.Value = decimalFlag{f.Value}
		}
	})
	for _, below := range cmd.Commands() {
		readAsInYAML(below)
	}
}

type durationFlag struct{ pflag.Value }

func (f durationFlag) Set(text string) error {
	d, err := days.Parse(text)
	if err != nil {
		return fmt.Errorf("it %w", err)
	}
	return f.Value.Set(d.String())
}

type decimalFlag struct{ pflag.Value }

func (f decimalFlag) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return errors.New("write a whole number")
	}
	return f.Value.Set(strconv.FormatInt(n, 10))
}

// timeFlag is a time, or how long ago it was. One with no zone is local.
type timeFlag time.Time

func (*timeFlag) Type() string { return "time" }

func (t *timeFlag) String() string {
	if time.Time(*t).IsZero() {
		return ""
	}
	return time.Time(*t).Format(timeLayout)
}

func (t *timeFlag) Set(text string) error {
	ago, err := days.Parse(text)
	if err == nil && ago > 0 {
		*t = timeFlag(time.Now().Add(-ago))
		return nil
	}
	if err != nil && !errors.Is(err, days.ErrSyntax) {
		return fmt.Errorf("it %w", err)
	}
	if at, ok := parseTime(text, time.DateTime, "2006-01-02 15:04", time.DateOnly); ok {
		*t = timeFlag(at)
		return nil
	}
	return errors.New("write how long ago, such as 90m or 7d, " +
		"or a time such as 2030-01-02 15:04 or 2030-01-02T15:04:05+08:00")
}

// parseTime reads a time with its offset, as RFC 3339, SQL or strftime write it, or else a
// local time in one of the given layouts.
func parseTime(text string, localLayouts ...string) (time.Time, bool) {
	text = strings.Replace(text, "T", " ", 1)
	withOffset := []string{timeLayout, time.DateTime + "Z0700", time.DateTime + "Z07"}
	for _, layout := range append(withOffset, localLayouts...) {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil && !at.IsZero() {
			return at, true
		}
	}
	return time.Time{}, false
}

// limitFlag is a count of at least one, since the engine takes zero for no limit.
type limitFlag int

func (*limitFlag) Type() string     { return "int" }
func (l *limitFlag) String() string { return strconv.Itoa(int(*l)) }

func (l *limitFlag) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return errors.New("write a whole number of at least 1")
	}
	*l = limitFlag(n)
	return nil
}
