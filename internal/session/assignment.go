package session

import (
	"cmp"
	"crypto/rand"
	"math"
	"slices"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/semaphore"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/spans"
	"github.com/tfpool/tfpool/pool"
)

// configuration is a session's Configure call, kept so that it can be replayed on another backend.
type configuration struct {
	method  *protocol.Method
	request []byte
	strings []protocol.String
	// unreadable is set if the files that the request names are not known.
	unreadable bool
	// group is the pool's name for the shared backends that a write under this
	// provider block may leave with stale caches.
	group string
}

func (u *Use) configurationOf(c *call) *configuration {
	strings, complete := c.strings()
	config := &configuration{method: c.method, request: c.request, strings: strings, unreadable: !complete}
	// Only the block counts: the rest of the request differs between a run's plan and its apply.
	config.group = key.Group(u.provider.Source, config.block())
	return config
}

func (config *configuration) block() []byte { return config.method.Config(config.request) }

// capabilities returns the request without its block: the CLI's version, and what it can do in this walk.
func (config *configuration) capabilities() string {
	return strings.Replace(string(config.request), string(protocol.AppendBytes(nil, config.method.ConfigField(), config.block())), "", 1)
}

func (config *configuration) hasUnknowns() bool {
	return slices.ContainsFunc(config.strings, func(s protocol.String) bool { return s.IsUnknown })
}

// assignment is a session's hold on a configured backend. A move makes a new one.
type assignment struct {
	sharing.Decision
	config *configuration
	in     *key.Context
	files  *key.Reader // made in, and is closed on release
	lease  *lease
	// writes has one unit taken for each write in flight, so taking all waits for them.
	writes *semaphore.Weighted
	// abandoned is set when the CLI has given up on a write, which may still be going on.
	abandoned atomic.Bool
	released  atomic.Bool
	// needs holds what each sort of call has been found to need. It is guarded by the route's choosing.
	needs map[callSort]need
}

// callSort is all of a call that decides who may share it, but for the strings in its request.
type callSort struct {
	method   *protocol.Method
	typeName string
}

// need is what a sort of call needs of its backend.
type need struct{ private, directory bool }

// needOf matches a type against the profile's many patterns only once for each session.
func (a *assignment) needOf(c *call) need {
	sort := callSort{c.method, c.typeName}
	found, known := a.needs[sort]
	if !known || c.retry != "" {
		found = need{private: c.session.use.decide(c, a.in, false).Mode != sharing.Shared, directory: a.in.NeedsDirectory(c.typeName, nil)}
	}
	if !known && c.retry == "" && c.method.Known() {
		a.needs[sort] = found
	}
	return found
}

const allWrites = math.MaxInt64

// assign gets a backend that is configured for a call, with the call begun on its lease.
// If the session is moving, from is what it leaves. With no assignment, the outcome says why.
func (u *Use) assign(c *call, config *configuration, width key.Width, from *assignment) (*assignment, outcome) {
	to, err := u.planAssignment(c, config, width, from)
	if err != nil {
		return nil, outcome{err: err}
	}
	source := u.provider.Source
	request := pool.Request[*backend.Backend]{
		Adopts:  u.blankKey(to.in, u.decide(c, to.in, true).Mode),
		Patient: from != nil, // a run that is under way is not failed for the pool's sake
	}
	if to.Mode == sharing.Shared {
		request.Key, request.Group = u.hasher.Configured(to.in, config.request), config.group
	} else {
		// A shared blank backend may have read the identity files long ago.
		request.Key, request.Exclusive, request.Adopts = u.hasher.Of([]byte(rand.Text())), true, u.blankKey(to.in, sharing.Private)
	}
	if from != nil {
		if name := cmp.Or(from.in.IdentityDiffersFrom(source, to.in), from.in.IdentityChanged(source)); name != "" {
			return nil, outcome{err: identityChanged(name)}
		}
		c.session.configured.leave(from)
	}
	var failure outcome
	if to.lease, failure = (&acquisition{
		use: u, call: c, in: to.in, Decision: to.Decision, config: config, limiters: c.session.configured.limiters, retires: backend.RetireIfItHasSideEffects,
	}).acquire(request); to.lease == nil {
		return nil, failure
	}
	u.noteAssignment(c, to, request.Key)
	if from != nil {
		if name := from.in.IdentityChanged(source); name != "" { // a new backend has read the files only now
			to.lease.End()
			to.release()
			return nil, outcome{err: identityChanged(name)}
		}
	}
	return to, outcome{}
}

func (u *Use) noteAssignment(c *call, at *assignment, hash string) {
	for _, span := range []trace.Span{c.session.span, c.span} {
		span.SetAttributes(spans.Sharing.String(string(at.Mode)), spans.SharingReason.String(string(at.Reason)))
	}
	b := at.lease.Process()
	u.book.Assigned(ledger.Assignment{
		Decision: at.Decision, Span: c.span, Pid: b.Pid(), Reused: at.lease.Reused(), Took: b.Cost(), Width: at.in.Width, Key: hash,
		Parts: func() key.Parts { return u.run.services.Hasher.Parts(at.in, at.config.request, at.config.block()) },
	})
}

// planAssignment reads the caller's identity afresh, and decides what sort of backend that calls for.
func (u *Use) planAssignment(c *call, config *configuration, width key.Width, from *assignment) (*assignment, error) {
	caller, err := u.run.located()
	if err != nil {
		return nil, err
	}
	files := key.NewReader(caller, u.provider.Source, u.provider.Profile)
	to := &assignment{config: config, files: files, in: files.Read(width, config.strings), writes: semaphore.NewWeighted(allWrites), needs: map[callSort]need{}}
	to.in.Opaque = to.in.Opaque || config.unreadable
	c.session.configured.joinLimiters(config, to.in)
	to.Decision = u.decide(c, to.in, false)
	if from != nil && from.Mode == sharing.Private {
		to.Decision = from.Decision
	}
	if to.Mode == sharing.Private && to.in.Width != key.Pinned {
		to.in = files.Read(key.Pinned, config.strings)
	}
	return to, u.checkDescriptor(to.in)
}

// release gives the backend up. A private one then ends, as soon as its calls have.
func (a *assignment) release() {
	a.files.Close()
	switch {
	case a.released.Swap(true), a.Mode == sharing.Private:
	case a.in.ChangedInPlace():
		backend.Retire(a.lease, "an identity file changed while it was in use")
	case a.lease.Process().Process.WroteFile():
		backend.Retire(a.lease, "it wrote a file in its working directory")
	default:
		backend.RetireIfItHasSideEffects(a.lease)
	}
	a.lease.Release()
}

// killIfAbandoned ends a write whose CLI is gone, and the state lock with it. Cancelling
// the call does not stop a provider's work: only ending the process does, as the CLI would have.
func (a *assignment) killIfAbandoned() {
	if a.abandoned.Load() && a.lease.RetireIfAlone() {
		a.lease.Process().Process.Kill()
	}
}
