package audit

import (
	"path/filepath"
	"slices"
	"sync"

	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/watch"
)

// recorder is the proxy's Auditor.
type recorder struct {
	// dir is the CLI's working directory.
	dir string

	mu        sync.Mutex
	providers map[reattach.Source]*record
}

// record is what is known of one provider, over all its processes.
type record struct {
	watcher *watch.Watcher
	program string
	// started is the context of its first process, and configured those of its Configure calls.
	started    *key.Context
	configured []*key.Context
	// named counts, for each path, the calls in flight that could mean it. Configuring counts the Configure calls.
	named       map[string]int
	configuring int
	evidence    watch.Evidence
}

func (r *recorder) Launcher(source reattach.Source, program string, in *key.Context) ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.providers[source] == nil {
		watcher, err := watch.New(func(path string) bool { return r.isAsked(source, path) })
		if err != nil {
			return nil, err
		}
		r.providers[source] = &record{watcher: watcher, program: program, started: in, named: map[string]int{}}
	}
	return r.providers[source].watcher.Launcher(), nil
}

func (r *recorder) locked(source reattach.Source, do func(*record)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do(r.providers[source])
}

func (r *recorder) Configuring(source reattach.Source, in *key.Context) (end func()) {
	r.locked(source, func(of *record) { of.configured, of.configuring = append(of.configured, in), of.configuring+1 })
	return func() { r.locked(source, func(of *record) { of.configuring-- }) }
}

func (r *recorder) Calling(source reattach.Source, arguments []protocol.String) (end func()) {
	count := func(change int) {
		r.locked(source, func(of *record) {
			for _, s := range arguments {
				for _, path := range of.started.PathsNamedBy(s) {
					if of.named[path] += change; of.named[path] == 0 {
						delete(of.named, path)
					}
				}
			}
		})
	}
	count(1)
	return func() { count(-1) }
}

// isAsked reports a file that a call in flight names, which the provider then reads again for each
// call. Nothing counts during a Configure: a resource may well name the file that holds the login.
func (r *recorder) isAsked(source reattach.Source, path string) (asked bool) {
	r.locked(source, func(of *record) {
		// A directory counts only inside the working one, since a string such as "/" is seldom meant as one.
		for asked = of.named[path] > 0; !asked && filepath.Dir(path) != r.dir && isWithin(filepath.Dir(path), r.dir); asked = of.named[path] > 0 {
			path = filepath.Dir(path)
		}
		asked = asked && of.configuring == 0
	})
	return asked
}

func (r *recorder) close() {
	for _, of := range r.providers {
		of.evidence = of.watcher.Close()
	}
}

// holds reports whether one of the provider's keys holds a path.
func (r *record) holds(path string) bool {
	return r.started.Holds(path) || slices.ContainsFunc(r.configured, func(in *key.Context) bool { return in.Holds(path) })
}
