package proxy

import (
	"errors"
	"os"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/command"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/typescan"
)

var errAssumed = errors.New("assume-own-context is set, so the caller's workspace is not looked at")

// joinAssumedRun makes a run of one connection, in the proxy's own context.
func (p *Proxy) joinAssumedRun(who caller.Peer) (*run, error) {
	if _, err := caller.Identify(who); errors.Is(err, caller.ErrOtherUser) {
		return nil, refusalOf(err)
	}
	// In another pid namespace, only the operator knows what a Pid means.
	if advertised, together := p.config.AdvertisedPid, caller.SharesPids(who); advertised == 0 && !together || advertised != 0 && together && !reattach.Alive(advertised) {
		return nil, errUnsignalablePid
	}
	self, err := caller.Identify(caller.Peer{Pid: os.Getpid(), UID: os.Geteuid()})
	var from *caller.Caller
	if err == nil {
		from, err = caller.Read(self)
	}
	if err != nil {
		return nil, refusalOf(err)
	}
	from.Ancestors = nil
	r := newRun(caller.ID{Started: p.connections.Add(1)}, from)
	// It reads until it is seen to write, and then moves.
	r.assumed, r.command = true, command.Command{}
	r.localTypes = func() (*typescan.Types, error) { return nil, errAssumed }
	return p.join(r.id, r)
}

func (r *run) onlyReads() bool { return r.assumed || r.command.OnlyReads() }
