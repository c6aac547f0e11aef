package rig

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"syscall"
)

// program is a T for commands.
type program struct {
	mu       sync.Mutex
	failed   bool
	cleanups []func()
}

func (*program) Helper() {}

func (p *program) Errorf(format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failed = true
	fmt.Fprintf(os.Stderr, format+"\n", args...)
}

func (p *program) Fatalf(format string, args ...any) {
	p.Errorf(format, args...)
	runtime.Goexit()
}

func (p *program) Cleanup(cleanup func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cleanups = append(p.cleanups, cleanup)
}

// Main builds the programs, runs a command's job, cleans up even after Ctrl-C, and exits.
func Main(job func(T, Programs)) {
	p := &program{}
	interrupted, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	select {
	case <-inGoroutine(func() { job(p, p.build()) }):
	case <-interrupted.Done():
		p.Errorf("interrupted")
	}
	stop()
	p.mu.Lock()
	cleanups := p.cleanups
	p.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		<-inGoroutine(cleanup)
	}
	p.mu.Lock()
	if p.failed {
		os.Exit(1)
	}
	os.Exit(0)
}

func (p *program) build() Programs {
	dir, err := os.MkdirTemp("", "tfpool-build")
	if err != nil {
		p.Fatalf("%v", err)
	}
	p.Cleanup(func() { _ = os.RemoveAll(dir) })
	programs, err := Build(dir, false)
	if err != nil {
		p.Fatalf("%v", err)
	}
	return programs
}

// inGoroutine lets work end itself with Fatalf.
func inGoroutine(work func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	return done
}
