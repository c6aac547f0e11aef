package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/rundir"
)

// Footprint is all that a daemon holds.
type Footprint struct {
	Children, Zombies, Descriptors, Goroutines int
	Files                                      []string
}

// Footprint takes the least of several looks, since asking for the status adds to it.
func (d *Daemon) Footprint() Footprint {
	d.lab.Helper()
	inDir, _ := filepath.Glob(d.Dir + "/*")
	inDir = slices.DeleteFunc(inDir, func(path string) bool { return rundir.IsKept(filepath.Base(path)) })
	inTemp, _ := filepath.Glob(d.lab.Temp + "/*")
	pid := d.Pid()
	live, zombies := d.lab.ChildrenOf(pid)
	least := Footprint{len(live), len(zombies), d.lab.Descriptors(pid), d.Status().Goroutines, append(inDir, inTemp...)}
	for range 5 {
		least.Descriptors, least.Goroutines = min(least.Descriptors, d.lab.Descriptors(pid)), min(least.Goroutines, d.Status().Goroutines)
	}
	return least
}

// Descriptors counts a process's open files.
func (l *Lab) Descriptors(pid int) int {
	l.Helper()
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	l.Check(err)
	return len(entries)
}

// ChildrenOf returns the children of some processes, as the kernel lists them.
func (l *Lab) ChildrenOf(parents ...int) (live, zombies []int) {
	l.Helper()
	all, err := procfs.AllProcs()
	l.Check(err)
	for _, proc := range all {
		switch stat, err := proc.Stat(); {
		case err != nil || !slices.Contains(parents, stat.PPID):
		case caller.Exited(stat):
			zombies = append(zombies, stat.PID)
		default:
			live = append(live, stat.PID)
		}
	}
	return live, zombies
}

// Running returns the live processes of the lab whose command line begins with the given words.
func (l *Lab) Running(words ...string) (pids []int) {
	l.Helper()
	all, err := procfs.AllProcs()
	l.Check(err)
	for _, proc := range all {
		if args, _ := proc.CmdLine(); len(args) < len(words) || !slices.Equal(args[:len(words)], words) {
			continue
		}
		if env, _ := proc.Environ(); slices.Contains(env, "HOME="+l.Home) {
			pids = append(pids, proc.PID)
		}
	}
	return pids
}

// Freeze returns when all threads of a process have stopped. Call thaw to let it go on.
func (l *Lab) Freeze(pid int) (thaw func()) {
	l.Helper()
	l.Check(syscall.Kill(pid, syscall.SIGSTOP))
	l.Await("the process stops", func() bool {
		threads, err := procfs.AllThreads(pid)
		l.Check(err)
		return !slices.ContainsFunc(threads, func(thread procfs.Proc) bool {
			stat, err := thread.Stat()
			return err == nil && stat.State != "T"
		})
	})
	return func() { _ = syscall.Kill(pid, syscall.SIGCONT) } // it may have been killed
}

// OwnProxies returns the runs' own proxies that are running in the lab.
func (l *Lab) OwnProxies() []int { return l.Running("tfpool", "own-proxy") }

// OwnMemory returns a process's anonymous memory in bytes, or 0 if it is gone.
func OwnMemory(pid int) int64 {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	status, _ := proc.NewStatus()
	return int64(status.RssAnon)
}
