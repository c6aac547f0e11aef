package providerlog

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/tfpool/tfpool/internal/caller"
)

// Sink is where one run's log goes.
type Sink struct {
	file    *os.File // nil if the CLI has to write the log itself
	lines   chan []byte
	closed  chan struct{}
	copying sync.WaitGroup
}

// Open finds the CLI's log file or its standard error.
func Open(pid int, c *caller.Caller, changedDir bool) *Sink {
	s := &Sink{lines: make(chan []byte), closed: make(chan struct{})}
	if path := c.Env.Get("TF_LOG_PATH"); path == "" {
		s.file = openStderr(pid)
	} else if changedDir && !filepath.IsAbs(path) { // the CLI opened it before -chdir
		s.file = openToAppend(filepath.Join(c.Env.Get("PWD"), path))
	} else if !caller.OfEachProcess(path) {
		s.file = openToAppend(c.Path(path))
	}
	if s.file != nil {
		s.copying.Go(s.copyToFile)
	}
	return s
}

func (s *Sink) copyToFile() {
	for {
		select {
		case line := <-s.lines:
			_, _ = s.file.Write(line) // a provider must not fail for a log that is gone
		case <-s.closed:
			return
		}
	}
}

// ForTheCLI returns the lines that the Sink cannot write itself.
func (s *Sink) ForTheCLI() <-chan []byte {
	if s.file != nil {
		return nil
	}
	return s.lines
}

// Until returns a writer that drops lines instead of blocking once ctx ends, so that a
// stalled reader cannot hold up a teardown.
func (s *Sink) Until(ctx context.Context) io.Writer { return writer{s, ctx.Done()} }

type writer struct {
	sink *Sink
	done <-chan struct{}
}

func (w writer) Write(line []byte) (int, error) {
	select {
	case w.sink.lines <- bytes.Clone(line):
	case <-w.sink.closed:
	case <-w.done:
	}
	return len(line), nil
}

// Close closes this process's handle on the CLI's output. Whatever started the CLI may be
// waiting for EOF on it.
func (s *Sink) Close() {
	close(s.closed)
	if s.file != nil {
		_ = s.file.Close()
	}
	s.copying.Wait()
}
