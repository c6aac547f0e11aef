package replies

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/limittest"
	"github.com/tfpool/tfpool/internal/protocol"
)

func keep(t *testing.T, s *Store, key cache.Key, message []byte) {
	s.Fill(t.Context(), key, func() *Reply { return &Reply{Message: message} })
}

func TestTheLeastRecentlyUsedReplyGoesAtTheLimit(t *testing.T) {
	s := New(3*(1000+entryOverhead), MaxBytes, nil)
	for i, key := range []cache.Key{"a", "b", "c", "d"} {
		keep(t, s, key, fmt.Appendf(nil, "%01000d", i))
		s.Get("a")
	}
	keep(t, s, "too large", make([]byte, 4000))
	for key, want := range map[cache.Key]bool{"a": true, "b": false, "c": true, "d": true, "too large": false} {
		if _, kept := s.Get(key); kept != want {
			t.Errorf("%s: kept: %t", key, kept)
		}
	}
}

func TestEqualRepliesAreStoredOnceInAnyFieldOrder(t *testing.T) {
	s := New(1<<20, MaxBytes, nil)
	one, other := protocol.AppendBytes(nil, 2, make([]byte, 1000)), protocol.AppendBytes(nil, 2, []byte("x"))
	keep(t, s, "a", append(one[:len(one):len(one)], other...))
	keep(t, s, "b", append(other[:len(other):len(other)], one...))
	if got, want := s.Stats().Bytes, len(one)+len(other)+2*entryOverhead; got != want {
		t.Errorf("%d bytes, want %d", got, want)
	}
}

func TestOneFlightForEachKeyButFailuresDoNotQueue(t *testing.T) {
	for reply, wantFetches := range map[*Reply]int32{{Message: []byte("x")}: 1, nil: 10} {
		synctest.Test(t, func(t *testing.T) {
			s, start := New(1<<20, MaxBytes, nil), time.Now()
			var fetches atomic.Int32
			var callers sync.WaitGroup
			for range 10 {
				callers.Go(func() {
					s.Fill(t.Context(), "key", func() *Reply {
						fetches.Add(1)
						time.Sleep(time.Second)
						return reply
					})
				})
			}
			callers.Wait()
			if fetches.Load() != wantFetches || time.Since(start) > 2*time.Second {
				t.Errorf("%d fetches in %s", fetches.Load(), time.Since(start))
			}
		})
	}
}

func TestAReplyTooLargeForMemoryIsRememberedOnDisk(t *testing.T) {
	for _, s := range []*Store{New(1000, MaxBytes, cache.Open(t.TempDir())), New(MaxBytes, 3999, cache.Open(t.TempDir()))} {
		key := cache.PublicKey(nil)
		s.Fill(t.Context(), key, func() *Reply { return &Reply{Message: make([]byte, 4000), Lasting: true} })
		if reply, _ := s.Get(key); len(reply.Message) != 4000 || s.Stats().Bytes != 0 {
			t.Errorf("a reply of %d bytes, with %d in memory", len(reply.Message), s.Stats().Bytes)
		}
	}
}

func TestALargeReplyThatMayNotGoToDiskStaysInMemory(t *testing.T) {
	s := New(MaxBytes, 3999, cache.Open(t.TempDir()))
	keep(t, s, "key", make([]byte, 4000))
	if reply, _ := s.Get("key"); len(reply.Message) != 4000 {
		t.Errorf("a reply of %d bytes", len(reply.Message))
	}
}

func TestTheLargestReplyThatIsKept(t *testing.T) {
	limittest.BothSides(t, "a reply", 1<<20, 4<<20, func(size int) bool {
		s := New(1<<20, MaxBytes, nil)
		keep(t, s, "a", make([]byte, size-entryOverhead))
		_, kept := s.Get("a")
		return kept
	})
}

// An entry on disk is a miss, or the very reply that would be stored as that entry.
func FuzzEntry(f *testing.F) {
	for _, seed := range []string{"", "\x00\x0a\x01a", "\x01unknown method", "\x02"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		if reply, ok := decode(stored); ok && !bytes.Equal(encode(&reply), stored) {
			t.Errorf("read as %+v", reply)
		}
	})
}
