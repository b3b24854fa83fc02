package strictyaml

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	variable = regexp.MustCompile(`\$\{[A-Za-z_]\w*\}`)
	// How shells, Kubernetes, Windows and templates write one. Within other text, such as a password, most are chance.
	anyVariable = regexp.MustCompile(`\$\{|^\$[A-Z_][A-Z0-9_]*$|\$\([A-Z_][A-Z0-9_]+\)|` +
		`^%[A-Z_][A-Z0-9_]*%$|^\{\{.*\}\}$`)
)

// Unexpanded reports whether text holds what was meant as a variable.
func Unexpanded(text string) bool { return anyVariable.MatchString(text) }

// Template is a value whose variables are not expanded yet, so that whoever does not use it
// can read the file without them.
type Template struct {
	Text string
	Line int
}

// Expand replaces each ${NAME}, which must not be empty. It drops the line ends that files of
// secrets and YAML's blocks leave.
func (t Template) Expand(getenv func(string) string) (text string, err error) {
	text = variable.ReplaceAllStringFunc(strings.TrimRight(t.Text, "\n"), func(reference string) string {
		name := strings.Trim(reference, "${}")
		value := strings.TrimRight(getenv(name), "\r\n")
		if value == "" {
			err = errors.Join(err, fmt.Errorf("line %d: the environment variable %s is empty or not set", t.Line, name))
		}
		return value
	})
	return text, err
}
