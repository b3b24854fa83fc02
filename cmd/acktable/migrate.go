package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/acktable/acktable/engine"
)

func (a *app) migrateCommand() *cobra.Command {
	var (
		printFor string
		after    int
	)
	migrate := a.with(creates, func(ctx context.Context, t target, _ []string) error {
		if err := t.Migrate(ctx); err != nil {
			return err
		}
		return a.report(record{yesNo("up_to_date", true)}, "The schema is up to date.")
	})
	cmd := &cobra.Command{
		Use:     "migrate",
		Short:   "Create the tables or bring them up to date, or print the SQL",
		Example: "  acktable migrate --db mysql://app:secret@db/shop\n  acktable migrate --print mysql > acktable.sql",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if printFor != "" {
				return a.printDDL(printFor, after)
			}
			if cmd.Flags().Changed("after") {
				return exitUsage.errorf("--after goes only with --print")
			}
			return migrate(cmd, args)
		},
	}
	cmd.Flags().StringVar(&printFor, "print", "",
		"print the SQL for a `database` instead: mysql, mariadb, postgres or sqlite")
	cmd.Flags().IntVar(&after, "after", 0, "with --print, leave out the schema versions up to this `version`")
	return cmd
}

func (a *app) printDDL(database string, after int) error {
	s, err := a.settings()
	if err != nil {
		return err
	}
	scripts, err := engine.DDL(strings.ToLower(database), s.engine.Prefix, after)
	if err != nil {
		return err
	}
	sql := strings.Join(scripts, "\n")
	return a.print(record{text("sql", sql)}, sql)
}
