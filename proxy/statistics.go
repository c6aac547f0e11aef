package proxy

import (
	"maps"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/sharing"
)

// How many of each are kept. The least recent go first.
const (
	reasonsListed     = 10
	decisionsListed   = 64
	endingsRemembered = 4096
	warningsKept      = 1024
)

// statistics count what the proxy has done, for Status. No decision depends on them.
type statistics struct {
	// changed is called after each change. It must not block.
	changed func()

	mu               sync.Mutex
	hits             int
	misses, expected map[string]int
	recentMisses     *simplelru.LRU[Miss, struct{}]
	decisions        *simplelru.LRU[Decision, int]

	account Account

	trimmed, whole int
	recentWhole    *simplelru.LRU[WholeSchema, struct{}]

	// endings holds why the last backend of each key ended.
	endings  *simplelru.LRU[string, string]
	warnings *simplelru.LRU[string, struct{}]
}

func newLRU[K comparable, V struct{} | int | string](size int) *simplelru.LRU[K, V] {
	list, _ := simplelru.NewLRU[K, V](size, nil) // only a size below one is an error
	return list
}

func newStatistics(changed func()) *statistics {
	none := map[string]int{} // every reason is listed, so that its first count shows as an increase
	for _, reason := range newBackendReasons {
		none[reason] = 0
	}
	return &statistics{
		changed: changed,
		misses:  none, expected: maps.Clone(none), recentMisses: newLRU[Miss, struct{}](reasonsListed), decisions: newLRU[Decision, int](decisionsListed),
		recentWhole: newLRU[WholeSchema, struct{}](reasonsListed),
		endings:     newLRU[string, string](endingsRemembered), warnings: newLRU[string, struct{}](warningsKept),
	}
}

func (s *statistics) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *statistics) change(do func()) {
	s.locked(do)
	s.changed()
}

func (s *statistics) noteDecision(source reattach.Source, d sharing.Decision) {
	s.change(func() {
		decision := Decision{Provider: string(source), Sharing: string(d.Mode), Reason: string(d.Reason)}
		count, _ := s.decisions.Get(decision)
		s.decisions.Add(decision, count+1)
	})
}

func (s *statistics) noteHit() { s.change(func() { s.hits++ }) }

func (s *statistics) noteNewBackend(miss Miss, cost Cost) {
	s.change(func() {
		ledger.Add(&s.account, ledger.AccountOf(cost))
		if miss.Cure == "" {
			s.expected[miss.Reason]++
			return
		}
		s.misses[miss.Reason]++
		s.recentMisses.Add(miss, struct{}{})
	})
}

func (s *statistics) noteAccount(more Account) { s.change(func() { ledger.Add(&s.account, more) }) }

func (s *statistics) noteTrimmedSchema() { s.change(func() { s.trimmed++ }) }

func (s *statistics) noteWholeSchema(why WholeSchema) {
	s.change(func() {
		s.whole++
		s.recentWhole.Add(why, struct{}{})
	})
}

func (s *statistics) noteEnding(key, why string) { s.locked(func() { s.endings.Add(key, why) }) }

func (s *statistics) endingOf(key string) (why string, ok bool) {
	s.locked(func() { why, ok = s.endings.Peek(key) })
	return why, ok
}

// firstWarning reports whether a warning has not been given before.
func (s *statistics) firstWarning(warning string) (first bool) {
	s.locked(func() {
		first = !s.warnings.Contains(warning)
		s.warnings.Add(warning, struct{}{})
	})
	return first
}

func (s *statistics) snapshot() (sessions SessionStatus, schemas SchemaStatus, account Account) {
	s.locked(func() {
		ledger.Add(&account, s.account)
		sessions = SessionStatus{Hits: s.hits, Misses: maps.Clone(s.misses), Expected: maps.Clone(s.expected), Reasons: s.recentMisses.Keys(), Decisions: s.decisions.Keys()}
		for i, count := range s.decisions.Values() {
			sessions.Decisions[i].Count = count
		}
		schemas = SchemaStatus{Trimmed: s.trimmed, Whole: s.whole, Reasons: s.recentWhole.Keys()}
	})
	return sessions, schemas, account
}
