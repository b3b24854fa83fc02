package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/acktable/acktable/internal/connect"
)

// confirm asks whether to do something, unless --yes has said so. It never reads from a pipe.
func (a *app) confirm(ctx context.Context, format string, args ...any) error {
	what := printable(fmt.Sprintf(format, args...))
	if a.yes {
		return nil
	}
	if !a.attended {
		return exitUnconfirmed.errorf("this would %s. There is no terminal to ask on, so nothing was changed; "+
			"add --yes", what)
	}
	place := printable(connect.Place(a.database()))
	_, _ = fmt.Fprintf(a.errOut, "Database: %s\nThis will %s.\nGo on? [y/N] ", place, what)
	answer, err := await(ctx, func() (string, error) { return bufio.NewReader(a.in).ReadString('\n') })
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return exitUnconfirmed.errorf("nothing was changed")
	}
	return nil
}
