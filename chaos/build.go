package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const firstRelease = "d907f73e14d85c1503effce4227744ec8573ccc4"

// output runs a command in a folder. Its error has what the command said.
func output(ctx context.Context, dir, name string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", name, args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}

func sourceRoot(ctx context.Context) (string, error) {
	root, err := output(ctx, "", "go", "list", "-m", "-f", "{{.Dir}}", "github.com/acktable/acktable")
	if err != nil {
		return "", fmt.Errorf("-mutants and -upgrade need the source; run them in the chaos folder: %w", err)
	}
	return root, nil
}

// compile builds this program in a tree of the source.
func compile(ctx context.Context, root, program string, flags ...string) error {
	args := append([]string{"build", "-buildvcs=false", "-ldflags=-s", "-o", program}, flags...)
	_, err := output(ctx, filepath.Join(root, "chaos"), "go", args...)
	return err
}

// buildFirstRelease compiles today's workers and publishers with the first release's engine and dependencies.
func buildFirstRelease(ctx context.Context, dir string) (program string, err error) {
	root, err := sourceRoot(ctx)
	if err != nil {
		return "", err
	}
	log.Printf("building the first release, %.7s", firstRelease)
	tree, archive := filepath.Join(dir, "first"), filepath.Join(dir, "first.tar")
	if _, err := output(ctx, root, "git", "archive", "--prefix=first/", "-o", archive, firstRelease); err != nil {
		return "", fmt.Errorf("-upgrade builds the first release from git history, and needs git and a clone that has "+
			"commit %.7s; in a shallow one, run git fetch --unshallow: %w", firstRelease, err)
	}
	if _, err := output(ctx, dir, "tar", "-xf", archive, "--exclude=first/chaos/*.go"); err != nil {
		return "", err
	}
	files, err := filepath.Glob(filepath.Join(root, "chaos", "*.go"))
	if err != nil {
		return "", err
	}
	for _, file := range files {
		if err := os.Symlink(file, filepath.Join(tree, "chaos", filepath.Base(file))); err != nil {
			return "", err
		}
	}
	program = filepath.Join(dir, "first-release")
	if err := compile(ctx, tree, program, "-tags=first"); err != nil {
		return "", fmt.Errorf("building the first release, with whose API chaos/ must also compile: %w", err)
	}
	return program, nil
}
