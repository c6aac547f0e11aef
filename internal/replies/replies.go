// Package replies remembers answers by key, within a limit in bytes.
package replies

import (
	"context"
	"crypto/sha256"
	"math"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/tfpool/tfpool/internal/protocol"
)

// entryOverhead is charged for each key, so that empty replies are bounded too.
const entryOverhead = 256

// Reply is an answer that nobody changes.
type Reply struct {
	Message []byte
	// Err is a status that is as lasting as a message, such as Unimplemented.
	Err error
}

// Stats are a Store's size and its totals.
type Stats struct {
	Entries, Bytes, Hits, Misses int
}

// Store is safe for concurrent use.
type Store struct {
	maxBytes int

	mu      sync.Mutex
	entries *simplelru.LRU[string, entry]
	bodies  map[digest]*body
	flights map[string]chan struct{}
	stats   Stats
	// era counts Clears, so that a fetch from before one is not kept.
	era int
}

type digest [sha256.Size]byte

type entry struct {
	body *body
	err  error
}

// body is one message, however many keys lead to it.
type body struct {
	digest  digest
	message []byte
	users   int
}

// New returns an empty Store.
func New(maxBytes int) *Store {
	s := &Store{maxBytes: maxBytes, bodies: map[digest]*body{}, flights: map[string]chan struct{}{}}
	s.entries, _ = simplelru.NewLRU(math.MaxInt32, s.evictedLocked) // only a size below one is an error
	return s
}

// Get returns a remembered reply.
func (s *Store) Get(key string) (Reply, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, ok := s.entries.Get(key)
	if !ok {
		return Reply{}, false
	}
	s.stats.Hits++
	return Reply{Message: e.body.message, Err: e.err}, true
}

// Fill waits for a fetch of key that is under way and returns its reply, if that
// was kept. Otherwise it calls fetch, which returns nil to keep nothing, and
// reports false. It waits only once, so that failures do not queue up.
func (s *Store) Fill(ctx context.Context, key string, fetch func() *Reply) (Reply, bool) {
	s.mu.Lock()
	era := s.era
	flight, underWay := s.flights[key]
	if !underWay {
		flight = make(chan struct{})
		s.flights[key] = flight
		defer s.land(key, flight)
	}
	s.mu.Unlock()

	if underWay {
		select {
		case <-flight:
		case <-ctx.Done():
		}
	}
	if reply, ok := s.Get(key); ok {
		return reply, true
	}
	s.put(era, key, fetch())
	return Reply{}, false
}

func (s *Store) land(key string, flight chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.flights, key)
	close(flight)
}

func (s *Store) put(era int, key string, reply *Reply) {
	keep := reply != nil && len(reply.Message)+entryOverhead <= s.maxBytes
	var sum digest
	if keep {
		sum = digestOf(reply.Message)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.Misses++
	if !keep || era != s.era || s.entries.Contains(key) {
		return
	}
	b := s.bodies[sum]
	if b == nil {
		b = &body{digest: sum, message: reply.Message}
		s.bodies[sum] = b
		s.stats.Bytes += len(b.message)
	}
	b.users++
	s.stats.Bytes += entryOverhead
	s.entries.Add(key, entry{body: b, err: reply.Err})
	for s.stats.Bytes > s.maxBytes {
		s.entries.RemoveOldest()
	}
}

func (s *Store) evictedLocked(_ string, e entry) {
	s.stats.Bytes -= entryOverhead
	if e.body.users--; e.body.users == 0 {
		delete(s.bodies, e.body.digest)
		s.stats.Bytes -= len(e.body.message)
	}
}

// Clear forgets every reply.
func (s *Store) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.era++
	s.entries.Purge()
}

// Stats returns the current figures.
func (s *Store) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.Entries = s.entries.Len()
	return stats
}

// digestOf ignores the order of top-level fields: each process writes the maps
// of a schema in another, and the CLI sorts diagnostics.
func digestOf(message []byte) digest {
	var parts []digest
	if protocol.WalkFields(message, func(f protocol.Field) { parts = append(parts, sha256.Sum256(f.Raw)) }) != nil {
		return sha256.Sum256(message)
	}
	slices.SortFunc(parts, func(a, b digest) int { return slices.Compare(a[:], b[:]) })
	whole := sha256.New()
	for _, part := range parts {
		whole.Write(part[:])
	}
	return digest(whole.Sum(nil))
}
