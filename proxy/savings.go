package proxy

import (
	"encoding/binary"
	"sync"
	"time"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/protocol"
)

// work is a step that the plain CLI pays for in every run.
type work string

const (
	hashWork       work = "hash"
	startWork      work = "start"
	schemaWork     work = "schema"
	validationWork work = "validation"
	configureWork  work = "configure"
)

var workOfCall = map[protocol.Kind]work{protocol.Schema: schemaWork, protocol.ValidateProvider: validationWork, protocol.Configure: configureWork}

// tally counts the work that one run has asked of one provider, and the work that backends
// have done for it. The difference is what the run has saved.
type tally struct {
	notes   *notes
	build   *catalog.Build
	changed func()

	mu     sync.Mutex
	spared map[work]int
}

func newTally(p *Proxy, build *catalog.Build) *tally {
	return &tally{notes: p.notes, build: build, changed: p.own.notify, spared: map[work]int{}}
}

func (t *tally) asked(step work) { t.count(step, 1) }

func (t *tally) count(step work, change int) {
	defer t.changed()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spared[step] += change
}

// done counts a step. If its time is typical, which a failure's is not, it is kept for
// later runs, which may never do the work themselves.
func (t *tally) done(step work, took time.Duration, typical bool) {
	// A slightly shorter time is not worth a write to the disk.
	if price := t.price(step); typical && (price == 0 || took < price*3/4) {
		t.notes.put(t.priceKey(step), binary.BigEndian.AppendUint64(nil, uint64(took)), t.build.Compiled)
	}
	t.count(step, -1)
}

func (t *tally) saved() map[string]float64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	seconds := map[string]float64{}
	for step, count := range t.spared {
		if count > 0 {
			seconds[string(step)] = float64(count) * t.price(step).Seconds()
		}
	}
	return seconds
}

// price is about the shortest time that a step has taken, so that a busy machine does not inflate an estimate. It is 0 if none is known.
func (t *tally) price(step work) time.Duration {
	noted := t.notes.get(t.priceKey(step))
	if len(noted) != 8 {
		return 0
	}
	return max(0, time.Duration(binary.BigEndian.Uint64(noted)))
}

func (t *tally) priceKey(step work) cache.Key {
	return cache.PublicKey([]byte("time of " + string(step) + " " + t.build.ID))
}

// saved returns what the run has saved so far.
func (r *run) saved() (seconds map[string]float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.tallies {
		seconds = ledger.Sum(seconds, t.saved())
	}
	return seconds
}

// noteSpared counts the time that a check of a package did not spend on hashing.
func (p *Proxy) noteSpared(hashing time.Duration) {
	p.stats.noteAccount(Account{Saved: map[string]float64{string(hashWork): hashing.Seconds()}})
}
