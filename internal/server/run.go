package server

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/session"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/workspace"
)

// run is a connected CLI, and the checks of its workspace.
type run struct {
	// Run is set when the run joins the register.
	*session.Run
	runContext
	id  caller.ID
	ctx context.Context
	end context.CancelFunc
	// checked is set if Admit has checked the workspace that the run turned out to use.
	checked bool
	// configurations holds what Admit has counted, by full address.
	configurations map[string]int

	sessions int // guarded by the register's mutex

	mu   sync.Mutex
	uses map[*provider]func() (*session.Use, error)
	// retained are the providers that serve the run.
	retained []*provider
}

// join counts a new connection towards its run, which it begins if need be.
func (s *Server) join(who caller.Peer) (*run, error) {
	id, err := s.register.source.identify(who)
	if err != nil {
		return nil, err
	}
	if r := s.register.rejoin(id); r != nil {
		return r, nil
	}
	fresh := &run{id: id, uses: map[*provider]func() (*session.Use, error){}}
	fresh.ctx, fresh.end = context.WithCancel(s.life)
	if fresh.runContext, err = s.register.source.describe(fresh.ctx, id); err != nil {
		fresh.end()
		return nil, err
	}
	fresh.origin.Acquire = s.acquirerFor(id.Pid, fresh.origin.Caller.Env)
	r, err := s.register.join(fresh, func() { fresh.Run = session.NewRun(fresh.ctx, s.services, fresh.origin) })
	if r != fresh {
		fresh.endContext()
	}
	return r, err
}

// leave counts the end of one of a run's connections.
func (s *Server) leave(r *run) {
	if !s.register.leave(r) {
		return
	}
	r.endContext()
	r.Close()
	for _, pr := range r.retained { // no session is left to add one
		pr.entry.Release()
	}
}

func (r *run) endContext() {
	r.end()
	if r.origin.Log != nil {
		r.origin.Log.Close()
	}
}

// useOf returns a run's use of the address that it has dialled. The first session
// settles that, so that no run sees two versions of a provider.
func (s *Server) useOf(r *run, dialled *provider) (*session.Use, error) {
	r.mu.Lock()
	settled := r.uses[dialled]
	if settled == nil {
		settled = sync.OnceValues(func() (*session.Use, error) { return s.newUse(r, dialled) })
		r.uses[dialled] = settled
	}
	r.mu.Unlock()
	return settled()
}

func (s *Server) newUse(r *run, dialled *provider) (_ *session.Use, err error) {
	defer s.services.Recover(&err) // it may read the workspace
	addresses, entry := r.entriesFor(dialled)
	// With a variable from before a restart, the CLI would work for a second
	// and then cancel its calls, perhaps in the middle of a create.
	if len(addresses) > 0 && !s.pidLasts(entry.Pid) {
		return nil, errDeadPid
	}
	pr := dialled
	if r.checked && entry.ForOneRun {
		pr.entry.Retain()
	} else if pr, err = s.providerForWorkspace(r, dialled, addresses); err != nil {
		return nil, wrongVersion(dialled, err)
	}
	r.mu.Lock()
	r.retained = append(r.retained, pr)
	r.mu.Unlock()
	return r.NewUse(&pr.Provider, r.configurationsOf(addresses))
}

// configurationsOf adds up the configurations under the addresses of one provider. It returns 0 if any is not known.
func (r *run) configurationsOf(addresses []string) (total int) {
	for _, address := range addresses {
		count, admitted := r.configurations[address]
		if !admitted {
			chosen, err := r.selection()
			if err != nil {
				return 0
			}
			if !chosen.MayUse(address) { // a provider that is named to Add has an entry for both registries
				continue
			}
			count = chosen.Configurations(address)
		}
		if count == 0 {
			return 0
		}
		total += count
	}
	return total
}

// entriesFor returns the addresses under which the run was sent to a provider, and one of their entries.
func (r *run) entriesFor(pr *provider) (addresses []string, found reattach.Entry) {
	for address, entry := range reattach.Parse(r.origin.Caller.Env.Get(reattach.Variable)) {
		if entry.Addr.String == pr.socket {
			addresses, found = append(addresses, address), entry
		}
	}
	return addresses, found
}

// providerForWorkspace makes the checks for a run that Admit has not checked, and returns
// the provider to serve it, retained. A CLI under a provisioner or a wrapper may have
// inherited another run's entry. It gets its own package in place of the one that it dialled.
func (s *Server) providerForWorkspace(r *run, dialled *provider, addresses []string) (*provider, error) {
	chosen, err := r.selection()
	if err != nil {
		return nil, err
	}
	if dialled.entry == nil || len(addresses) == 0 {
		addresses = dialled.Source.Addresses()
	}
	locked := chosen.Find(addresses...)
	var problems []error
	for _, wanted := range locked {
		problems = append(problems, chosen.CheckNotRefused(wanted))
	}
	switch err := errors.Join(problems...); {
	case len(locked) == 0:
		err = chosen.CheckUnlocked(dialled.Source, dialled.Version)
		if err == nil {
			dialled.entry.Retain()
		}
		return dialled, err
	case dialled.entry == nil:
		return dialled, errors.Join(err, s.checkNamed(r, dialled, locked))
	case err != nil:
		return nil, err
	}
	return s.ownPackage(r, dialled, locked)
}

// checkNamed checks a program that the operator has named against the lock file.
func (s *Server) checkNamed(r *run, named *provider, locked []workspace.Provider) (err error) {
	for _, wanted := range locked {
		if !wanted.Overridden() {
			hashing, differs := s.catalog.CheckSame(named.named, named.Version, wanted)
			if err = errors.Join(err, differs); !r.checked { // or Admit has counted it
				r.Book.Checked(named.Source, hashing)
			}
		}
	}
	return err
}

func (s *Server) ownPackage(r *run, dialled *provider, locked []workspace.Provider) (*provider, error) {
	wanted := locked[0]
	if last := locked[len(locked)-1]; last.Version != wanted.Version {
		return nil, fmt.Errorf("its lock file pins version %s from one registry and %s from the other", wanted.Version, last.Version)
	}
	own, err := s.servePackage(r.ctx, sharing.Referral{Candidate: workspace.Candidate{Provider: wanted}}, r.origin.Caller.Env, r.Book)
	if err == nil && own.Protocol != dialled.Protocol {
		own.entry.Release()
		return nil, fmt.Errorf("its lock file pins version %s, which speaks another protocol", wanted.Version)
	}
	return own, err
}
