package proxy

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/requirements"
	"github.com/tfpool/tfpool/internal/selection"
)

// providerFor returns, held, the provider that is to serve a run that dialled
// pr. The CLI checks no version of a reattached provider, and a wrong one can
// upgrade a state for good.
func (r *run) providerFor(pr *provider) (*provider, error) {
	catalog := pr.proxy.catalog
	if checked := r.admitted && r.entryFor(pr).ForOneRun; !checked && !r.assumed {
		chosen, err := r.selection()
		if err != nil {
			return nil, wrongVersion(pr, err)
		}
		i := slices.IndexFunc(chosen.Providers, func(p selection.Provider) bool { return p.Source == pr.source })
		switch {
		case i < 0:
			err = r.checkConstraints(chosen, pr.source, pr.version)
		case pr.stock != nil:
			return r.ownPackage(pr, chosen, chosen.Providers[i])
		case !chosen.Providers[i].Overridden():
			err = errors.Join(pr.checkIs(chosen.Providers[i]), r.checkConstraints(chosen, pr.source, chosen.Providers[i].Version))
		}
		if err != nil {
			return nil, wrongVersion(pr, err)
		}
	}
	catalog.hold(pr)
	return pr, nil
}

// ownPackage serves a CLI that has inherited the entry of another run, as under a provisioner or a wrapper.
func (r *run) ownPackage(dialled *provider, chosen *selection.Selection, wanted selection.Provider) (*provider, error) {
	if err := r.checkConstraints(chosen, wanted.Source, wanted.Version); err != nil {
		return nil, wrongVersion(dialled, err)
	}
	catalog := dialled.proxy.catalog
	own, err := catalog.find(r.ctx, wanted, r.caller.Env.Without([]string{reattach.Variable}))
	if err == nil && own.protocol != dialled.protocol {
		catalog.release(own)
		err = fmt.Errorf("its lock file pins version %s, which speaks another protocol", wanted.Version)
	}
	if err != nil {
		return nil, wrongVersion(dialled, err)
	}
	return own, nil
}

// checkConstraints fails only where the plain CLI surely would.
func (r *run) checkConstraints(chosen *selection.Selection, source reattach.Source, version string) error {
	if version == "" || !r.command.ChecksConstraints() {
		return nil
	}
	if err := chosen.Check(source, version); errors.Is(err, requirements.ErrUnmet) {
		return err
	}
	return nil
}

// checkIs compares versions or, if the served program has none, contents. It also checks an installed package.
func (pr *provider) checkIs(locked selection.Provider) error {
	differs := pr.version != "" && pr.version != locked.Version
	program, notInstalled := locked.Executable()
	if pr.version == "" && notInstalled == nil {
		differs = pr.binary.DiffersFrom(filepath.Join(locked.Dir, program))
	}
	if differs {
		return fmt.Errorf("its lock file pins version %s", locked.Version)
	}
	if notInstalled != nil {
		return nil
	}
	_, err := pr.proxy.catalog.hasher.Verify(locked.Dir, locked.Hashes)
	return err
}
