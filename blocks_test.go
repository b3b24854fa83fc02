package acktable_test

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestGoBlocksCompile(t *testing.T) {
	t.Parallel()
	out, err := compile(t, manual(t)...)
	require.NoError(t, err, "declare stand-ins in testdata/prelude.go, or correct the page:\n%s", out)
}

func TestBrokenGoBlocksAreFound(t *testing.T) {
	t.Parallel()
	out, err := compile(t, writePage(t, t.TempDir(), "bad.md",
		"```go", "uid, err := eng.Publish(ctx, OrderPaid{})", "eng.Statement()", "```",
		"```go", "func f() { eng.Declaration() }", "```",
		"```go", "package main", "func main() { program() }", "```"))
	require.Error(t, err)
	require.Regexp(t, `bad.md:3\b.*Statement`, out)
	require.Regexp(t, `bad.md:6\b.*Declaration`, out)
	require.Regexp(t, `bad.md:10\b.*program`, out)
	require.NotContains(t, out, "bad.md:2")
}

// compile builds the pages' Go blocks in one go: each program as a package of its own, and
// the rest behind the prelude. Errors give the page and its line.
func compile(t *testing.T, pages ...page) (string, error) {
	t.Helper()
	prelude, err := os.ReadFile("testdata/prelude.go")
	require.NoError(t, err)
	sources := []string{string(prelude)}
	for _, p := range pages {
		path, err := filepath.Abs(p.path)
		require.NoError(t, err)
		for _, b := range p.blocks {
			if b.language != "go" {
				continue
			}
			code := fmt.Sprintf("\n//line %s:%d\n%s",
				path, b.line, strings.ReplaceAll(b.code, "{ ... }", "{ panic(0) }"))
			if _, err := parser.ParseFile(token.NewFileSet(), "", code, parser.PackageClauseOnly); err == nil {
				sources = append(sources, code)
			} else {
				sources[0] += asDeclarations(code)
			}
		}
	}

	// An overlay puts the packages in this module without writing to it.
	dir, files := t.TempDir(), map[string]string{}
	overlay := filepath.Join(dir, "overlay.json")
	args := []string{"build", "-overlay", overlay, "-gcflags=-e"}
	for i, source := range sources {
		pkg, file := fmt.Sprint("./testdata/block", i), filepath.Join(dir, fmt.Sprint(i, ".go"))
		require.NoError(t, os.WriteFile(file, []byte(source), 0o600))
		files[pkg+"/block.go"], args = file, append(args, pkg)
	}
	text, err := json.Marshal(map[string]any{"Replace": files})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(overlay, text, 0o600))
	out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	return string(out), err
}

// asDeclarations wraps statements in a function that uses each of their variables. A block that
// declares functions is returned as it is.
func asDeclarations(code string) string {
	const opening = "\nfunc _() {"
	file, err := parser.ParseFile(token.NewFileSet(), "", "package p"+opening+code+"}", 0)
	if err != nil {
		return code
	}
	var uses strings.Builder
	use := func(variable ast.Expr) {
		if name := fmt.Sprint(variable); name != "_" {
			fmt.Fprintln(&uses, "_ =", name)
		}
	}
	for _, statement := range file.Decls[0].(*ast.FuncDecl).Body.List {
		ast.Inspect(statement, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.DeclStmt, *ast.GenDecl:
				return true
			case *ast.ValueSpec:
				for _, name := range node.Names {
					use(name)
				}
			case *ast.AssignStmt:
				if node.Tok == token.DEFINE {
					for _, name := range node.Lhs {
						use(name)
					}
				}
			}
			return false
		})
	}
	return opening + code + uses.String() + "}\n"
}
