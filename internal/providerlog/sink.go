package providerlog

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"github.com/tfpool/tfpool/internal/caller"
)

// maxChunk is as much as the CLI logs of one message on its stdio stream.
const maxChunk = 1 << 10

// Sink is where one run's log goes.
type Sink struct {
	file *os.File
	// Chunks carries the log if the CLI has to write it itself.
	Chunks chan []byte
	closed chan struct{}
}

// Open finds the CLI's log file or its standard error.
func Open(pid int, c *caller.Caller, changedDir bool) *Sink {
	s := &Sink{closed: make(chan struct{})}
	if path := c.Env.Get("TF_LOG_PATH"); path == "" {
		s.file = openStderr(pid)
	} else if changedDir && !filepath.IsAbs(path) { // the CLI opened it before -chdir
		s.file = openToAppend(filepath.Join(c.Env.Get("PWD"), path))
	} else if !caller.OfEachProcess(path) {
		s.file = openToAppend(c.Path(path))
	}
	if s.file == nil {
		s.Chunks = make(chan []byte)
	}
	return s
}

// Write never fails, since a provider must not stall on a log that is gone.
func (s *Sink) Write(line []byte) (int, error) {
	if s.file != nil {
		_, _ = s.file.Write(line)
		return len(line), nil
	}
	for chunk := range slices.Chunk(bytes.Clone(line), maxChunk) {
		select {
		case s.Chunks <- chunk:
		case <-s.closed:
		}
	}
	return len(line), nil
}

// Close lets go of the CLI's output, for whose end a runner may be waiting.
func (s *Sink) Close() {
	close(s.closed)
	if s.file != nil {
		_ = s.file.Close()
	}
}
