// Command run runs another command beside a throwaway instance of each database
// server that is installed, with their URLs in its environment.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"github.com/acktable/acktable/internal/servers"
)

func main() {
	all := flag.Bool("all", false, "fail if a server is not installed")
	only := flag.String("only", "", "start just this `kind` of server")
	durable := flag.Bool("durable", false, "sync every commit, and give each server a 2 GiB cache")
	flag.Parse()
	if err := run(*all, *durable, servers.Kind(*only), flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(all, durable bool, only servers.Kind, command []string) error {
	if len(command) == 0 {
		return errors.New("usage: run [-all] [-durable] [-only KIND] COMMAND [ARGUMENT...]")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = os.Environ(), os.Stdout, os.Stderr

	tested, skipped := []servers.Kind{"sqlite"}, []servers.Kind{}
	for _, kind := range append(slices.Clone(servers.Kinds), servers.Redis) {
		if only != "" && kind != only {
			continue
		}
		server, err := servers.Start(ctx, kind, durable)
		if errors.Is(err, servers.ErrNotInstalled) && !all {
			skipped = append(skipped, kind)
			continue
		}
		if err != nil {
			return err
		}
		defer server.Stop()
		tested = append(tested, kind)
		cmd.Env = append(cmd.Env, kind.EnvVar()+"="+server.URL)
	}
	err := cmd.Run()
	fmt.Println("ran on:", tested)
	if len(skipped) > 0 {
		fmt.Println("skipped, not installed:", skipped)
	}
	return err
}
