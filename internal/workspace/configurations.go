package workspace

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/safefile"
)

// Configurations returns the most configurations of a provider that the command can use at once: one
// for each provider block, and one if the default has no block. It returns 0 if only the CLI can tell.
func (s *Selection) Configurations(address string) int {
	if s.requirements == nil || s.tests.addsConfigurations {
		return 0
	}
	blocks := s.requirements.blocks[address]
	switch {
	case slices.ContainsFunc(blocks, func(names []string) bool { return slices.Contains(names, "for_each") }):
		return 0
	case s.requirements.hasDefault[address]:
		return len(blocks)
	}
	return len(blocks) + 1
}

// testFacts come from searching the text of test files, so a comment can raise them too.
type testFacts struct {
	// addsConfigurations is set if the files may have aliases of their own, or runs at the same time.
	addsConfigurations bool
	runs               int
}

// TestExtensions are the endings of the test files of either CLI.
var TestExtensions = []string{".tftest.hcl", ".tofutest.hcl", ".tftest.json", ".tofutest.json"}

func readTests(dir Dir, cmd cli.Command) (found testFacts) {
	adds, run := regexp.MustCompile(`\b(alias|parallel)"?\s*[=:]`), regexp.MustCompile(`\brun\b`)
	for _, name := range []string{".", cmp.Or(cmd.Flag("test-directory"), "tests")} {
		paths, listErr := dir.Files(name, TestExtensions)
		for _, path := range paths {
			source, err := safefile.Read(path, MaxModuleFileSize)
			found.addsConfigurations = found.addsConfigurations || err != nil || adds.Match(source)
			found.runs += len(run.FindAllIndex(source, -1))
		}
		found.addsConfigurations = found.addsConfigurations || listErr != nil
	}
	return found
}

// descriptorsFor returns a number of open files that surely suffices for a run's own proxy. It needs more than
// the plain CLI does, since the CLI never closes a session, and backends may outlive their walk.
func descriptorsFor(providers []Candidate, testRuns int) int {
	// A configuration takes about half of what it is allowed, so ifUnknown does for a thousand.
	const forItself, eachConfiguration, eachTestRun, ifUnknown = 64, 28, 11, 560
	configurations := 0
	if slices.ContainsFunc(providers, func(p Candidate) bool { return p.Configurations == 0 }) {
		configurations = ifUnknown
	}
	for _, p := range providers {
		configurations += p.Configurations
	}
	return forItself + configurations*eachConfiguration + len(providers)*testRuns*eachTestRun
}

// MayUse reports whether the configuration names a provider, or can imply it by a resource's type.
func (s *Selection) MayUse(address string) bool {
	if s.requirements == nil {
		return true
	}
	_, named := s.requirements.constraints[address]
	return named || s.indexOf(address) >= 0 || strings.HasPrefix(address, defaultHost(s.requirements.flavour)+"/hashicorp/")
}
