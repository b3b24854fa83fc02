// Command acktable inspects, repairs and serves an acktable database.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	_ "time/tzdata" // schedules name zones, and a container may have no zone files

	"github.com/go-sql-driver/mysql"
	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func main() {
	_ = mysql.SetLogger(&mysql.NopLogger{}) // it repeats the errors that it returns
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal kills
	a := &app{in: os.Stdin, out: os.Stdout, errOut: os.Stderr, getenv: os.Getenv,
		watched: isatty.IsTerminal(os.Stderr.Fd())}
	a.attended = a.watched && isatty.IsTerminal(os.Stdin.Fd())
	os.Exit(int(a.run(ctx, os.Args[1:])))
}

// app is one run of the program: its surroundings, and the flags of every command.
type app struct {
	in          io.Reader
	out, errOut io.Writer
	getenv      func(string) string
	watched     bool // errOut is a terminal
	attended    bool // and so is in

	db, config, prefix, environment string
	json, yes                       bool

	parsed bool // the command line was well formed
}

type exitCode int

const (
	exitOK exitCode = iota
	exitFailed
	exitUsage
	exitUnconfirmed
	exitNoMatch
	exitUnhealthy
	exitTooLate
	exitInterrupted exitCode = 130
)

const exitCodes = `Exit codes:
  0    success
  1    an error
  2    a mistake in the command line
  3    not confirmed, so nothing was changed
  4    nothing matched a trace or a change
  5    doctor found a problem
  6    it came too late for a message or a run
  130  interrupted`

// exitError is an error with a code other than exitFailed.
type exitError struct {
	error
	code exitCode
}

func (code exitCode) errorf(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), code}
}

func (a *app) run(ctx context.Context, args []string) exitCode {
	root := a.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	code, text := exitFailed, strings.TrimSpace(strings.TrimPrefix(err.Error(), "acktable: "))
	if exit, ok := errors.AsType[exitError](err); ok {
		code = exit.code
	} else if ctx.Err() != nil {
		code, text = exitInterrupted, "interrupted: "+text
	} else if !a.parsed {
		code, text = exitUsage, text+"\nSee `"+cmd.CommandPath()+" --help`."
	}
	a.note("acktable: %s", text)
	return code
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:               "acktable",
		Version:           version(),
		Long:              "Message queues in your SQL database.\n\n" + exitCodes,
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: a.checkFlags,
	}
	root.SetOut(a.out)
	root.SetErr(logWriter{a.errOut})
	flags := root.PersistentFlags()
	flags.StringVar(&a.db, "db", "",
		"a mysql:// or postgres:// URL, a driver's DSN or a SQLite path (default $ACKTABLE_DB)")
	flags.StringVar(&a.config, "config", "", "YAML `file` with the settings (default $ACKTABLE_CONFIG)")
	flags.StringVar(&a.prefix, "prefix", "", `table prefix (default the config's, or "ack_")`)
	flags.StringVar(&a.environment, "environment", "",
		"the `name` that the database is pinned to (default $ACKTABLE_ENVIRONMENT, or the config's)")
	flags.BoolVar(&a.json, "json", false, "print JSON, for scripts")
	flags.BoolVarP(&a.yes, "yes", "y", false, "do not ask for confirmation")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Look at the system:",
		append(a.statsCommands(), a.activityCommand(), a.blockedCommand(), a.doctorCommand())...)
	group("Look at messages:", a.traceCommand(), a.searchCommand(), a.tailCommand(), a.deadCommand(), a.errorsCommand())
	group("Change messages:", append(a.changeCommands(), a.publishCommand(), a.eraseCommand())...)
	group("Workflows:", a.workflowCommands()...)
	group("Change queues:", a.pauseCommand(), a.resumeCommand(), a.renameCommand(), a.retireCommand(),
		a.unretireCommand(), a.backfillCommand(), a.assignCommand(), a.groupCommand(),
		a.scheduleCommand(), a.forgetCommand())
	group("Set up and run:", a.migrateCommand(), a.environmentCommand(), a.serveCommand(), a.demoCommand())
	a.addCompletions(root)
	readAsInYAML(root)
	return root
}

// checkFlags refuses an empty value. It is mostly a shell variable that was not set, and would
// widen a filter or choose another database.
func (a *app) checkFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if f.Value.String() == "" {
			err = fmt.Errorf("--%s is empty; give it a value, or leave it out", f.Name)
		}
	})
	a.parsed = err == nil
	return err
}

// version is the module's, or names the commit that it was built from.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "unknown"
}
