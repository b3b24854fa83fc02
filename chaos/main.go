// Command chaos moves money through acktable with real processes and servers, injects
// faults, and checks that nothing was lost, doubled or reordered. See docs/chaos.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// options describe one run.
type options struct {
	database               string
	cluster, soak, upgrade bool
	messages, runs, faults int
	only                   []string // kinds of fault
	seed                   uint64
	duration               time.Duration // the least; a slow machine takes longer
	lease                  time.Duration
	programs               programs
}

func main() {
	log.SetFlags(log.Ltime)
	do := command
	if os.Getenv(childVariable) != "" {
		do = child
	}
	if err := do(); err != nil {
		log.Fatal(err)
	}
}

func command() error {
	o, mutate, err := parseFlags()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if mutate {
		return runMutants(ctx, o)
	}
	dir, err := os.MkdirTemp("", "acktable-chaos")
	if err != nil {
		return err
	}
	if o.upgrade {
		o.programs.old, err = buildFirstRelease(ctx, dir)
		if err != nil {
			return errors.Join(err, os.RemoveAll(dir))
		}
	}
	found, err := run(ctx, o, dir)
	if err == nil && len(found) > 0 {
		err = errors.New("the run has violations")
	}
	if err != nil {
		return fmt.Errorf("%w; the seed was %d, and the logs are in %s", err, o.seed, dir)
	}
	return os.RemoveAll(dir)
}

func parseFlags() (o options, mutate bool, err error) {
	flag.StringVar(&o.database, "db", "mysql", "mysql, mariadb, postgres or sqlite")
	flag.BoolVar(&o.cluster, "cluster", false, "use a three-member MySQL Group Replication cluster")
	flag.IntVar(&o.messages, "messages", 40_000, "how many to commit; half of the default with -upgrade")
	flag.IntVar(&o.runs, "runs", 1000, "how many workflow runs to start; a tenth of the default with -upgrade")
	flag.IntVar(&o.faults, "faults", 20, "how many to inject")
	only := flag.String("only", "", "inject only these `kinds`, such as kill,freeze")
	flag.Uint64Var(&o.seed, "seed", 0, "of the faults and the workload (default random)")
	flag.DurationVar(&o.duration, "for", 0, "spread the run over this long (default 1s a fault, or 28s for -upgrade)")
	flag.DurationVar(&o.lease, "lease", 2*time.Second, "the workers' lease; the length of faults follows it")
	soak := flag.Duration("soak", 0, "run this long with no kills, and require flat memory, goroutines and connections")
	flag.BoolVar(&mutate, "mutants", false, "break the engine in several ways, and require the checker to notice each")
	flag.BoolVar(&o.upgrade, "upgrade", false, "start on the first release, and roll this code out under traffic")
	flag.Parse()

	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	if o.upgrade {
		if o.faults = len(rollout); !given["messages"] {
			o.messages /= 2
		}
		if !given["runs"] {
			o.runs /= 10
		}
		o.duration = cmp.Or(o.duration, 28*time.Second)
	}
	if *only != "" {
		o.only = strings.Split(*only, ",")
	}
	if o.seed == 0 {
		o.seed = rand.Uint64N(1e9) + 1
	}
	if o.soak = *soak != 0; o.soak {
		o.duration = *soak
	} else if o.duration == 0 {
		o.duration = time.Duration(o.faults+1) * time.Second
	}
	switch {
	case flag.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q; see -h", flag.Arg(0))
	case !slices.Contains([]string{"mysql", "mariadb", "postgres", sqlite}, o.database):
		err = fmt.Errorf("-db is %q; use mysql, mariadb, postgres or sqlite", o.database)
	case o.cluster && o.database != "mysql":
		err = errors.New("-cluster needs -db mysql")
	case o.upgrade && (given["faults"] || o.only != nil || o.soak || mutate):
		err = errors.New("-upgrade has its own steps; leave out -faults, -only, -soak and -mutants")
	case o.messages < 1 || o.runs < 0 || o.faults < 0 || o.duration < 0:
		err = errors.New("-messages must be positive, and -runs, -faults, -for and -soak must not be negative")
	case o.lease < time.Second:
		err = errors.New("-lease must be at least 1s")
	case o.soak && o.duration < shortestSoak:
		err = fmt.Errorf("-soak must be at least %v", shortestSoak)
	default:
		o.programs.current, err = os.Executable()
	}
	return o, mutate, err
}

// pause sleeps, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// until waits for a condition, and reports whether it came before ctx ended.
func until(ctx context.Context, every time.Duration, done func() bool) bool {
	for !done() {
		if !pause(ctx, every) {
			return false
		}
	}
	return true
}
