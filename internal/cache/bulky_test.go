//go:build !race

package cache

import (
	"fmt"
	"os"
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

func TestLargeNumbersOfEntriesStayUpToTheirLimit(t *testing.T) {
	dir, made := filepath.Join(t.TempDir(), format), 1
	limittest.Sparse(t, dir+"/0", "", 0)
	limittest.BothSides(t, "entries", 10000, 64<<20, func(count int) bool {
		for ; made < count-1; made++ {
			check(t, os.Link(dir+"/0", fmt.Sprint(dir, "/", made)))
		}
		Open(filepath.Dir(dir)).Put(key, nil)
		left, err := os.ReadDir(dir)
		check(t, err)
		return len(left) == count
	})
}
