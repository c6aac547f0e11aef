package audit

import (
	"slices"
	"sync"

	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/watch"
)

// recorder is the proxy's Auditor.
type recorder struct {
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
	// named holds the paths that strings in its calls could mean.
	named    map[string]bool
	evidence watch.Evidence
}

func (r *recorder) Launcher(source reattach.Source, program string, in *key.Context) ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.providers[source] == nil {
		watcher, err := watch.New()
		if err != nil {
			return nil, err
		}
		r.providers[source] = &record{watcher: watcher, program: program, started: in, named: map[string]bool{}}
	}
	return r.providers[source].watcher.Launcher(), nil
}

func (r *recorder) Configuring(source reattach.Source, in *key.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.providers[source].configured = append(r.providers[source].configured, in)
}

func (r *recorder) Calling(source reattach.Source, arguments []protocol.String) {
	r.mu.Lock()
	defer r.mu.Unlock()
	of := r.providers[source]
	for _, s := range arguments {
		for _, path := range of.started.PathsNamedBy(s) {
			of.named[path] = true
		}
	}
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
