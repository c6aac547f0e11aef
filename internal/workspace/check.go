package workspace

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tfpool/tfpool/internal/reattach"
)

// The CLI checks no version of a reattached provider, and a wrong version can upgrade
// a state for good, so tfpool makes the CLI's checks for it.

func (s *Selection) checkSurelyAccepted(p Provider) error {
	switch {
	case p.ignoredOverride:
		return errors.New("a dev_overrides block that is out of place names it: make that the first thing in the first provider_installation block")
	case p.Overridden():
		return nil
	case s.requirementsErr != nil:
		return fmt.Errorf("its version constraints cannot be read: %w", s.requirementsErr)
	}
	return s.requirements.CheckLocked(p.Address, p.Version)
}

// CheckNotRefused returns an error only if the CLI would surely refuse this provider.
// It is for a CLI that has started, whose run tfpool can only serve or fail.
func (s *Selection) CheckNotRefused(p Provider) error {
	if p.Overridden() || s.requirements == nil || !s.command.ChecksConstraints() {
		return nil
	}
	return s.requirements.CheckLocked(p.Address, p.Version)
}

// CheckUnlocked is CheckNotRefused for a provider that the lock file does not list. Its version may be "".
func (s *Selection) CheckUnlocked(source reattach.Source, version string) (err error) {
	if version == "" || s.requirements == nil || !s.command.ChecksConstraints() {
		return nil
	}
	for _, address := range source.Addresses() {
		err = cmp.Or(err, s.requirements.Check(address, version))
	}
	return err
}
