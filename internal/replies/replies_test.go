package replies

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/protocol"
)

func keep(t *testing.T, s *Store, key cache.Key, message []byte) {
	s.Fill(t.Context(), key, func() *Reply { return &Reply{Message: message} })
}

func TestTheLeastRecentlyUsedReplyGoesAtTheLimit(t *testing.T) {
	s := New(3*(1000+entryOverhead), nil)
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
	s := New(1<<20, nil)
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
			s, start := New(1<<20, nil), time.Now()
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
