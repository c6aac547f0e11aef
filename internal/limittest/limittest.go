// Package limittest tries a size limit from both sides. Only tests import it.
package limittest

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// BothSides checks that a size of limit is accepted, and that one more is not. Neither attempt may
// allocate over maxAllocated bytes in all, or take more CPU time than 10 s and 100 ns for each unit of size.
// That leaves room for a slow machine with the race detector, and a busy one does not add to CPU time.
func BothSides(t *testing.T, what string, limit int, maxAllocated uint64, accepts func(size int) bool) {
	t.Helper()
	maxCPU := 10*time.Second + time.Duration(limit)*100*time.Nanosecond
	for _, size := range []int{limit, limit + 1} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		began := cpuTime(t)
		accepted := accepts(size)
		if took := cpuTime(t) - began; took > maxCPU {
			t.Errorf("%s of %d: it took %s of CPU, want at most %s", what, size, took, maxCPU)
		}
		runtime.ReadMemStats(&after)
		if accepted != (size == limit) {
			t.Errorf("%s of %d: accepted: %t", what, size, accepted)
		}
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > maxAllocated {
			t.Errorf("%s of %d: %d bytes were allocated, want at most %d", what, size, allocated, maxAllocated)
		}
	}
}

func cpuTime(t *testing.T) time.Duration {
	t.Helper()
	var usage syscall.Rusage
	check(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// Sparse writes text to a file, and fills it up to size with zeros that take no room on disk.
func Sparse(t *testing.T, path, text string, size int) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o644))
	check(t, os.Truncate(path, int64(size)))
}

// Padded writes text to a file, and fills it up to size with spaces.
func Padded(t *testing.T, path, text string, size int) {
	t.Helper()
	Sparse(t, path, text+strings.Repeat(" ", size-len(text)), size)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
