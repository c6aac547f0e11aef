package own

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/sharing"
)

// self is this very program, even if its file has been replaced.
const self = "/proc/self/exe"

// Start launches a proxy for this process, which is about to become the CLI. The proxy inherits
// all that a provider would, but not the output: a caller may be waiting for that to be closed.
func Start(config *settings.Settings, request Request) (response Response, err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return response, fmt.Errorf("the run's own proxy did not start: %w", err)
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "own proxy"), os.NewFile(uintptr(ends[1]), "shim")
	defer func() { _ = ours.Close() }()
	cmd := &exec.Cmd{Path: self, Args: []string{"tfpool", Command}, Env: append(os.Environ(), config.ForDaemon()...), Stdin: os.Stdin, Stdout: theirs}
	if request.Account.To == settings.AccountToStderr {
		cmd.Stderr = os.Stderr
	}
	err = cmd.Start()
	if err = errors.Join(err, theirs.Close()); err == nil {
		err = errors.Join(json.NewEncoder(ours).Encode(request), json.NewDecoder(ours).Decode(&response))
	}
	if err != nil {
		return response, fmt.Errorf("the run's own proxy did not start: %w", err)
	}
	return response, nil
}

// The plain CLI exits only when its providers have, and with them their ports, locks and logins.
// A proxy outlives its CLI by that teardown, so the next run of the same provider has to wait for it.
// The two meet at a lock on tfpool's program file, which every run has and nothing needs to create.

// longestTeardown is a little more than a provider is given to exit.
const longestTeardown = 2500 * time.Millisecond

// lockFor gives each provider one byte of the file.
func lockFor(referral sharing.Referral, kind int16) *unix.Flock_t {
	return &unix.Flock_t{Type: kind, Start: int64(crc32.ChecksumIEEE([]byte(referral.Source))), Len: 1}
}

func holdTeardownLock(referrals []sharing.Referral) (release func()) {
	file, err := os.Open(self)
	if err != nil {
		return func() {}
	}
	for _, referral := range referrals {
		_ = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, lockFor(referral, unix.F_RDLCK))
	}
	return func() { _ = file.Close() }
}

func awaitTeardowns(referrals []sharing.Referral) {
	file, err := os.Open(self)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	isHeld := func(referral sharing.Referral) bool {
		lock := lockFor(referral, unix.F_WRLCK)
		return unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, lock) == nil && lock.Type != unix.F_UNLCK
	}
	for deadline := time.Now().Add(longestTeardown); slices.ContainsFunc(referrals, isHeld) && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
}
