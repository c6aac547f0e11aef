//go:build !race

package replies

import (
	"encoding/binary"
	"runtime"
	"testing"

	"github.com/tfpool/tfpool/internal/cache"
)

// A daemon that runs for months fills its Store, mostly with validations.
func TestLargeNumbersOfRepliesLeaveRoomInADaemonOf150MiB(t *testing.T) {
	const allowed = (150 - 60) << 20 / 2 // less the program and the calls in flight; the heap doubles between collections
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	for _, size := range []int{8, 1 << 20} {
		before, s := heap(), New(MaxBytes, MaxBytes, nil)
		for i := range 3 * MaxBytes / 2 / (size + entryOverhead) {
			message := make([]byte, size)
			binary.BigEndian.PutUint64(message, uint64(i))
			keep(t, s, cache.LocalKey(message[:8]), message)
		}
		if held := heap() - before; held > allowed {
			t.Errorf("%d replies of %d bytes hold %d MiB", s.Stats().Entries, size, held>>20)
		}
		runtime.KeepAlive(s)
	}
}
