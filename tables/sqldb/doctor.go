package sqldb

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// Finding is the result of one check. It has passed if it has no Fix.
type Finding struct {
	Check, Text, Fix string
	Fatal            bool // the engine cannot work, as opposed to working at a risk
}

// failed splits an error of the form "cause; fix".
func failed(check string, err error) Finding {
	text, fix, ok := strings.Cut(err.Error(), "; ")
	if !ok {
		fix = "check the database's log, and try again"
	}
	return Finding{check, text, fix, true}
}

// Examine checks the server, its settings, the grants and the schema, and reports whether the tables can be read.
func (db *DB) Examine(ctx context.Context, maxBody int) (findings []Finding, readable bool, err error) {
	s, err := db.identify(ctx)
	if err != nil {
		return nil, false, err
	}
	folder, unsupported := s.folder()
	if unsupported != nil {
		return []Finding{failed("server", unsupported)}, false, ctx.Err()
	}
	risks, err := db.Risks(ctx, true)
	if err != nil {
		return nil, false, err
	}
	settings, err := db.examineSettings(ctx, maxBody)
	if err != nil {
		return nil, false, err
	}
	a, err := db.access(ctx, folder)
	if err != nil {
		return nil, false, err
	}
	findings = slices.Concat([]Finding{{Check: "server", Text: "it is " + s.String()}}, settings, risks)
	if len(a.denied) > 0 {
		fix := "GRANT SELECT, INSERT, UPDATE, DELETE on the tables " + db.prefix +
			"* to the account that runs the engine"
		findings = append(findings, Finding{"grants", "this account lacks " + a.lacks(), fix, true})
	} else if a.found > 0 {
		findings = append(findings, Finding{Check: "grants", Text: "this account may read and write the tables"})
	}
	if len(a.denied["SELECT"]) > 0 {
		return findings, false, nil
	}
	schema := db.examineSchema(ctx, folder, a)
	return append(findings, schema), schema.Fix == "", nil
}

// setting is a server setting with the values that are safe.
type setting struct {
	name, query string
	safe        []string
	risk, fix   string
	fatal       bool
}

const (
	losesCommits  = "a power cut can lose committed messages, and run finished ones again"
	refusesWrites = "nothing can be published or consumed"
	usePrimary    = "connect to the primary, or make it writable"
)

func (db *DB) examineSettings(ctx context.Context, maxBody int) (findings []Finding, err error) {
	for _, s := range db.dialect.advice {
		var value string
		if err := db.Read(ctx, func(x Session) error { return x.SQL(s.query).Scan(&value) }); err != nil {
			return nil, fmt.Errorf("reading %s: %w", s.name, err)
		}
		f := Finding{Check: s.name, Text: "it is " + value}
		if !slices.Contains(s.safe, value) {
			f.Text, f.Fix, f.Fatal = f.Text+", so "+s.risk, s.fix, s.fatal
		}
		findings = append(findings, f)
	}
	f := Finding{Check: "settings", Text: "the engine can run with them"}
	if err := db.Read(ctx, func(x Session) error { return x.checkSettings(maxBody) }); err != nil {
		f = failed(f.Check, err)
	}
	return append(findings, f), ctx.Err()
}

func (db *DB) examineSchema(ctx context.Context, folder string, a access) Finding {
	f := Finding{Check: "schema", Fatal: true}
	switch applied, err := schemaVersion(ctx, db.Read); {
	case err != nil:
		return failed(f.Check, err)
	case applied < version:
		f.Text = fmt.Sprintf("the tables %s* are at version %d of %d", db.prefix, applied, version)
		f.Fix = "run `acktable migrate`, or correct the prefix"
		if applied > 0 {
			f.Fix = fmt.Sprintf("run `acktable migrate`, or the SQL of `acktable migrate --print %s --after %d`",
				folder, applied)
		}
	case len(a.missing) > 0:
		f.Text = "these tables are missing: " + strings.Join(a.missing, ", ")
		f.Fix = "restore them, or create them as `acktable migrate --print` shows"
	default:
		f.Text, f.Fatal = fmt.Sprintf("it is at version %d", applied), false
	}
	return f
}
