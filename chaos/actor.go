package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const stopPatience = 30 * time.Second

// actor is a worker or publisher: a series of processes behind one network.
type actor struct {
	role     role
	programs programs
	network  *network
	fail     func(error) // is told of a process that ends by itself

	afflicted sync.Mutex // held during a fault
	process   atomic.Pointer[process]
}

// programs are builds of this one for the children to run. Only an upgrade has an old one.
type programs struct{ current, old string }

type process struct {
	*os.Process
	input   io.WriteCloser
	output  *bufio.Reader
	ending  atomic.Bool
	exited  chan struct{}
	failure error // set before exited closes
}

func (a *actor) start() error {
	a.role.Start++
	r, program := a.role, a.programs.current
	r.Seed, r.URLs = r.Seed+uint64(r.Start)<<48, a.network.urls
	if r.Old {
		program = a.programs.old
	}
	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	stderr, err := r.create(".log")
	if err != nil {
		return err
	}
	defer func() { _ = stderr.Close() }()
	cmd := &exec.Cmd{Path: program, Env: append(os.Environ(), childVariable+"="+string(encoded)), Stderr: stderr}
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p := &process{Process: cmd.Process, input: input, output: bufio.NewReader(output), exited: make(chan struct{})}
	a.process.Store(p)
	go func() {
		defer close(p.exited)
		if p.failure = cmd.Wait(); !p.ending.Load() {
			a.fail(fmt.Errorf("%s ended by itself: %v", r.process(), cmd.ProcessState))
		}
	}()
	return nil
}

func (a *actor) kill() { a.end(os.Kill) }

// dump ends a process that may be stuck, with the stacks of its goroutines in its log.
func (a *actor) dump() { a.end(syscall.SIGQUIT) }

func (a *actor) end(signal os.Signal) {
	p := a.process.Load()
	p.ending.Store(true)
	_ = p.Signal(signal)
	_ = p.Signal(syscall.SIGCONT)
	<-p.exited
}

// stop asks the process to finish, and waits.
func (a *actor) stop(ctx context.Context) error {
	p := a.process.Load()
	p.ending.Store(true)
	_ = p.input.Close()
	select {
	case <-p.exited:
		if p.failure != nil {
			return fmt.Errorf("stopping %s: %w", a.role.Name, p.failure)
		}
		return nil
	case <-time.After(stopPatience):
		a.dump()
		return fmt.Errorf("%s did not stop within %v", a.role.Name, stopPatience)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// sell has a publisher run one round, and returns how many messages it reports committed.
func (a *actor) sell(r round) (n int64, err error) {
	p := a.process.Load()
	if err = json.NewEncoder(p.input).Encode(r); err == nil {
		_, err = fmt.Fscanln(p.output, &n)
	}
	return n, err
}
