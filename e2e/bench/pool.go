package main

import (
	"path/filepath"
	"syscall"

	"github.com/tfpool/tfpool/e2e/internal/rig"
)

// pool is a daemon with a cache that nothing else uses.
type pool struct {
	daemon *rig.Daemon
	cache  string
}

func cacheAt(dir string) string { return "TFPOOL_CACHE_DIR=" + dir }

// serve starts a daemon for the rest of the workload.
func (b *bench) serve(cache string, env []string, args ...string) pool {
	p := pool{daemon: b.With(env...).With(cacheAt(cache)).Serve(args...), cache: cache}
	b.residents = append(b.residents, p.daemon.Pid())
	return p
}

// serveAWS begins with a warmed cache, which only shortens the warming up.
func (b *bench) serveAWS() pool { return b.serve(b.copyOf(b.warmedCache()), nil) }

// onDemand has no daemon until a shim starts one.
func (b *bench) onDemand(cache string) pool { return pool{daemon: b.OnDemand(), cache: cache} }

// restored copies a cache as if to another machine, where the entries that are tied to this one are of no use.
func (b *bench) restored(cache string) string {
	dir := b.copyOf(cache)
	tied, err := filepath.Glob(dir + "/*/local-*")
	b.Check(err)
	for _, entry := range tied {
		b.remove(entry)
	}
	return dir
}

// shim returns the workspace with the shim on PATH.
func (p pool) shim(w rig.Workspace) rig.Workspace { return w.Shimmed(p.daemon).With(cacheAt(p.cache)) }

// stop ends a daemon that a shim started, as the end of a CI job or a pod does.
func (p pool) stop() { p.daemon.Command("stop").Succeed() }

// warmUp repeats a job until it finds a warm backend. The daemon keeps none until
// it has copied the package, which it does in the background.
func (b *bench) warmUp(p pool, job func()) {
	const tries = 10
	for range tries {
		before := p.daemon.Status().Sessions.Hits
		job()
		b.newMeter(p.daemon.Pid()).settle()
		if p.daemon.Status().Sessions.Hits > before {
			syscall.Sync() // or the disk would be busy with the copy during the first turns
			return
		}
	}
	b.Fatalf("%d runs found no warm backend:\n%s", tries, p.daemon.Command("status").Wait().Stdout)
}
