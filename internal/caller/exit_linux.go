package caller

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// AwaitExit returns when the process has exited, or ctx has ended.
func (id ID) AwaitExit(ctx context.Context) {
	descriptor, err := unix.PidfdOpen(id.Pid, 0)
	if err != nil { // before Linux 5.3, or in a sandbox
		id.pollForExit(ctx)
		return
	}
	_ = unix.SetNonblock(descriptor, true) // so that Go's poller takes it
	file := os.NewFile(uintptr(descriptor), "pidfd")
	defer func() { _ = file.Close() }()
	defer context.AfterFunc(ctx, func() { _ = file.SetReadDeadline(time.Now()) })()
	raw, err := file.SyscallConn()
	if stat, statErr := statOf(id.Pid); err != nil || statErr != nil || stat.Starttime != id.Started {
		return
	}
	err = raw.Read(func(uintptr) bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(descriptor), Events: unix.POLLIN}}, 0)
		return ready > 0
	})
	if err != nil {
		id.pollForExit(ctx)
	}
}

// pollForExit requires two checks in a row to find the process gone, since a process
// briefly shows as exited while one of its threads calls exec.
func (id ID) pollForExit(ctx context.Context) {
	for seenGone := 0; seenGone < 2 && ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
		seenGone++
		if id.Running() {
			seenGone = 0
		}
	}
}
