package server

import (
	"encoding/json"
	"slices"
	"sync"

	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/reattach"
)

// Resize is the pool's.
func (s *Server) Resize(limit func(present, wanted int) int) int { return s.pool.Resize(limit) }

// Report returns, for Guest.Receive, what a run's own proxy holds and what it has done.
func (s *Server) Report() []byte {
	r := report{Status: s.Status()}
	s.outbox.mu.Lock()
	r.Writes, r.Calls, s.outbox.writes, s.outbox.calls = s.outbox.writes, s.outbox.calls, nil, nil
	s.outbox.mu.Unlock()
	encoded, _ := json.Marshal(r) // it holds only strings and numbers
	return encoded
}

// report is what a run's own proxy tells the daemon. Status holds totals, and the rest is new.
type report struct {
	Status ledger.Status
	Writes []write
	Calls  []ledger.Measurement
}

// write says that a provider block was written under.
type write struct {
	Source reattach.Source
	Group  string
}

// maxTimings bounds the outbox if nobody empties it.
const maxTimings = 10000

// outbox holds what a Server has yet to report. The daemon's keeps nothing.
type outbox struct {
	changed                 func()
	keepsWrites, keepsCalls bool

	mu     sync.Mutex
	writes []write
	calls  []ledger.Measurement
}

func (o *outbox) noteWrite(w write) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.keepsWrites && !slices.Contains(o.writes, w) {
		o.writes = append(o.writes, w)
		o.changed()
	}
}

func (o *outbox) noteCall(call ledger.Measurement) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.keepsCalls && len(o.calls) < maxTimings {
		o.calls = append(o.calls, call)
	}
}
