package proxy

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/workspace"
)

// use is one run's use of one provider: what all of its sessions there have in common.
type use struct {
	run       *run
	provider  *provider
	build     *catalog.Build
	hasher    key.Hasher
	replyKeys key.Replies
	schemas   *schemas
	tally     *tally
	// configurations is the most sessions that one graph walk can configure, or 0 if that is not known.
	configurations int
	// needsDirectory is set once a validation has shown that a portable backend would not do.
	needsDirectory atomic.Bool
}

func newUse(r *run, dialled *provider) (_ *use, err error) {
	defer r.proxy.recoverFromPanic(&err) // it may read the workspace
	addresses, entry := r.entriesFor(dialled)
	// With a variable from before a restart, the CLI would work for a second
	// and then cancel its calls, perhaps in the middle of a create.
	if len(addresses) > 0 && !r.proxy.pidLasts(entry.Pid) {
		return nil, errDeadPid
	}
	pr := dialled
	if r.checked && entry.ForOneRun {
		pr.entry.Retain()
	} else if own, err := r.providerForWorkspace(dialled, addresses); err == nil {
		pr = own
	} else {
		return nil, wrongVersion(dialled, err)
	}
	build, err := pr.program.Current()
	if err != nil {
		pr.entry.Release()
		return nil, startFailed(pr, err)
	}
	u := &use{run: r, provider: pr, build: build, hasher: r.proxy.hasher.Within(string(pr.source), build.ID)}
	u.configurations, u.replyKeys.Package = r.configurationsOf(addresses), build.ID
	if versions := pr.profile.ReplyVersions; versions != "" && pr.profile.Portable {
		u.replyKeys.Listed, _ = workspace.Meets(pr.version, versions)
	}
	u.schemas, u.tally = newSchemas(u), newTally(r.proxy, build)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tallies = append(r.tallies, u.tally)
	return u, nil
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
	for address, entry := range reattach.Parse(r.caller.Env.Get(reattach.Variable)) {
		if entry.Addr.String == pr.socket {
			addresses, found = append(addresses, address), entry
		}
	}
	return addresses, found
}

// providerForWorkspace makes the checks for a run that Admit has not checked, and returns
// the provider to serve it, retained. A CLI under a provisioner or a wrapper may have
// inherited another run's entry. It gets its own package in place of the one that it dialled.
func (r *run) providerForWorkspace(dialled *provider, addresses []string) (*provider, error) {
	chosen, err := r.selection()
	if err != nil {
		return nil, err
	}
	if dialled.entry == nil || len(addresses) == 0 {
		addresses = dialled.source.Addresses()
	}
	locked := chosen.Find(addresses...)
	var problems []error
	for _, wanted := range locked {
		problems = append(problems, chosen.CheckNotRefused(wanted))
	}
	switch err := errors.Join(problems...); {
	case len(locked) == 0:
		err = chosen.CheckUnlocked(dialled.source, dialled.version)
		if err == nil {
			dialled.entry.Retain()
		}
		return dialled, err
	case dialled.entry == nil:
		return dialled, errors.Join(err, r.checkNamed(dialled, locked))
	case err != nil:
		return nil, err
	}
	return r.ownPackage(dialled, locked)
}

// checkNamed checks a program that the operator has named against the lock file.
func (r *run) checkNamed(named *provider, locked []workspace.Provider) (err error) {
	for _, wanted := range locked {
		if !wanted.Overridden() {
			spared, differs := r.proxy.catalog.CheckSame(named.named, named.version, wanted)
			if err = errors.Join(err, differs); !r.checked { // or Admit has counted it
				r.proxy.noteSpared(spared)
			}
		}
	}
	return err
}

func (r *run) ownPackage(dialled *provider, locked []workspace.Provider) (*provider, error) {
	wanted := locked[0]
	if last := locked[len(locked)-1]; last.Version != wanted.Version {
		return nil, fmt.Errorf("its lock file pins version %s from one registry and %s from the other", wanted.Version, last.Version)
	}
	own, err := r.proxy.servePackage(r.ctx, sharing.Referral{Candidate: workspace.Candidate{Provider: wanted}}, r.caller.Env)
	if err == nil && own.protocol != dialled.protocol {
		own.entry.Release()
		return nil, fmt.Errorf("its lock file pins version %s, which speaks another protocol", wanted.Version)
	}
	return own, err
}

// program names the provider's package to the pool.
func (u *use) program() string { return string(u.provider.source) + " " + u.build.ID }

// decide asks who may share the backend for a call that is made in a context.
func (u *use) decide(c *call, in *key.Context, blank bool) sharing.Decision {
	facts := u.run.proxy.factsAbout(u.provider.profile)
	facts.OwnProxy = u.provider.referred
	facts.MayWrite, facts.WantsLog, facts.Declared = u.run.mayWrite, u.run.log != nil, u.schemas.declaredTypes()
	facts.Context, facts.Blank, facts.Method, facts.TypeName, facts.Doubt = in, blank, c.method, c.typeName, c.doubt
	return sharing.Decide(facts)
}

// checkDescriptor fails if a context names an open file of the caller's that backends do not inherit.
func (u *use) checkDescriptor(in *key.Context) error {
	if in.Descriptor != "" && u.run.proxy.own == nil {
		return namesDescriptor(in.Descriptor)
	}
	return nil
}

// blankKey is the key of the blank backends that may serve this run in a context.
func (u *use) blankKey(in *key.Context, mode sharing.Mode) string {
	if mode == sharing.Private {
		return u.hasher.Within(u.run.group).Blank(in)
	}
	return u.hasher.Blank(in)
}
