package backend

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"path"
	"time"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/semaphore"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/providerlog"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/spans"
)

// Provider is a program that is served. It does not change once its Protocol is known.
type Provider struct {
	Source reattach.Source
	// Version is "" if it is not known.
	Version  string
	Program  catalog.Program
	Profile  *profile.Profile
	Protocol *protocol.Protocol
	// Referred says why a run's own proxy serves the provider. It is "" in any other proxy.
	Referred sharing.Reason
}

// Starter starts all backends of one proxy.
type Starter struct {
	// Dir is as for process.Start.
	Dir    *rundir.Dir
	Cache  *cache.Cache
	Log    *slog.Logger
	Tracer trace.Tracer
	Ledger *ledger.Ledger
	// FreezeTimeout returns 0 for a backend that is never taken for frozen.
	FreezeTimeout func(sharing.Mode) time.Duration
	// Launcher returns the command line through which to start a program, or none.
	Launcher func(source reattach.Source, program string, in *key.Context) ([]string, error)
}

// Spec describes one backend.
type Spec struct {
	Provider *Provider
	// Build is what the program must still be.
	Build *catalog.Build
	In    *key.Context
	Mode  sharing.Mode
	// Log, if not nil, gets the provider's log at the levels that Env asks for.
	Log  *providerlog.Sink
	Env  environ.Environ
	Span trace.Span
	Book *ledger.Use
}

// Start returns a blank backend.
func (s *Starter) Start(ctx context.Context, wanted Spec) (_ *Backend, err error) {
	pr := wanted.Provider
	span := spans.Start(s.Tracer, wanted.Span, pr.Source, "start")
	defer func() { spans.End(span, err) }()
	file, err := pr.Program.Locate()
	if err != nil {
		return nil, StartFailed(pr, err)
	}
	spec := wanted.In.Spec(file.Path)
	spec.FreezeTimeout = s.FreezeTimeout(wanted.Mode)
	if wanted.Log != nil {
		spec.Logger = providerlog.NewLogger(wanted.Env, wanted.Log.Until(ctx))
	} else {
		spec.Env = providerlog.Silenced(spec.Env, path.Base(string(pr.Source)))
	}
	if spec.Launcher, err = s.Launcher(pr.Source, file.Path, wanted.In); err != nil {
		return nil, StartFailed(pr, err)
	}
	began := time.Now()
	started, err := process.Start(ctx, s.Dir, spec)
	took := time.Since(began)
	wanted.Book.Done(ledger.Start, took, err == nil)
	if err != nil {
		s.Log.Warn("backend did not start", "provider", pr.Source, "error", err)
		return nil, Lost{StartFailed(pr, err)}
	}
	// Checked afterwards, because a running program cannot be changed.
	if current, _ := file.Current(); current != wanted.Build || started.Protocol != pr.Protocol.Version {
		if current == wanted.Build {
			s.rememberProtocol(current, started.Protocol)
		}
		started.Close()
		return nil, replaced(pr)
	}
	span.SetAttributes(spans.BackendPid.Int(started.Pid()))
	s.Log.Info("backend started", "provider", pr.Source, "pid", started.Pid(), "width", wanted.In.Width.String())
	b := &Backend{Process: started, provider: pr, build: wanted.Build, width: wanted.In.Width, freezeTimeout: spec.FreezeTimeout, schemaLock: semaphore.NewWeighted(1)}
	b.Occupant = running{started, b, s, span.SpanContext()}
	b.decision.Store(&sharing.Decision{Mode: wanted.Mode})
	b.cost.Store(int64(took))
	return b, nil
}

// running is the Occupant of a real process.
type running struct {
	*process.Process
	backend *Backend
	starter *Starter
	origin  trace.SpanContext
}

// Close begins a trace of its own, since the run that started the backend is long over.
func (r running) Close(reason string) {
	b, s := r.backend, r.starter
	b.endedFor.Store(&reason)
	detail := *cmp.Or(b.retiredBecause.Load(), &reason)
	s.Ledger.BackendEnded(r.Pid(), detail)
	span := spans.Start(s.Tracer, nil, b.provider.Source, "teardown", trace.WithLinks(trace.Link{SpanContext: r.origin}),
		trace.WithAttributes(spans.BackendPid.Int(r.Pid()), spans.Reason.String(reason)))
	defer span.End()
	r.Process.Close()
	s.Log.Info("backend ended", "provider", b.provider.Source, "pid", r.Pid(), "reason", reason, "detail", detail, "status", r.ExitStatus(), "frozen", r.Frozen())
}

// probeTimeout is several times what the largest providers need on a busy machine.
const probeTimeout = 15 * time.Second

// LearnProtocol sets a provider's Protocol. It starts the program once for that, unless the answer is in the cache.
func (s *Starter) LearnProtocol(ctx context.Context, pr *Provider, env environ.Environ) error {
	build, err := pr.Program.Current()
	if err != nil {
		return err
	}
	if version, ok := s.Cache.Get(protocolKey(build)); ok && len(version) == 1 {
		pr.Protocol = protocol.ByVersion(int(version[0]))
		return nil
	}
	file, err := pr.Program.Locate()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, probeTimeout, fmt.Errorf("it did not answer as a provider within %s", probeTimeout))
	defer cancel()
	started, err := process.Start(ctx, s.Dir, process.Spec{Path: file.Path, Env: env, Umask: 0o077})
	if err != nil {
		return fmt.Errorf("%q: %w: name a terraform-provider-* program built for this machine, and run it by hand to see its output",
			file.Path, cmp.Or(context.Cause(ctx), err))
	}
	defer started.Close()
	pr.Protocol = protocol.ByVersion(started.Protocol)
	s.rememberProtocol(build, started.Protocol)
	return nil
}

func protocolKey(build *catalog.Build) cache.Key {
	return cache.PublicKey([]byte("protocol " + build.ID))
}

func (s *Starter) rememberProtocol(build *catalog.Build, version int) {
	if build.Compiled {
		s.Cache.Put(protocolKey(build), []byte{byte(version)})
	}
}
