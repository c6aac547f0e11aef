package main

import (
	"slices"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/tfpool/tfpool/e2e/internal/rig"
)

// meter adds up what a contender's CLIs and resident processes use, with all their descendants.
type meter struct {
	mu        sync.Mutex
	residents []int
	running   map[int]bool
	cliCPU    time.Duration
}

func (m *meter) watch(pid int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.residents = append(m.residents, pid)
}

// run returns the time that a CLI took.
func (m *meter) run(w rig.Workspace, args ...string) time.Duration {
	job := w.Go(args...)
	m.mu.Lock()
	m.running[job.Pid()] = true
	m.mu.Unlock()
	result := job.Succeed()
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.running, job.Pid())
	m.cliCPU += result.CPU
	return result.Elapsed
}

func (m *meter) family() (members []procfs.ProcStat) {
	m.mu.Lock()
	pids := slices.Clone(m.residents)
	for pid := range m.running {
		pids = append(pids, pid)
	}
	m.mu.Unlock()
	all, _ := procfs.AllProcs()
	var stats []procfs.ProcStat
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil {
			stats = append(stats, stat)
		}
	}
	for i := 0; i < len(pids); i++ {
		for _, stat := range stats {
			if stat.PID == pids[i] {
				members = append(members, stat)
			} else if stat.PPID == pids[i] {
				pids = append(pids, stat.PID)
			}
		}
	}
	return members
}

// cpu is the total so far. Call it while no CLI runs.
func (m *meter) cpu() time.Duration {
	const tick = 10 * time.Millisecond
	total := m.cliCPU
	for _, stat := range m.family() {
		total += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
	}
	return total
}

// peakDuring samples proportional memory, which takes time from what is measured.
func (m *meter) peakDuring(interval time.Duration, work func()) (peak int64) {
	done := make(chan struct{})
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for {
			peak = max(peak, m.memory())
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

func (m *meter) memory() (total int64) {
	for _, stat := range m.family() {
		if proc, err := procfs.NewProc(stat.PID); err == nil {
			rollup, _ := proc.ProcSMapsRollup()
			total += int64(rollup.Pss)
		}
	}
	return total
}
