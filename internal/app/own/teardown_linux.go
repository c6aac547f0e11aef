package own

import (
	"errors"
	"hash/crc32"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/workspace"
)

// The plain CLI exits only when its providers have, and with them their ports, locks and logins.
// A proxy outlives its CLI by that teardown, so the next run of the same provider has to wait for it.
//
// The two meet at locks on tfpool's program file, which every run has and nothing needs to create.
// Each provider has a range of bytes there, and a proxy locks the one at its CLI's pid. It does so before
// the CLI starts, since the next run may begin before the proxy has noticed that the CLI is gone.

// longestTeardown is a little more than a provider is given to exit.
const longestTeardown = 2500 * time.Millisecond

// pidCount is above any pid of Linux.
const pidCount = 1 << 22

// rangeOf returns the first byte of a provider's range. Containers may share the file, but not their pids.
func rangeOf(source reattach.Source) int64 {
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return pidCount * int64(crc32.ChecksumIEEE([]byte(namespace+string(source))))
}

func holdTeardownLock(request Request) (release func()) {
	file, err := os.Open(self)
	if err != nil {
		return func() {}
	}
	for _, referral := range request.Referrals {
		_ = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: rangeOf(referral.Source) + int64(request.Pid), Len: 1})
	}
	return func() { _ = file.Close() }
}

// AwaitTeardowns returns when the runs that have ended by now have no backend of these providers left in their own proxies.
func AwaitTeardowns(providers []workspace.Candidate) {
	file, err := os.Open(self)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	deadline := time.Now().Add(longestTeardown)
	var ending []int64
	for _, provider := range providers {
		first := rangeOf(provider.Source)
		for _, at := range lockedBytes(file, first, first+pidCount) {
			if errors.Is(unix.Kill(int(at-first), 0), unix.ESRCH) {
				ending = append(ending, at)
			}
		}
	}
	for _, at := range ending {
		for len(lockedBytes(file, at, at+1)) > 0 && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
	}
}

// lockedBytes asks again on both sides of each lock, since the kernel names only one, and not always the first.
func lockedBytes(file *os.File, from, to int64) []int64 {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: from, Len: to - from}
	if from == to || unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock) != nil || lock.Type == unix.F_UNLCK || lock.Len != 1 {
		return nil
	}
	return slices.Concat(lockedBytes(file, from, lock.Start), []int64{lock.Start}, lockedBytes(file, lock.Start+1, to))
}
