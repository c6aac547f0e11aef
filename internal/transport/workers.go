package transport

import (
	"sync"
	"sync/atomic"
)

// mostIdle is above the CLI's -parallelism.
const mostIdle = 16

// workers keep a connection's goroutines from one call to the next, so that each call need not grow a new stack.
type workers struct {
	running *sync.WaitGroup
	tasks   chan func()
	idle    atomic.Int32
}

func newWorkers(running *sync.WaitGroup) *workers {
	return &workers{running: running, tasks: make(chan func())}
}

// do never waits: with no worker idle, it starts one.
func (w *workers) do(task func()) {
	select {
	case w.tasks <- task:
	default:
		w.running.Go(func() { w.work(task) })
	}
}

func (w *workers) work(task func()) {
	for task != nil {
		task()
		if task = nil; w.idle.Add(1) <= mostIdle {
			task = <-w.tasks
		}
		w.idle.Add(-1)
	}
}

// dismiss ends each worker once it is idle.
func (w *workers) dismiss() { close(w.tasks) }
