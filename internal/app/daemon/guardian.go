package daemon

import (
	"context"
	"os"
	"sync"
	"time"
)

const pollInterval = 50 * time.Millisecond

// guardian keeps a controller's CLIs alive after the controller has exited, by holding
// their output pipes open. With no reader, each CLI would die of SIGPIPE at its next line
// of output, with its state unsaved. It is safe for concurrent use, and the zero value is
// ready.
type guardian struct {
	mu    sync.Mutex
	pipes []*os.File
}

// Outlast waits until no descendant of this process is a CLI, or ctx ends. It also waits
// for CLIs that do not use tfpool, or have not connected yet.
func (g *guardian) Outlast(ctx context.Context) {
	for ctx.Err() == nil && g.Hold() > 0 {
		g.each(discardBacklog)
		time.Sleep(pollInterval)
	}
}

// Release closes the pipes.
func (g *guardian) Release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.releaseLocked()
}

func (g *guardian) releaseLocked() {
	for _, pipe := range g.pipes {
		_ = pipe.Close()
	}
	g.pipes = nil
}

func (g *guardian) each(act func(*os.File)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, pipe := range g.pipes {
		act(pipe)
	}
}
