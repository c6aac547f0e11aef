// Package replies remembers answers by key: in memory, within a limit in bytes, and some on disk too.
package replies

import (
	"context"
	"crypto/sha256"
	"math"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/protocol"
)

const (
	// MaxBytes has room for the schemas of several of the largest providers, and the disk has the rest.
	// Between two collections Go's heap grows to twice what it holds, so a full Store costs twice this.
	MaxBytes = 40 << 20
	// entryOverhead is charged for each key, so that empty replies are bounded too.
	entryOverhead = 384
)

// Reply is an answer that nobody changes.
type Reply struct {
	Message []byte
	// Err is nil, or the status Unimplemented.
	Err error
	// Lasting asks for the reply to be kept on disk too. It must then hold no secret.
	Lasting bool
}

// Stats are a Store's size and its totals.
type Stats struct {
	Entries, Bytes, Hits, Misses int
}

// Store is safe for concurrent use.
type Store struct {
	maxBytes, maxLasting int
	disk                 *cache.Cache

	mu      sync.Mutex
	entries *simplelru.LRU[cache.Key, entry]
	bodies  map[digest]*body
	flights map[cache.Key]chan struct{}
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

// New returns a Store with nothing in memory. A Lasting reply of more than maxLasting bytes is
// kept on disk only. The cache may be nil.
func New(maxBytes, maxLasting int, disk *cache.Cache) *Store {
	s := &Store{maxBytes: maxBytes, maxLasting: maxLasting, disk: disk, bodies: map[digest]*body{}, flights: map[cache.Key]chan struct{}{}}
	s.entries, _ = simplelru.NewLRU(math.MaxInt32, s.evictedLocked) // only a size below one is an error
	return s
}

// Get returns a remembered reply.
func (s *Store) Get(key cache.Key) (Reply, bool) {
	s.mu.Lock()
	e, ok := s.entries.Get(key)
	era := s.era
	if ok {
		s.stats.Hits++
	}
	s.mu.Unlock()
	if ok {
		return Reply{Message: e.body.message, Err: e.err}, true
	}
	stored, _ := s.disk.Get(key)
	reply, ok := decode(stored)
	if ok {
		s.put(era, key, &reply, &s.stats.Hits)
	}
	return reply, ok
}

// On disk, a reply is one byte that says what it is, and then the message or the status's text.
const (
	isMessage byte = iota
	isUnimplemented
)

func encode(reply *Reply) []byte {
	if reply.Err != nil {
		return append([]byte{isUnimplemented}, status.Convert(reply.Err).Message()...)
	}
	return append([]byte{isMessage}, reply.Message...)
}

func decode(stored []byte) (Reply, bool) {
	switch {
	case len(stored) > 0 && stored[0] == isMessage:
		return Reply{Message: stored[1:], Lasting: true}, true
	case len(stored) > 0 && stored[0] == isUnimplemented:
		return Reply{Err: status.Error(codes.Unimplemented, string(stored[1:])), Lasting: true}, true
	}
	return Reply{}, false
}

// Fill waits for a fetch of key that is under way and returns its reply, if that
// was kept. Otherwise it calls fetch, which returns nil to keep nothing, and
// reports false. It waits only once, so that failures do not queue up.
func (s *Store) Fill(ctx context.Context, key cache.Key, fetch func() *Reply) (Reply, bool) {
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
	if reply := fetch(); s.put(era, key, reply, &s.stats.Misses) && reply.Lasting {
		s.disk.Put(key, encode(reply))
	}
	return Reply{}, false
}

func (s *Store) land(key cache.Key, flight chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.flights, key)
	close(flight)
}

// put adds one to a count, and keeps the reply if it fits. It reports whether the reply is new and up to date.
func (s *Store) put(era int, key cache.Key, reply *Reply, count *int) bool {
	fits := reply != nil && len(reply.Message)+entryOverhead <= s.maxBytes && (!reply.Lasting || len(reply.Message) <= s.maxLasting)
	var sum digest
	if fits {
		sum = digestOf(reply.Message)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	*count++
	if isNew := reply != nil && era == s.era && !s.entries.Contains(key); !isNew || !fits {
		return isNew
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
	return true
}

func (s *Store) evictedLocked(_ cache.Key, e entry) {
	s.stats.Bytes -= entryOverhead
	if e.body.users--; e.body.users == 0 {
		delete(s.bodies, e.body.digest)
		s.stats.Bytes -= len(e.body.message)
	}
}

// Clear forgets every reply, and all else that is on disk.
func (s *Store) Clear() {
	s.disk.Clear()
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
