package workspace

import (
	"errors"
	"fmt"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
)

// Prospect is what a CLI that has not started yet will select.
type Prospect struct {
	*Selection
	// Location is where it is expected to be by then.
	Location Location
	// other is what the other CLI would select. It is set for a wrapper, which may start either.
	other *Selection
}

// Foresee reads the workspace that a program is about to be run in.
func Foresee(started *caller.Caller, program cli.Program, cmd cli.Command) (_ *Prospect, err error) {
	from := started
	if cmd.Chdir != "" {
		if from, err = started.In(cmd.Chdir); err != nil {
			return nil, fmt.Errorf("-chdir: %w", err)
		}
	}
	p := &Prospect{Location: LocationOf(from, program.Flavour)}
	if p.Selection, err = Select(started, from, program.Flavour, cmd); err == nil && program.Wraps {
		other := cli.OpenTofu
		if program.Flavour == cli.OpenTofu {
			other = cli.Terraform
		}
		p.other, err = Select(started, from, other, cmd)
	}
	return p, err
}

// CheckSurelyAccepted returns an error unless the CLI is known to launch this provider.
// Any doubt leaves the provider to the CLI, which costs only time.
func (p *Prospect) CheckSurelyAccepted(chosen Provider) error {
	if p.other != nil {
		theirs := p.other.Find(chosen.Address)
		if len(theirs) != 1 || theirs[0].Dir != chosen.Dir {
			return errors.New("the two CLIs would use different programs for it here, and a wrapper may start either")
		}
		if err := p.other.checkSurelyAccepted(theirs[0]); err != nil {
			return err
		}
	}
	return p.checkSurelyAccepted(chosen)
}
