package process

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// ReapOrphans makes this process a subreaper, so that orphaned descendants become its
// children, and reaps them until ctx ends. All its other children must come from
// StartCommand.
func ReapOrphans(ctx context.Context) {
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	defer signal.Stop(exits)
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // without it, only pid 1 inherits any
	for {
		for pid := nextExited(); pid != 0; pid = nextExited() {
			if !reapUnclaimed(pid) {
				time.Sleep(time.Millisecond) // waitid keeps returning this child until WaitCommand reaps it
			}
		}
		if ctx.Err() != nil {
			return
		}
		select {
		case <-exits:
		case <-ctx.Done():
		}
	}
}

// childInfo is the start of siginfo_t for SIGCHLD. unix.Siginfo does not expose the pid.
type childInfo struct {
	_   [3]int32
	_   [0]uintptr
	pid int32
}

// nextExited returns an exited child without reaping it, or 0. It never returns the
// reattach.Anchor, because waitid skips children that have no exit signal.
func nextExited() int {
	var info unix.Siginfo
	if unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != nil {
		return 0
	}
	return int((*childInfo)(unsafe.Pointer(&info)).pid)
}

func reapUnclaimed(pid int) bool {
	starting.Lock()
	defer starting.Unlock()
	mu.Lock()
	defer mu.Unlock()
	if claimed[pid] != nil {
		return false
	}
	_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil)
	return true
}

func childrenOf(pid int) (children []int) {
	lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, list := range lists {
		text, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(field)
			children = append(children, child)
		}
	}
	if len(lists) == 0 { // some kernels are built without them
		all, _ := procfs.AllProcs()
		for _, other := range all {
			if stat, _ := other.Stat(); stat.PPID == pid {
				children = append(children, other.PID)
			}
		}
	}
	return children
}

// KillLeftovers kills the programs that attached providers left running, which this
// process has inherited as subreaper. It spares those that left the process group, as
// agents do, since they are meant to keep running.
func KillLeftovers() {
	killChildren(func(group int) bool { return group == unix.Getpgrp() })
}

// KillDescendants is KillLeftovers that spares none.
func KillDescendants() { killChildren(func(int) bool { return true }) }

func killChildren(inGroup func(int) bool) {
	const maxDepth = 100 // killing a process makes its children ours, for the next round
	for range maxDepth {
		leftovers := slices.DeleteFunc(childrenOf(os.Getpid()), func(pid int) bool {
			group, err := unix.Getpgid(pid)
			return err != nil || !inGroup(group)
		})
		if len(leftovers) == 0 {
			return
		}
		for _, pid := range leftovers {
			if unix.Kill(pid, unix.SIGKILL) == nil {
				_, _ = unix.Wait4(pid, nil, unix.WALL, nil)
			}
		}
	}
}
