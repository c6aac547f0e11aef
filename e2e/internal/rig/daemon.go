package rig

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/proxy"
)

// Daemon is a running "tfpool serve".
type Daemon struct {
	// Job is nil if a shim starts the daemon.
	*Job
	lab *Lab
	Dir string
	// Reattach is the variable that "tfpool env" exports, as NAME=value.
	Reattach string
}

// Provider returns the flag that serves a real provider.
func (l *Lab) Provider(provider tools.Tool) string {
	l.Helper()
	return "--provider=" + provider.Source() + "=" + l.Tool(provider)
}

// Tfpool starts a tfpool command.
func (l *Lab) Tfpool(args ...string) *Job {
	l.Helper()
	return l.Start(exec.Command(l.Programs.Tfpool(), args...))
}

// Serve starts a daemon in a new directory.
func (l *Lab) Serve(flags ...string) *Daemon {
	l.Helper()
	return l.ServeIn(filepath.Join(l.NewDir("d"), "pool"), flags...)
}

// ServeIn starts a daemon as the README does. At the end of the test, it must
// stop cleanly and leave nothing.
func (l *Lab) ServeIn(dir string, flags ...string) *Daemon {
	l.Helper()
	d := &Daemon{Job: l.Tfpool(append([]string{"serve", "--dir", dir}, flags...)...), lab: l, Dir: dir}
	l.Await("the daemon is there", func() bool { return !d.Running() || d.Command("status").Wait().Code == 0 })
	if !d.Running() {
		l.Fatalf("%v", d.Wait())
	}
	const script = `eval "$("$0" env --dir "$1")" && printf TF_REATTACH_PROVIDERS=%s "$TF_REATTACH_PROVIDERS"`
	d.Reattach = l.Start(exec.Command("sh", "-c", script, l.Programs.Tfpool(), dir)).Succeed().Stdout
	l.Cleanup(func() {
		if d.Running() && Alive(d.Pid()) { // the Job learns of an exit a moment after it
			d.Force()
		} else if result := d.Wait(); result.Code > 0 { // such as the race detector's
			l.Errorf("%v", result)
		}
	})
	return d
}

// Command starts a tfpool command that addresses the daemon.
func (d *Daemon) Command(args ...string) *Job {
	d.lab.Helper()
	return d.lab.Tfpool(append(args, "--dir", d.Dir)...)
}

// Status returns the output of "tfpool status --json".
func (d *Daemon) Status() (status control.Status) {
	d.lab.Helper()
	d.lab.Check(json.Unmarshal([]byte(d.Command("status", "--json").Succeed().Stdout), &status))
	return status
}

// Settle waits until no run is connected and no backend is on its way out.
func (d *Daemon) Settle() (status control.Status) {
	d.lab.Helper()
	d.lab.Await("the daemon settles", func() bool {
		status = d.Status()
		return status.Runs == 0 && !slices.ContainsFunc(status.Backends, func(b proxy.BackendStatus) bool { return b.State != "idle" })
	})
	return status
}

// Configured returns the configured backends, once the daemon has settled.
func (d *Daemon) Configured() []proxy.BackendStatus {
	d.lab.Helper()
	return slices.DeleteFunc(d.Settle().Backends, func(b proxy.BackendStatus) bool { return !b.Configured })
}

// Pid returns the daemon's process id.
func (d *Daemon) Pid() int {
	if d.Job == nil {
		return d.Status().Pid
	}
	return d.Job.Pid()
}

// Log returns the log in the daemon's directory.
func (d *Daemon) Log() string {
	log, _ := os.ReadFile(filepath.Join(d.Dir, rundir.LogName))
	return string(log)
}

// Children returns the daemon's live child processes, as the kernel lists them.
func (d *Daemon) Children() (pids []int) {
	d.lab.Helper()
	pids, _ = d.lab.ChildrenOf(d.Pid())
	return pids
}

// Stop runs "tfpool stop", and checks that nothing is left when it returns.
func (d *Daemon) Stop(flags ...string) {
	d.lab.Helper()
	if result := d.TryStop(flags...); result.Code != 0 {
		d.lab.Fatalf("%v", result)
	}
}

// Force is Stop with --force, for a daemon whose runs may or may not have ended.
func (d *Daemon) Force() {
	d.lab.Helper()
	if result := d.TryStop("--force"); result.Code != 0 && !strings.Contains(result.Stderr, "had to interrupt") {
		d.lab.Fatalf("%v", result)
	}
}

// TryStop is Stop, whatever the exit code of "tfpool stop".
func (d *Daemon) TryStop(flags ...string) Result {
	d.lab.Helper()
	return d.StopWhile(func() {}, flags...)
}

// StopWhile is TryStop, and calls meanwhile once "tfpool stop" has been started.
func (d *Daemon) StopWhile(meanwhile func(), flags ...string) Result {
	d.lab.Helper()
	processes := append(d.Children(), d.Pid())
	stop := d.Command(append([]string{"stop"}, flags...)...)
	meanwhile()
	result := stop.Wait()
	for _, pid := range processes {
		if Alive(pid) {
			d.lab.Errorf("process %d outlived stop", pid)
		}
	}
	left, err := os.ReadDir(d.Dir)
	mayStay := func(entry os.DirEntry) bool { return rundir.IsKept(entry.Name()) }
	if left = slices.DeleteFunc(left, mayStay); err != nil || len(left) > 0 {
		d.lab.Errorf("stop left %v (%v)", left, err)
	}
	if d.Job != nil {
		d.Succeed()
	} else if log := d.Log(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
		d.lab.Errorf("%s", log)
	}
	return result
}

// Alive reports whether a process exists and has not exited.
func Alive(pid int) bool {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := proc.Stat()
	return err == nil && !caller.Exited(stat)
}
