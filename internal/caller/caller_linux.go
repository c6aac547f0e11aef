package caller

import (
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/tfpool/tfpool/internal/environ"
)

// PeerOf returns the process that opened a unix socket connection.
func PeerOf(conn net.Conn) (Peer, error) {
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return Peer{}, errors.New("not a unix socket")
	}
	raw, err := unixConn.SyscallConn()
	if err != nil {
		return Peer{}, err
	}
	var cred *unix.Ucred
	var credErr error
	err = raw.Control(func(fd uintptr) { cred, credErr = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err := errors.Join(err, credErr); err != nil {
		return Peer{}, err
	}
	return Peer{Pid: int(cred.Pid), UID: int(cred.Uid)}, nil
}

// Identify checks that the peer runs as the same user as this process, and returns its ID.
func Identify(peer Peer) (ID, error) {
	if peer.UID != os.Geteuid() {
		return ID{}, fmt.Errorf("%w: it has uid %d, and tfpool has uid %d", ErrOtherUser, peer.UID, os.Geteuid())
	}
	if peer.Pid == 0 {
		return ID{}, fmt.Errorf("%w: its pid namespace is not tfpool's", ErrOtherNamespace)
	}
	stat, err := statOf(peer.Pid)
	if err != nil {
		return ID{}, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return ID{Pid: peer.Pid, Started: stat.Starttime}, nil
}

// SharesPids reports whether the peer is in this process's pid namespace.
func SharesPids(peer Peer) bool {
	proc, err := procfs.NewProc(peer.Pid)
	if err != nil {
		return false
	}
	status, err := proc.NewStatus()
	return err == nil && len(status.NSpids) <= 1
}

// Running reports whether the process has not exited yet.
func (id ID) Running() bool {
	stat, err := statOf(id.Pid)
	return err == nil && stat.Starttime == id.Started && !Exited(stat)
}

// Exited reports whether all threads of a process have ended. Its state is only that of the main
// thread, which is a zombie while another thread still closes the process's files, or calls exec.
func Exited(stat procfs.ProcStat) bool { return stat.State == "Z" && stat.NumThreads <= 1 }

func statOf(pid int) (procfs.ProcStat, error) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return proc.Stat()
}

// Read returns the context of a process.
func Read(id ID) (*Caller, error) {
	dir := "/proc/" + strconv.Itoa(id.Pid) + "/"
	for _, view := range []struct{ link, name string }{
		{"ns/mnt", "mount namespace"}, {"ns/net", "network namespace"}, {"ns/pid", "pid namespace"}, {"root", "root directory"},
	} {
		theirs, theirErr := os.Stat(dir + view.link)
		ours, ourErr := os.Stat("/proc/self/" + view.link)
		if err := errors.Join(theirErr, ourErr); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
		}
		if !os.SameFile(theirs, ours) {
			return nil, fmt.Errorf("%w: its %s is not tfpool's", ErrOtherNamespace, view.name)
		}
	}
	c, err := readContext(dir)
	if err == nil && !id.Running() { // the pid may have been reused during the read
		err = errors.New("it has exited")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	c.pid, c.Ancestors, c.Started = id.Pid, ancestorsOf(id.Pid), id.startTime()
	for _, descriptor := range []string{"fd/1", "fd/2"} {
		if info, err := os.Stat(dir + descriptor); err == nil {
			c.Outputs = append(c.Outputs, info)
		}
	}
	return c.Located()
}

// startTime is when the process began to run its present program. It is at most a tick late, and
// never early. A shell may have had the pid for long before, so it goes by the oldest of the other
// threads: exec ends them all, and a Go program such as the CLI starts a lasting one before its main.
func (id ID) startTime() time.Time {
	threads, _ := procfs.AllThreads(id.Pid)
	var starts []uint64
	for _, thread := range threads {
		if stat, err := thread.Stat(); err == nil && thread.PID != id.Pid {
			starts = append(starts, stat.Starttime)
		}
	}
	started := id.Started
	if len(starts) > 0 {
		started = slices.Min(starts)
	}
	const tick = 10 * time.Millisecond // the unit of /proc on every architecture
	var sinceBoot unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &sinceBoot)
	return time.Now().Add(time.Duration(started+1)*tick - time.Duration(sinceBoot.Nano()))
}

var umaskLine = regexp.MustCompile(`(?m)^Umask:\s+([0-7]{1,4})$`)

func readContext(dir string) (*Caller, error) {
	env, envErr := os.ReadFile(dir + "environ")
	args, argsErr := os.ReadFile(dir + "cmdline")
	status, statusErr := os.ReadFile(dir + "status")
	cwd, cwdErr := os.Readlink(dir + "cwd")
	cwdInfo, cwdInfoErr := os.Stat(dir + "cwd")
	if err := errors.Join(envErr, argsErr, statusErr, cwdErr, cwdInfoErr); err != nil {
		return nil, err
	}
	match := umaskLine.FindSubmatch(status)
	if match == nil {
		return nil, errors.New("the kernel does not show its umask (Linux 4.7 or later does)")
	}
	umask, err := strconv.ParseInt(string(match[1]), 8, 0)
	if err != nil {
		return nil, err
	}
	return &Caller{Env: environ.New(splitNUL(env)), Dir: cwd, DirInfo: cwdInfo, Umask: int(umask), Args: splitNUL(args), Program: dir + "exe", cwdLink: dir + "cwd"}, nil
}

func splitNUL(data []byte) []string {
	return strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
}

func ancestorsOf(pid int) (ancestors []int) {
	const maxDepth = 256 // a reused pid could make a loop
	for range maxDepth {
		stat, err := statOf(pid)
		if err != nil || stat.PPID <= 1 {
			break
		}
		pid = stat.PPID
		ancestors = append(ancestors, pid)
	}
	return ancestors
}
