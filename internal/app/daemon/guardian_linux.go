package daemon

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
)

// Hold opens each CLI's output pipes for reading, so that they stay open if the controller
// exits. It reads nothing from them. It returns the number of CLIs.
func (g *guardian) Hold() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	clis := descendantCLIs()
	if len(clis) == 0 {
		g.releaseLocked()
	}
	for _, pid := range clis {
		for _, descriptor := range []int{unix.Stdout, unix.Stderr} {
			path := fmt.Sprintf("/proc/%d/fd/%d", pid, descriptor)
			info, err := os.Stat(path)
			isSamePipe := func(file *os.File) bool {
				known, _ := file.Stat()
				return os.SameFile(known, info)
			}
			if err != nil || info.Mode().Type() != fs.ModeNamedPipe || isSamePipe(os.Stdout) || isSamePipe(os.Stderr) || slices.ContainsFunc(g.pipes, isSamePipe) {
				continue
			}
			if pipe, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0); err == nil {
				g.pipes = append(g.pipes, pipe)
			}
		}
	}
	return len(clis)
}

// Terminate sends SIGTERM to each CLI, on which it stops and saves its state.
func (*guardian) Terminate() {
	for _, pid := range descendantCLIs() {
		_ = unix.Kill(pid, unix.SIGTERM)
	}
}

func descendantCLIs() (clis []int) {
	all, _ := procfs.AllProcs()
	children := map[int][]procfs.ProcStat{}
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil && !caller.Exited(stat) {
			children[stat.PPID] = append(children[stat.PPID], stat)
		}
	}
	queue := children[os.Getpid()]
	for len(queue) > 0 {
		next := queue[0]
		queue = append(queue[1:], children[next.PID]...)
		if cli.FlavourOfName(next.Comm) != cli.Other {
			clis = append(clis, next.PID)
		}
	}
	return clis
}

// discardBacklog empties a pipe that holds 8 KiB or more, so that the CLI does not block
// on a write. It leaves the pipe alone if it has another reader.
func discardBacklog(pipe *os.File) {
	const fillingUp = 8 << 10
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	backlog := 0
	_ = raw.Control(func(descriptor uintptr) { backlog, _ = unix.IoctlGetInt(int(descriptor), unix.TIOCINQ) })
	if backlog >= fillingUp && readersOf(pipe) == 1 && pipe.SetReadDeadline(time.Now().Add(pollInterval)) == nil {
		_, _ = pipe.Read(make([]byte, backlog))
	}
}

func readersOf(pipe *os.File) (readers int) {
	wanted, _ := pipe.Stat()
	links, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, link := range links {
		// The mode of a link in /proc/PID/fd shows whether the file is open for reading.
		if own, err := os.Lstat(link); err == nil && own.Mode()&0o400 != 0 {
			if info, _ := os.Stat(link); os.SameFile(info, wanted) {
				readers++
			}
		}
	}
	return readers
}
