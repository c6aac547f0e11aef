//go:build !race

package cache

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tfpool/tfpool/internal/limittest"
)

func TestLargeEntriesAreStoredUpToTheirLimit(t *testing.T) {
	limittest.BothSides(t, "an entry", 128<<20, 260<<20, func(size int) bool {
		c := Open(t.TempDir())
		c.Put(key, make([]byte, size))
		value, _ := c.Get(key)
		return len(value) == size
	})
}

func TestLargeNumbersOfEntriesStayWithinTheirLimit(t *testing.T) {
	dir := t.TempDir()
	c, most := Open(dir), 0
	for i := range MaxEntries + marksAllowed {
		if c.Put(PublicKey(fmt.Append(nil, i)), nil); i > MaxEntries-marksAllowed && i%100 == 0 {
			most = max(most, len(entriesIn(filepath.Join(dir, format))))
		}
	}
	if most > MaxEntries || most < MaxEntries-marksAllowed {
		t.Errorf("at most %d entries", most)
	}
}
