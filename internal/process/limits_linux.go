package process

import (
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// RoomForIdle returns how many idle providers fit into a third of this process's limits on
// threads and on descriptors. The rest is for the CLIs and the providers that are at work.
func RoomForIdle() int {
	const descriptorsEach = 8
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
