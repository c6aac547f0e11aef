package proxy

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/providerlog"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/trim"
	"github.com/tfpool/tfpool/internal/workspace"
)

// contextSource is where the proxy learns a caller's context: from the kernel, or by
// assuming that it equals the proxy's own. Nothing outside this file tells the two apart.
type contextSource interface {
	// identify names the run that a connection belongs to.
	identify(caller.Peer) (caller.ID, error)
	// describe returns that run's context. Ending ctx aborts whatever it does later.
	describe(context.Context, caller.ID) (runContext, error)
	// continues reports whether a new run is part of the work of a process that is under way.
	continues(r *run, underWay caller.ID) bool
	// checkAdmits returns an error if workspaces cannot be looked at.
	checkAdmits() error
}

// runContext is what is known of a run when it first connects.
type runContext struct {
	caller   *caller.Caller
	command  cli.Command
	mayWrite bool
	location workspace.Location
	// selection reads the workspace, once.
	selection func() (*workspace.Selection, error)
	types     *trim.Run
	// log is nil unless the run wants provider logs.
	log *providerlog.Sink
}

// kernelSource reads each caller's context from /proc.
type kernelSource struct{}

func (kernelSource) identify(who caller.Peer) (caller.ID, error) {
	id, err := caller.Identify(who)
	return id, refusalOf(err)
}

func (kernelSource) describe(ctx context.Context, id caller.ID) (runContext, error) {
	from, err := caller.Read(id)
	if err != nil {
		return runContext{}, refusalOf(err)
	}
	cmd, flavour := cli.ParseCommand(from.Args[1:], from.Env), cli.FlavourOf(from.Program)
	described := runContext{
		caller: from, command: cmd, mayWrite: !cmd.OnlyReads(), location: workspace.LocationOf(from, flavour),
		selection: sync.OnceValues(func() (*workspace.Selection, error) { return workspace.Select(from, from, flavour, cmd) }),
		types:     trim.NewRun(ctx, from, cmd),
	}
	if providerlog.Wanted(from.Env) {
		described.log = providerlog.Open(id.Pid, from, cmd.Chdir != "")
	}
	return described, nil
}

func (kernelSource) continues(r *run, underWay caller.ID) bool {
	// Pid 1 is every process's ancestor, so it is not listed.
	return r.id == underWay || underWay.Pid == 1 || slices.Contains(r.caller.Ancestors, underWay.Pid)
}

func (kernelSource) checkAdmits() error { return nil }

var errAssumed = errors.New("assume-own-context is set, so the caller's workspace is not looked at")

// assumedSource is for a sidecar, which cannot see its callers. Each connection is a
// run of its own, and is taken to only read until it makes a write.
type assumedSource struct {
	advertisedPid int
	connections   atomic.Uint64
}

func (a *assumedSource) identify(who caller.Peer) (caller.ID, error) {
	if _, err := caller.Identify(who); errors.Is(err, caller.ErrOtherUser) {
		return caller.ID{}, refusalOf(err)
	}
	// In another pid namespace, only the operator knows what a Pid means.
	together := caller.SharesPids(who)
	if a.advertisedPid == 0 && !together || a.advertisedPid != 0 && together && !reattach.Alive(a.advertisedPid) {
		return caller.ID{}, errUnsignalablePid
	}
	return caller.ID{Started: a.connections.Add(1)}, nil
}

func (*assumedSource) describe(context.Context, caller.ID) (runContext, error) {
	_, self, err := caller.OfPid(os.Getpid())
	if err != nil {
		return runContext{}, refusalOf(err)
	}
	self.Ancestors = nil
	nothingLocked := func() (*workspace.Selection, error) { return &workspace.Selection{}, nil }
	return runContext{caller: self, selection: nothingLocked, types: trim.Never(errAssumed)}, nil
}

// continues is always true, since a new connection may be the next graph walk of any run.
func (*assumedSource) continues(*run, caller.ID) bool { return true }

func (*assumedSource) checkAdmits() error { return errAssumed }
