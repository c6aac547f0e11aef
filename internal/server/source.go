package server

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
	"github.com/tfpool/tfpool/internal/session"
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
	origin   session.Origin
	location workspace.Location
	// selection reads the workspace, once.
	selection func() (*workspace.Selection, error)
}

// kernelSource reads each caller's context from /proc.
type kernelSource struct{}

func (kernelSource) identify(who caller.Peer) (caller.ID, error) {
	id, err := caller.Identify(who)
	return id, session.RefusalOf(err)
}

func (kernelSource) describe(ctx context.Context, id caller.ID) (runContext, error) {
	from, err := caller.Read(id)
	if err != nil {
		return runContext{}, session.RefusalOf(err)
	}
	cmd, flavour := cli.ParseCommand(from.Args[1:], from.Env), cli.FlavourOf(from.Program)
	described := runContext{
		origin:    session.Origin{Pid: id.Pid, Caller: from, Command: cmd, Flavour: flavour, MayWrite: !cmd.OnlyReads(), Types: trim.NewRun(ctx, from, cmd)},
		location:  workspace.LocationOf(from, flavour),
		selection: sync.OnceValues(func() (*workspace.Selection, error) { return workspace.Select(from, from, flavour, cmd) }),
	}
	if providerlog.Wanted(from.Env) {
		described.origin.Log = providerlog.Open(id.Pid, from, cmd.Chdir != "")
	}
	return described, nil
}

func (kernelSource) continues(r *run, underWay caller.ID) bool {
	// Pid 1 is every process's ancestor, so it is not listed.
	return r.id == underWay || underWay.Pid == 1 || slices.Contains(r.origin.Caller.Ancestors, underWay.Pid)
}

func (kernelSource) checkAdmits() error { return nil }

// assumedSource is for a sidecar, which cannot see its callers. Each connection is a
// run of its own, and is taken to only read until it makes a write.
type assumedSource struct {
	advertisedPid int
	connections   atomic.Uint64
}

func (a *assumedSource) identify(who caller.Peer) (caller.ID, error) {
	if _, err := caller.Identify(who); errors.Is(err, caller.ErrOtherUser) {
		return caller.ID{}, session.RefusalOf(err)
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
		return runContext{}, session.RefusalOf(err)
	}
	self.Ancestors = nil
	nothingLocked := func() (*workspace.Selection, error) { return &workspace.Selection{}, nil }
	return runContext{origin: session.Origin{Caller: self, Types: trim.Never(trim.ErrAssumed)}, selection: nothingLocked}, nil
}

// continues is always true, since a new connection may be the next graph walk of any run.
func (*assumedSource) continues(*run, caller.ID) bool { return true }

func (*assumedSource) checkAdmits() error { return trim.ErrAssumed }
