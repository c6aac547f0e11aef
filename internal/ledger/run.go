package ledger

import (
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/sharing"
)

// Run is one run's part of the account, or that of its admission.
type Run struct {
	ledger  *Ledger
	id      string
	pid     int
	began   time.Time
	journal *Journal

	mu      sync.Mutex
	account Account
	uses    []*Use
}

// Open begins a Run. Journals is the run's value of JournalVariable.
func (l *Ledger) Open(pid int, began time.Time, journals string) *Run {
	r := &Run{ledger: l, id: rand.Text(), pid: pid, began: began, journal: OpenJournal(journals)}
	l.locked(func() { l.open[r] = struct{}{} })
	return r
}

// Close adds the Run to the totals.
func (r *Run) Close() {
	total := r.total()
	r.ledger.change(func() {
		if _, isOpen := r.ledger.open[r]; isOpen {
			Add(&r.ledger.account, total)
			delete(r.ledger.open, r)
		}
	})
	r.journal.Close()
}

func (r *Run) total() (sum Account) {
	r.mu.Lock()
	Add(&sum, r.account)
	uses := slices.Clone(r.uses)
	r.mu.Unlock()
	for _, u := range uses {
		Add(&sum, u.account())
	}
	SetRunSeconds(&sum, time.Since(r.began).Seconds())
	return sum
}

func (r *Run) add(more Account) {
	r.mu.Lock()
	Add(&r.account, more)
	r.mu.Unlock()
	r.publish()
}

// publish tells whoever follows the run that its account has changed.
func (r *Run) publish() {
	r.journal.WriteAccount(r.id, r.total)
	r.ledger.changed()
}

// WantsCalls reports whether anybody reads what Called is told.
func (r *Run) WantsCalls() bool { return r.journal.isOpen() }

// Called is told of a call that has returned.
func (r *Run) Called(call Call) {
	call.Pid = r.pid
	r.journal.write(func() entry { return entry{Call: &call} })
}

// Decided is told what a session gets, or that a provider is left to the CLI.
func (r *Run) Decided(source reattach.Source, d sharing.Decision) {
	l := r.ledger
	l.change(func() {
		decision := Decision{Provider: string(source), Sharing: string(d.Mode), Reason: string(d.Reason)}
		count, _ := l.decisions.Get(decision)
		l.decisions.Add(decision, count+1)
	})
	l.log.Info("sharing", "provider", source, "pid", r.pid, "sharing", d.Mode, "reason", d.Reason)
	if d.Mode == sharing.LeftToCLI {
		r.add(AccountOf(Cost{Provider: string(source), Work: PlainRun, Reason: PlainRun, Cause: string(d.Reason), Cure: l.settings.cureOfPlainRun(d.Reason)}))
	}
}

// PlainRun is the Work and the Reason of a provider that the CLI has started itself. tfpool cannot time that.
const PlainRun = "plain run"

// FellBack is told of a provider that was to be served, and cannot be.
func (r *Run) FellBack(source reattach.Source, why string) {
	r.add(AccountOf(Cost{Provider: string(source), Work: PlainRun, Reason: PlainRun, Cause: why, Cure: CureOfFallback}))
}

// Checked is told of a package that has passed the check against the lock file.
func (r *Run) Checked(source reattach.Source, hashing catalog.Hashing) {
	more := Account{Saved: map[string]float64{string(Hash): hashing.Spared.Seconds()}}
	if hashing.Spent > 0 {
		cost := Cost{Provider: string(source), Work: string(Hash), Reason: "cold", Cause: "it had not been hashed on this machine", Seconds: hashing.Spent.Seconds()}
		if key := cache.LocalKey([]byte("hashed " + hashing.Hash)); r.ledger.notes.get(key) == nil {
			r.ledger.notes.put(key, []byte{1}, true)
		} else {
			cost.Reason, cost.Cause, cost.Cure = "hashed again", "these files are a new copy of a package that had been hashed before", cureOfHashing
		}
		Add(&more, AccountOf(cost))
	}
	r.add(more)
}
