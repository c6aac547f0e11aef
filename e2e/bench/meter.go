package main

import (
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/internal/app/own"
)

// tick is the unit of the CPU times in /proc.
const tick = 10 * time.Millisecond

// meter adds up what one way uses: every descendant of this process, but for moto and the other ways'
// residents. This process adopts orphans, so neither a detached process nor one that has exited escapes it.
type meter struct {
	lab                *rig.Lab
	residents, leftOut []int
}

// newMeter counts one resident, or none if that is 0.
func (b *bench) newMeter(resident int) meter {
	return meter{lab: b.Lab, residents: b.residents, leftOut: slices.DeleteFunc(slices.Clone(b.residents), func(pid int) bool { return pid == resident })}
}

func allProcesses() (stats []procfs.ProcStat) {
	all, _ := procfs.AllProcs()
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil {
			stats = append(stats, stat)
		}
	}
	return stats
}

// children includes those that were adopted, and those that wait to be reaped.
func children() (pids []int) {
	self := os.Getpid()
	for _, stat := range allProcesses() {
		if stat.PPID == self {
			pids = append(pids, stat.PID)
		}
	}
	return pids
}

func (m meter) family() (members []procfs.ProcStat) {
	stats, parents := allProcesses(), []int{os.Getpid()}
	for i := 0; i < len(parents); i++ {
		for _, stat := range stats {
			if stat.PPID == parents[i] && !slices.Contains(m.leftOut, stat.PID) {
				members, parents = append(members, stat), append(parents, stat.PID)
			}
		}
	}
	return members
}

// settle reaps the orphans, waits until the resident has finished what it does after a run, and
// returns the CPU time so far. Call it while no command runs, or it would take that one's exit code.
func (m meter) settle() time.Duration {
	m.lab.Await("all that a run started has exited", func() bool {
		orphans := slices.DeleteFunc(children(), func(pid int) bool { return slices.Contains(m.residents, pid) })
		for _, pid := range orphans {
			_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
		}
		return len(orphans) == 0
	})
	total := m.cpu()
	m.lab.Await("the daemon is idle", func() bool {
		before := total
		time.Sleep(5 * tick)
		total = m.cpu()
		return total == before
	})
	return total
}

func (m meter) cpu() time.Duration {
	var reaped syscall.Rusage
	m.lab.Check(syscall.Getrusage(syscall.RUSAGE_CHILDREN, &reaped))
	total := time.Duration(reaped.Utime.Nano() + reaped.Stime.Nano())
	for _, stat := range m.family() {
		total += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
	}
	return total
}

// ownCPU is a process's CPU time without its children's, and finer than /proc has it.
func (b *bench) ownCPU(pid int) time.Duration {
	const scheduledTime = 2
	var spent unix.Timespec
	b.Check(unix.ClockGettime(int32(^pid<<3|scheduledTime), &spent)) // the clock that clock_getcpuclockid(3) names
	return time.Duration(spent.Nano())
}

// peakResident is the most memory that a process has ever had, its program included, in bytes.
func (b *bench) peakResident(pid int) int64 {
	proc, err := procfs.NewProc(pid)
	b.Check(err)
	status, err := proc.NewStatus()
	b.Check(err)
	return int64(status.VmHWM)
}

// memory is proportional (PSS), in bytes.
type memory struct {
	total int64
	// ownProxy is that of the largest run's own proxy, without its providers.
	ownProxy int64
}

// peakDuring samples memory, which takes time from what is measured.
func (m meter) peakDuring(interval time.Duration, work func()) (peak memory) {
	done := make(chan struct{})
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for {
			peak = peak.orMore(m.memory())
			select {
			case <-done:
				return
			case <-time.After(interval):
			}
		}
	})
	func() {
		defer close(done)
		work()
	}()
	sampler.Wait()
	return peak
}

func (m memory) orMore(other memory) memory {
	return memory{total: max(m.total, other.total), ownProxy: max(m.ownProxy, other.ownProxy)}
}

func (m meter) memory() (now memory) {
	for _, stat := range m.family() {
		proc, err := procfs.NewProc(stat.PID)
		if err != nil || stat.State == "Z" {
			continue
		}
		rollup, _ := proc.ProcSMapsRollup()
		now.total += int64(rollup.Pss)
		if args, _ := proc.CmdLine(); slices.Equal(args, []string{"tfpool", own.Command}) {
			now.ownProxy = max(now.ownProxy, int64(rollup.Pss))
		}
	}
	return now
}
