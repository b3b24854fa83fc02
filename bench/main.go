// Command bench runs acktable and its peers side by side on durable throwaway
// servers, and prints the medians and their ratios.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"slices"
	"syscall"

	"github.com/acktable/acktable/internal/servers"
)

var (
	rounds = flag.Int("rounds", 3, "runs of each measurement")
	only   = flag.String("only", "",
		"run only the `workload/system/database` names that match this regular expression")
	chart   = flag.String("chart", "", "draw the drain into this SVG `file`")
	profile = flag.String("cpuprofile", "", "write the last run's CPU profile to this `file`")

	child    = flag.String("child", "", "internal: the measurement to run")
	target   = flag.String("db", "", "internal: its database")
	scratch  = flag.String("scratch", "", "internal: a folder for files, with the command line in it")
	consumer = flag.Bool("consumer", false, "internal: only consume")

	current measurement // of a child
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	run := compare
	if *child != "" {
		run = runChild
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// compare takes the rounds in turn, so that a change in the machine's speed hits all alike.
func compare(ctx context.Context) (err error) {
	pattern, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(measurements(), func(m measurement) bool { return pattern.MatchString(m.String()) }) {
		return fmt.Errorf("no measurement matches %q", *only)
	}
	if *scratch, err = os.MkdirTemp("", "acktable-bench"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(*scratch) }()
	if out, err := exec.CommandContext(ctx, "go", "build", "-C", "..", "-o", commandLine(), "./cmd/acktable").
		CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	dbs := databases{servers: map[string]*servers.Server{}, kept: map[string]string{}}
	defer dbs.stop()

	all, failed := results{}, []error{}
	for round := 1; round <= *rounds; round++ {
		for _, m := range measurements() {
			if !pattern.MatchString(m.String()) || m.shape.once && round < *rounds {
				continue
			}
			r, err := spawn(ctx, m, &dbs)
			if err != nil {
				failed = append(failed, fmt.Errorf("%s: %w", m, err))
				if ctx.Err() != nil {
					return errors.Join(failed...)
				}
				continue
			}
			log.Printf("round %d  %-40s %10s %4.0f MB  %s", round, m, m.unit(r.Value), r.PeakMB, r.Note)
			all[m.String()] = append(all[m.String()], r)
		}
	}
	if *chart != "" {
		err = all.chart(*chart)
	}
	return errors.Join(append(failed, err, all.report(os.Stdout))...)
}

func commandLine() string { return filepath.Join(*scratch, "acktable") }

// self is this program, with more arguments.
func self(ctx context.Context, more ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, os.Args[0], slices.Concat(os.Args[1:], more)...)
	cmd.Stderr = os.Stderr
	return cmd
}

// spawn runs one measurement in a process of its own.
func spawn(ctx context.Context, m measurement, dbs *databases) (r result, err error) {
	url, done, err := dbs.open(ctx, m)
	if err != nil {
		return r, err
	}
	cmd := self(ctx, "-child", m.String(), "-db", url, "-scratch", *scratch)
	out, err := cmd.Output()
	if err := errors.Join(err, done()); err != nil {
		return r, err
	}
	err = json.Unmarshal(out, &r)
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		r.PeakMB = float64(usage.Maxrss) / 1024 // Linux counts KiB
	}
	return r, err
}

func runChild(ctx context.Context) error {
	all := measurements()
	at := slices.IndexFunc(all, func(m measurement) bool { return m.String() == *child })
	if at < 0 {
		return fmt.Errorf("no measurement is named %q", *child)
	}
	if current = all[at]; *consumer {
		return runConsumer(ctx)
	}
	if *profile != "" {
		file, err := os.Create(*profile)
		if err != nil {
			return err
		}
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	r, err := current.run(ctx, *target, current.shape)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}
