package sharing

import (
	"slices"

	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/workspace"
)

// Referral sends a provider to the run's own proxy.
type Referral struct {
	workspace.Candidate
	Reason Reason
	// Profile is the daemon's, whose operator may have set what the run has not. It is nil if no daemon was asked.
	Profile *profile.Profile
}

// MayUseHelper reports whether a provider block that sets these names could lead to a helper program.
func MayUseHelper(p *profile.Profile, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return environ.Matches(p.HelperSettings, name) || len(p.HelperSigns) > 0 && (key.SoundsLikePath(name) || name == "credentials")
	})
}

// WhyUnservable says why no proxy can give a run the plain CLI's result for a provider, or returns "".
func WhyUnservable(p *workspace.Prospect, c workspace.Candidate) Reason {
	switch {
	case p.Wrapper:
		return Wrapper
	case p.RunsInitByPath:
		return RunsInit
	case c.StoresState:
		return StoresState
	case p.Command == "test" && c.Configurations != 1:
		return TestAliases
	case p.LacksDescriptors:
		return FewFiles
	}
	return ""
}
