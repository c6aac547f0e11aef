package control

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/rundir"
)

// StartDaemon launches a daemon, and returns when it answers. Callers take turns, and
// one whose needed reports false in its turn launches nothing.
func StartDaemon(log rundir.Log, env []string, deadline time.Time, needed func() bool) error {
	var cpu unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_CPU, &cpu) == nil && cpu.Cur != unix.RLIM_INFINITY {
		return errors.New("a daemon would inherit this caller's limit on CPU time, and be killed when it reaches that")
	}
	lock, err := log.Open()
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	for unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		if time.Now().After(deadline) {
			return errors.New("another run is still starting the daemon")
		}
		time.Sleep(5 * time.Millisecond)
	}
	if !needed() {
		return nil
	}

	complaints, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = complaints.Close() }()
	launcher, err := self(env, LaunchCommand)
	if err == nil {
		launcher.Stderr = writer
		err = launcher.Run()
	}
	_, _ = writer.Close(), complaints.SetReadDeadline(deadline)
	text, readErr := io.ReadAll(complaints)
	if line, _, _ := bytes.Cut(text, []byte("\n")); len(line) > 0 {
		err = errors.New(strings.TrimPrefix(string(line), "tfpool: "))
	}
	if err := errors.Join(err, readErr); err != nil {
		return fmt.Errorf("the daemon did not start: %w", err)
	}
	return nil
}

// LaunchDaemon is the short-lived parent of a daemon, so that the daemon is no child of the CLI.
func LaunchDaemon() error {
	KeepDescriptors()
	unix.Umask(0o077)
	daemon, err := self(os.Environ(), "serve", "--"+OnDemandFlag)
	if err != nil {
		return err
	}
	daemon.Stderr = os.Stderr
	return daemon.Start()
}

func self(env []string, args ...string) (*exec.Cmd, error) {
	path, err := os.Executable()
	return &exec.Cmd{Path: path, Args: append([]string{"tfpool"}, args...), Env: env, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setsid: true}}, err
}

// ReportReady tells the caller of StartDaemon that all is well. A crash is printed to the log from then on.
func ReportReady(log rundir.Log) {
	process.Rename()
	file, err := log.Open()
	if err != nil {
		file, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	}
	_ = unix.Dup3(int(file.Fd()), unix.Stderr, 0)
	_ = file.Close()
}

// KeepDescriptors stops the files that this process inherited from reaching its children.
func KeepDescriptors() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if descriptor, err := strconv.Atoi(entry.Name()); err == nil && descriptor > unix.Stderr {
			unix.CloseOnExec(descriptor)
		}
	}
}
