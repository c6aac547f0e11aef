package session

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/protocol"
)

// The plain CLI also ends a provider in the middle of a walk, once nothing needs it. Another may then
// take its port or its lock. A proxy sees that only when the second provider fails, or waits.

// stuckAfter is how long a provider waits for a lock, while the run does nothing else, before its holder is ended.
const stuckAfter = 2 * time.Second

var conflictWords = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)already in use|resource temporarily unavailable|\block(ed)?\b`)
})

// conflicts reports an error that sounds as if a port or a lock is taken.
func conflicts(failure *protocol.Diagnostic) bool {
	return failure != nil && conflictWords().MatchString(failure.Error())
}

// makeWay ends the backends that may have made a session's Configure fail, and reports whether there were any.
func (w *walks) makeWay(r *configuredRoute, failure *protocol.Diagnostic, config *configuration) bool {
	// An earlier process may hold what cannot be seen, such as one of a device's few sessions.
	mayBeItsOwn := func(s *walked) bool {
		return !w.command.WalksOnce() && s.route.use == r.use && !s.wrote && (s.config.hasUnknowns() || bytes.Equal(s.config.block(), config.block()))
	}
	return w.endOthers(r, func(s *walked, b *backend.Backend) bool { return mayBeItsOwn(s) || conflicts(failure) && b.Holds() })
}

// makeWayForRead is makeWay for a read, whose failure may be nil.
func (w *walks) makeWayForRead(r *configuredRoute, failure *protocol.Diagnostic) bool {
	return conflicts(failure) && w.endOthers(r, func(_ *walked, b *backend.Backend) bool { return b.Holds() })
}

// endOthers returns when the backends have exited.
func (w *walks) endOthers(r *configuredRoute, inTheWay func(*walked, *backend.Backend) bool) bool {
	var ended []*backend.Backend
	w.mu.Lock()
	for _, s := range w.sessions {
		if now := s.route.activity(); s.route != r && now.at != nil && !now.busy && inTheWay(s, now.at.lease.Process()) && s.route.end() {
			ended = append(ended, now.at.lease.Process())
		}
	}
	w.mu.Unlock()
	giveUp, cancel := context.WithTimeout(context.Background(), 2*stuckAfter) // a shared backend may have other holders
	defer cancel()
	for _, b := range ended {
		select {
		case <-b.Done():
		case <-giveUp.Done():
		}
	}
	return len(ended) > 0
}

// watchLocks ends a quiet backend if all the run's calls have long been in backends that want its locks.
func (w *walks) watchLocks(ctx context.Context) {
	ticker := time.NewTicker(stuckAfter / 2)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if wanted := w.filesOfStuckBackends(); len(wanted) > 0 {
			w.endOthers(nil, func(_ *walked, b *backend.Backend) bool { return holdsLockOn(b, wanted) })
		}
	}
}

// filesOfStuckBackends returns the files that the busy backends have open and have not locked. It returns
// none if the run has made progress lately, or if a busy backend has no such file that another has locked.
func (w *walks) filesOfStuckBackends() (wanted []string) {
	w.mu.Lock()
	sessions := slices.Clone(w.sessions)
	w.mu.Unlock()
	var busy, quiet []*backend.Backend
	for _, s := range sessions {
		switch now := s.route.activity(); {
		case time.Since(now.lastCall) < stuckAfter || time.Since(now.quietSince) < stuckAfter:
			return nil
		case now.onlyWaits: // for a limit, whose places the stuck calls may hold
		case now.busy && now.at != nil:
			busy = append(busy, now.at.lease.Process())
		case now.busy && s.route.configuring.Load() != nil:
			busy = append(busy, s.route.configuring.Load())
		case now.at != nil:
			quiet = append(quiet, now.at.lease.Process())
		}
	}
	for _, b := range busy {
		var unlocked []string
		for path, locked := range b.Process.OpenFiles() {
			if !locked && !strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/sys/") {
				unlocked = append(unlocked, path)
			}
		}
		if len(unlocked) == 0 || !slices.ContainsFunc(quiet, func(other *backend.Backend) bool { return holdsLockOn(other, unlocked) }) {
			return nil
		}
		wanted = append(wanted, unlocked...)
	}
	return wanted
}

func holdsLockOn(b *backend.Backend, paths []string) bool {
	files := b.Process.OpenFiles()
	return slices.ContainsFunc(paths, func(path string) bool { return files[path] })
}
