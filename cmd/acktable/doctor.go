package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/acktable/acktable/engine"
)

func (a *app) doctorCommand() *cobra.Command {
	var strict bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the server, grants, schema and traffic, and say how to fix each problem",
		Long: "Check the server, grants, schema and traffic, and say how to fix each problem.\n\n" +
			"It changes no data. Connect as the application does, to check its grants.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings, err := a.examine(cmd.Context())
			if len(findings) == 0 {
				return err
			}
			var lines []record
			verdicts := map[engine.Verdict]int{}
			for _, f := range findings {
				verdicts[f.Verdict]++
				if lines = append(lines, findingRecord(f)); f.Fix != "" {
					fix := engine.Finding{Verdict: " ", Check: " ", Text: "fix: " + f.Fix}
					lines = append(lines, findingRecord(fix))
				}
			}
			if a.json {
				lines = records(findings, findingRecord)
			}
			failed, warnings := verdicts[engine.VerdictFailed], verdicts[engine.VerdictWarning]
			if failed > 0 || strict && warnings > 0 {
				err = cmp.Or(err, exitUnhealthy.errorf("failed checks: %d, warnings: %d", failed, warnings))
			}
			return cmp.Or(a.list("checks", lines), err)
		},
	}
	cmd.Flags().BoolVar(&strict, "strict", false, "exit with 5 on a warning too")
	return cmd
}

// examine makes a finding of a database that cannot be reached.
func (a *app) examine(ctx context.Context) ([]engine.Finding, error) {
	s, err := a.settings()
	if err != nil {
		return nil, err
	}
	t, err := a.open(ctx, examines, s.engine)
	if err == nil {
		defer t.close()
		return t.Doctor(ctx)
	}
	if t.db != nil || a.database() == "" || ctx.Err() != nil { // it is not the connection that failed
		return nil, err
	}
	return []engine.Finding{{Check: "connection", Verdict: engine.VerdictFailed,
		Text: strings.Join(strings.Fields(redact(err.Error())), " "),
		Fix:  "check that the server runs, and the address, account and database in --db or ACKTABLE_DB"}}, nil
}

func findingRecord(f engine.Finding) record {
	return record{text("verdict", string(f.Verdict)), text("check", f.Check), text("text", f.Text).headed("FINDING"),
		text("fix", f.Fix).jsonOnly()}
}
