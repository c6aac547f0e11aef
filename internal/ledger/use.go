package ledger

import (
	"encoding/binary"
	"maps"
	"sync"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/spans"
)

// Work is a step that the plain CLI pays for in every run.
type Work string

// The steps.
const (
	Hash       Work = "hash"
	Start      Work = "start"
	Schema     Work = "schema"
	Validation Work = "validation"
	Configure  Work = "configure"
)

// Subject is what the advice on a Use depends on.
type Subject struct {
	Source  reattach.Source
	Version string
	Build   *catalog.Build
	Profile *profile.Profile
	// CLI is "terraform" or "tofu".
	CLI string
	// Listed is set if the profile's reply-versions cover the version.
	Listed, MayWrite bool
}

// Use counts the work that one run has asked of one provider, and the work that backends
// have done for it. The difference is what the run has saved.
type Use struct {
	Subject
	run *Run

	mu     sync.Mutex
	spared map[Work]int
	prices map[Work]time.Duration
	waits  int
	waited time.Duration
}

// Use begins the part of one provider.
func (r *Run) Use(subject Subject) *Use {
	u := &Use{Subject: subject, run: r, spared: map[Work]int{}, prices: map[Work]time.Duration{}}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.uses = append(r.uses, u)
	return u
}

// Asked counts a step that the CLI wants.
func (u *Use) Asked(step Work) { u.count(step, 1) }

func (u *Use) count(step Work, change int) {
	u.mu.Lock()
	u.spared[step] += change
	u.mu.Unlock()
	u.run.publish()
}

// Done counts a step that a backend has done. If its time is typical, which a failure's is not, it is kept for
// later runs, which may never do the work themselves.
func (u *Use) Done(step Work, took time.Duration, typical bool) {
	// A slightly shorter time is not worth a write to the disk.
	if price := u.price(step); typical && (price == 0 || took < price*3/4) {
		u.run.ledger.notes.put(u.priceKey(step), binary.BigEndian.AppendUint64(nil, uint64(took)), u.Build.Compiled)
		u.setPrice(step, took)
	}
	u.count(step, -1)
}

// Waited counts a call's wait for the provider's limits.
func (u *Use) Waited(took time.Duration) {
	u.mu.Lock()
	u.waits, u.waited = u.waits+1, u.waited+took
	u.mu.Unlock()
	u.run.journal.WriteAccount(u.run.id, u.run.total)
}

func (u *Use) account() Account {
	u.mu.Lock()
	spared, waits, waited := maps.Clone(u.spared), u.waits, u.waited
	u.mu.Unlock()
	account := Account{Saved: map[string]float64{}}
	for step, count := range spared {
		if count > 0 {
			account.Saved[string(step)] = float64(count) * u.price(step).Seconds()
		}
	}
	if waits > 0 {
		account.Expected = []Cost{{
			Provider: string(u.Source), Work: "limit", Reason: "limit", Cause: "calls waited for max-calls or max-calls-per-second", Count: waits, Seconds: waited.Seconds(),
		}}
	}
	return account
}

// price is about the shortest time that a step has taken, so that a busy machine does not inflate an estimate. It is 0 if none is known.
func (u *Use) price(step Work) time.Duration {
	u.mu.Lock()
	price, known := u.prices[step]
	u.mu.Unlock()
	if !known {
		if noted := u.run.ledger.notes.get(u.priceKey(step)); len(noted) == 8 {
			price = max(0, time.Duration(binary.BigEndian.Uint64(noted)))
		}
		u.setPrice(step, price)
	}
	return price
}

func (u *Use) setPrice(step Work, price time.Duration) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.prices[step] = price
}

func (u *Use) priceKey(step Work) cache.Key {
	return cache.PublicKey([]byte("time of " + string(step) + " " + u.Build.ID))
}

// TrimmedSchema is told once for each run that got one.
func (u *Use) TrimmedSchema() { u.run.ledger.change(func() { u.run.ledger.trimmed++ }) }

// WholeSchema is the same for a schema that could not be trimmed. Reason is the error's text, with no variable's value.
func (u *Use) WholeSchema(span trace.Span, err error, reason string, large bool) {
	l, why := u.run.ledger, WholeSchema{Provider: string(u.Source), Reason: reason}
	if large { // a small one costs the CLI next to nothing
		why.Cure = u.cureOfWholeSchema(err)
		// The CLI's time for decoding it cannot be seen from here. It is at least the provider's for making it.
		u.run.add(AccountOf(Cost{Provider: why.Provider, Work: "whole schema", Reason: "whole schema", Cause: reason, Cure: why.Cure, Seconds: u.price(Schema).Seconds()}))
	}
	span.SetAttributes(spans.Text(spans.Detail, reason), spans.Cure.String(why.Cure))
	l.log.Info("whole schema", "provider", u.Source, "pid", u.run.pid, "reason", reason, "cure", why.Cure)
	l.change(func() {
		l.whole++
		l.recentWhole.Add(why, struct{}{})
	})
}
