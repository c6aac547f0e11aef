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

// StartDaemon launches a daemon, and returns when it answers. A lock on the log file lets
// only one caller do so at a time. Once it has the lock, it calls needed, and launches
// nothing if that returns false.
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

	stderr, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = stderr.Close() }()
	launcher, err := selfCommand(env, LaunchCommand)
	if err == nil {
		launcher.Stderr = writer
		err = launcher.Run()
	}
	_, _ = writer.Close(), stderr.SetReadDeadline(deadline)
	text, readErr := io.ReadAll(stderr)
	if line, _, _ := bytes.Cut(text, []byte("\n")); len(line) > 0 {
		err = errors.New(strings.TrimPrefix(string(line), "tfpool: "))
	}
	if err := errors.Join(err, readErr); err != nil {
		return fmt.Errorf("the daemon did not start: %w", err)
	}
	return nil
}

// LaunchDaemon starts the daemon. It runs in an intermediate process that exits at once,
// so that the daemon is not a child of the CLI.
func LaunchDaemon() error {
	CloseInheritedOnExec()
	unix.Umask(0o077)
	daemon, err := selfCommand(os.Environ(), "serve", "--"+OnDemandFlag)
	if err != nil {
		return err
	}
	daemon.Stderr = os.Stderr
	return daemon.Start()
}

func selfCommand(env []string, args ...string) (*exec.Cmd, error) {
	path, err := os.Executable()
	return &exec.Cmd{Path: path, Args: append([]string{"tfpool"}, args...), Env: env, Dir: "/", SysProcAttr: &syscall.SysProcAttr{Setsid: true}}, err
}

// ReportReady redirects standard error to the log. That closes the pipe that StartDaemon
// is reading, which tells it that the daemon is ready. A later panic goes to the log.
func ReportReady(log rundir.Log) {
	process.Rename()
	file, err := log.Open()
	if err != nil {
		file, _ = os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	}
	_ = unix.Dup3(int(file.Fd()), unix.Stderr, 0)
	_ = file.Close()
}

// CloseInheritedOnExec marks every descriptor above standard error close-on-exec, so that the
// files this process inherited do not reach its children.
func CloseInheritedOnExec() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if descriptor, err := strconv.Atoi(entry.Name()); err == nil && descriptor > unix.Stderr {
			unix.CloseOnExec(descriptor)
		}
	}
}
