package server

import (
	"context"
	"runtime/debug"

	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/replies"
	"github.com/tfpool/tfpool/internal/rundir"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/trim"
)

// role is all that the daemon and a run's own proxy differ in.
type role struct {
	home   home
	anchor *reattach.Anchor
	outbox *outbox
	// askForRoom is called when a session finds no room.
	askForRoom func()
	auditor    watcher
	// referral is the Referred of a provider for which none is given.
	referral sharing.Reason
	// largestLasting is the largest reply to keep in memory if it is on disk too.
	largestLasting   int
	afterLargeSchema func(context.Context)
}

// New takes over the directory and returns a Server with no providers. Of advice, it needs only what Config does not say.
func New(config Config, advice ledger.Settings) (*Server, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	dir, err := rundir.Open(config.Dir)
	if err != nil {
		return nil, err
	}
	anchor, err := reattach.NewAnchor()
	if err != nil {
		dir.Close()
		return nil, err
	}
	s, err := newServer(config, advice, role{
		home: directory{dir}, anchor: anchor, outbox: &outbox{changed: func() {}}, askForRoom: func() {}, auditor: unwatched{},
		largestLasting: replies.MaxBytes, afterLargeSchema: func(context.Context) {},
	})
	if err == nil {
		s.catalog.KeepCopies(dir, config.PackageDir, func(err error) {
			s.log.Warn("a package was not copied, so its backends will not stay warm", "error", err)
		})
	}
	return s, err
}

// Own is what a run's own proxy is given. Any field may be left out.
type Own struct {
	Advice ledger.Settings
	// Changed is called when Report has something new. It must not block.
	Changed func()
	// Timings puts the duration of each call into the reports, for the metrics of the proxy that gets them.
	Timings bool
	// AskForRoom is called when a session has none. No backend is taken from another session until it has returned.
	AskForRoom func()
	// Auditor is told what the providers do. The proxy then uses no cache, so that each does all its work again.
	Auditor Auditor
}

// NewOwn returns a run's own proxy. It has no directory and shares nothing. Its backends have
// this process's terminal, process group, input and open files, as the CLI's own providers would.
func NewOwn(config Config, given Own) (*Server, error) {
	config.AssumeOwnContext, config.AdvertisedPid = false, 0
	if err := config.complete(); err != nil {
		return nil, err
	}
	r := role{
		home: nowhere{}, anchor: reattach.NewThreadAnchor(), referral: sharing.NoDaemon, askForRoom: func() {}, auditor: unwatched{},
		outbox: &outbox{changed: func() {}, keepsWrites: true, keepsCalls: given.Timings},
		// Its run keeps the trimmed schema, and needs the whole one only once.
		largestLasting: trim.LargeSchema, afterLargeSchema: returnMemory,
	}
	if given.Changed != nil {
		r.outbox.changed = given.Changed
	}
	if given.AskForRoom != nil {
		r.askForRoom = given.AskForRoom
	}
	if given.Auditor != nil {
		r.auditor, config.CacheDir = audited{given.Auditor}, ""
	}
	return newServer(config, given.Advice, r)
}

// returnMemory frees a whole schema that has been trimmed. A run allocates so little that Go might never collect it.
func returnMemory(context.Context) { debug.FreeOSMemory() }
