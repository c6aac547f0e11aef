// Package ledger is told what happens, and keeps the statistics, the account and the advice.
//
// Events go one way: none returns anything that a caller acts on, so no decision depends on this package.
// A Ledger has a Run for each run under way, and a Run has a Use for each provider.
package ledger

import (
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tfpool/tfpool/internal/cache"
)

// How many of each are kept. The least recent go first.
const (
	reasonsListed     = 10
	decisionsListed   = 64
	endingsRemembered = 4096
)

// Ledger is safe for concurrent use.
type Ledger struct {
	settings Settings
	log      *slog.Logger
	notes    *notes
	// changed is called after each change. It must not block.
	changed func()

	mu               sync.Mutex
	hits             int
	misses, expected map[string]int
	recentMisses     *simplelru.LRU[Miss, struct{}]
	decisions        *simplelru.LRU[Decision, int]
	trimmed, whole   int
	recentWhole      *simplelru.LRU[WholeSchema, struct{}]
	// account is that of the runs that have ended.
	account Account
	open    map[*Run]struct{}
	// warm holds the key of each shared backend that is configured, by pid.
	warm map[int]explainedKey
	// endings holds why the last backend of each key ended.
	endings *simplelru.LRU[string, string]
}

func newLRU[K comparable, V struct{} | int | string](size int) *simplelru.LRU[K, V] {
	list, _ := simplelru.NewLRU[K, V](size, nil) // only a size below one is an error
	return list
}

// New returns an empty Ledger. It keeps the times that it measures in disk, which may be nil.
func New(settings Settings, disk *cache.Cache, log *slog.Logger, changed func()) *Ledger {
	none := map[string]int{} // every reason is listed, so that its first count shows as an increase
	for _, reason := range newBackendReasons {
		none[reason] = 0
	}
	return &Ledger{
		settings: settings, log: log, notes: newNotes(disk), changed: changed,
		misses: none, expected: maps.Clone(none), recentMisses: newLRU[Miss, struct{}](reasonsListed), decisions: newLRU[Decision, int](decisionsListed),
		recentWhole: newLRU[WholeSchema, struct{}](reasonsListed), endings: newLRU[string, string](endingsRemembered),
		open: map[*Run]struct{}{}, warm: map[int]explainedKey{},
	}
}

func (l *Ledger) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

func (l *Ledger) change(do func()) {
	l.locked(do)
	l.changed()
}

// BackendEnded is told of every backend, with the cause in words.
func (l *Ledger) BackendEnded(pid int, why string) {
	l.change(func() {
		if ended, wasShared := l.warm[pid]; wasShared {
			l.endings.Add(ended.hash, why)
			delete(l.warm, pid)
		}
	})
}

// Forget drops what is known of earlier runs' work.
func (l *Ledger) Forget() { l.notes.memory.Purge() }

// Snapshot includes the runs under way.
func (l *Ledger) Snapshot() (sessions SessionStatus, schemas SchemaStatus, account Account) {
	var open []*Run
	l.locked(func() {
		Add(&account, l.account)
		open = slices.Collect(maps.Keys(l.open))
		sessions = SessionStatus{Hits: l.hits, Misses: maps.Clone(l.misses), Expected: maps.Clone(l.expected), Reasons: l.recentMisses.Keys(), Decisions: l.decisions.Keys()}
		for i, count := range l.decisions.Values() {
			sessions.Decisions[i].Count = count
		}
		schemas = SchemaStatus{Trimmed: l.trimmed, Whole: l.whole, Reasons: l.recentWhole.Keys()}
	})
	for _, r := range open {
		Add(&account, r.total())
	}
	return sessions, schemas, account
}
