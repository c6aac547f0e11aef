package main

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tfpool/tfpool/e2e/internal/rig"
)

// scope is a rig.T for one workload, so that a failure ends and cleans up only that workload.
type scope struct {
	rig.T
	failed  atomic.Bool
	closing sync.Once

	mu       sync.Mutex
	cleanups []func()
}

// inScope runs work, cleans up after it, and reports whether both succeeded.
func inScope(parent rig.T, work func(rig.T)) bool {
	s := &scope{T: parent}
	var interrupted atomic.Bool
	parent.Cleanup(func() {
		interrupted.Store(true)
		s.close()
	})
	inGoroutine(func() { work(s) })
	s.close()
	if interrupted.Load() {
		runtime.Goexit() // or the next workload would start what nobody cleans up
	}
	return !s.failed.Load()
}

func (s *scope) Errorf(format string, args ...any) {
	s.failed.Store(true)
	s.T.Errorf(format, args...)
}

func (s *scope) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

func (s *scope) Cleanup(cleanup func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, cleanup)
}

func (s *scope) close() {
	s.closing.Do(func() {
		s.mu.Lock()
		cleanups := s.cleanups
		s.mu.Unlock()
		for _, cleanup := range slices.Backward(cleanups) {
			inGoroutine(cleanup)
		}
	})
}

// inGoroutine waits for work, which may end itself with Fatalf.
func inGoroutine(work func()) {
	var group sync.WaitGroup
	group.Go(work)
	group.Wait()
}
