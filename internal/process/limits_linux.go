package process

import (
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// RoomForIdle returns how many idle providers fit into a third of this process's limits on
// threads and on descriptors. The rest is for the CLIs and the providers that are at work.
func RoomForIdle() int {
	const descriptorsEach = 11
	threadsEach := uint64(8 + runtime.GOMAXPROCS(0))
	room := uint64(math.MaxInt32)
	for resource, each := range map[int]uint64{unix.RLIMIT_NPROC: threadsEach, unix.RLIMIT_NOFILE: descriptorsEach} {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil {
			room = min(room, limit.Cur/3/each)
		}
	}
	ofContainer, _ := os.ReadFile("/sys/fs/cgroup/pids.max")
	if limit, err := strconv.ParseUint(strings.TrimSpace(string(ofContainer)), 10, 64); err == nil {
		room = min(room, limit/3/threadsEach)
	}
	return max(1, int(room))
}

// MaxDescriptors returns how many files this process and its children may have open, each.
func MaxDescriptors() int {
	limit := unix.Rlimit{Max: math.MaxInt32}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit)
	return int(min(limit.Max, math.MaxInt32)) // Go programs raise their soft limit to the hard one
}

// TotalMemory returns the cgroup's limit or the machine's memory, whichever is less, or 0 if it cannot tell.
func TotalMemory() int64 {
	total, _ := memlimit.FromSystem()
	if limit, err := memlimit.FromCgroup(); err == nil && limit > 0 {
		total = min(total, limit)
	}
	return int64(total)
}

// FreeMemory returns how much of total, which is from TotalMemory, is free or holds only cached files.
func FreeMemory(total int64) int64 {
	free := total - cgroupMemoryInUse()
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if info, err := proc.Meminfo(); err == nil && info.MemAvailableBytes != nil {
			free = min(free, int64(*info.MemAvailableBytes))
		}
	}
	return free
}

// notReclaimable matches the lines of memory.stat, in either version of cgroups, that count such memory.
var notReclaimable = regexp.MustCompile(`(?m)^(?:anon|total_rss) (\d+)$`)

func cgroupMemoryInUse() int64 {
	self, _ := procfs.Self()
	groups, _ := self.Cgroups()
	for _, group := range groups {
		root := "/sys/fs/cgroup"
		if slices.Contains(group.Controllers, "memory") {
			root += "/memory"
		} else if group.HierarchyID != 0 {
			continue
		}
		// A container may see its own group at the root.
		for _, dir := range []string{root + group.Path, root} {
			stat, _ := os.ReadFile(dir + "/memory.stat")
			if match := notReclaimable.FindSubmatch(stat); match != nil {
				used, _ := strconv.ParseInt(string(match[1]), 10, 64)
				return used
			}
		}
	}
	return 0
}
