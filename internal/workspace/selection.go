package workspace

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/reattach"
)

// Platform is the name of a package's directory.
const Platform = runtime.GOOS + "_" + runtime.GOARCH

// Provider is one provider that a workspace has chosen.
type Provider struct {
	Source reattach.Source
	// Address is the full one that the CLI looks up.
	Address string
	// Version and Hashes are the lock file's. A development override has neither.
	Version string
	Hashes  []string
	// Dir is where the CLI expects the package. Init links plugin caches and mirrors there.
	Dir string
	// InMirror is set if Dir is a link into a filesystem mirror, which no init writes to.
	InMirror bool
	// ignoredOverride is set if a dev_overrides block that the CLI should ignore names the provider.
	ignoredOverride bool
}

// Overridden reports a development override, which the CLI does not check.
func (p Provider) Overridden() bool { return p.Version == "" }

// Executable returns the name of the package's program, chosen as the CLI does.
func (p Provider) Executable() (string, error) {
	entries, err := os.ReadDir(p.Dir)
	if err != nil {
		return "", fmt.Errorf("it is not installed: %w", err)
	}
	prefix := "terraform-provider-" + filepath.Base(p.Address)
	for _, entry := range entries {
		if rest, ok := strings.CutPrefix(entry.Name(), prefix); ok && !entry.IsDir() && (rest == "" || rest[0] == '_' || rest[0] == '.') {
			return entry.Name(), nil
		}
	}
	return "", fmt.Errorf("%s holds no %s", p.Dir, prefix)
}

// Selection is all that a workspace has chosen.
type Selection struct {
	Providers []Provider

	command         cli.Command
	config          *cliConfig
	requirements    *Requirements
	requirementsErr error
	tests           testFacts
}

// Select takes the caller as it started and as it stands after -chdir.
func Select(started, c *caller.Caller, flavour cli.Flavour, cmd cli.Command) (*Selection, error) {
	dir := Dir{Caller: c}
	locked, err := ReadLockFile(c.Path(LockFileName))
	if err != nil {
		return nil, err
	}
	s := &Selection{command: cmd}
	for _, entry := range locked {
		source, err := reattach.ParseSource(entry.Address)
		if err != nil || entry.Version == "" || !slices.Contains(source.Addresses(), entry.Address) {
			return nil, fmt.Errorf("%s has a malformed entry for %q", c.Path(LockFileName), entry.Address)
		}
		s.Providers = append(s.Providers, Provider{
			Source: source, Address: entry.Address, Version: entry.Version, Hashes: entry.Hashes,
			Dir: dir.PackagePath(entry),
		})
	}

	s.config, err = readCLIConfig(started, flavour)
	if err != nil {
		return nil, err
	}
	for i, p := range s.Providers {
		s.Providers[i].InMirror = newSources(started, c, s.config).linksToMirror(p)
	}
	for _, o := range s.config.overrides {
		source, err := reattach.ParseSource(o.address)
		if err != nil {
			return nil, fmt.Errorf("dev_overrides: %w", err)
		}
		overridden := Provider{Source: source, Address: fullAddress(source, o.address, flavour), Dir: c.Path(o.dir)}
		switch i := s.indexOf(overridden.Address); {
		case o.obeyed && i < 0:
			s.Providers = append(s.Providers, overridden)
		case o.obeyed:
			s.Providers[i] = overridden
		case i >= 0:
			s.Providers[i].ignoredOverride = true
		}
	}
	s.requirements, s.requirementsErr = ReadRequirements(dir, flavour, cmd.Name == "test")
	if cmd.Name == "test" {
		s.tests = readTests(dir, cmd)
	}
	return s, nil
}

func fullAddress(source reattach.Source, written string, flavour cli.Flavour) string {
	host := defaultHost(flavour)
	if strings.Count(written, "/") == 2 {
		host, _, _ = strings.Cut(strings.ToLower(written), "/")
	}
	addresses := source.Addresses()
	return addresses[max(0, slices.Index(addresses, host+"/"+string(source)))]
}

func defaultHost(flavour cli.Flavour) string {
	if flavour == cli.OpenTofu {
		return reattach.OpenTofuHost
	}
	return reattach.TerraformHost
}

func (s *Selection) indexOf(address string) int {
	return slices.IndexFunc(s.Providers, func(p Provider) bool { return p.Address == address })
}

// Find returns the providers that are chosen under any of some full addresses.
func (s *Selection) Find(addresses ...string) []Provider {
	return slices.DeleteFunc(slices.Clone(s.Providers), func(p Provider) bool { return !slices.Contains(addresses, p.Address) })
}

// Location is a digest of all of a caller's context that a Selection depends on.
type Location string

// LocationOf lets a caller be compared with itself, after a wrapper has had the chance to change it.
func LocationOf(c *caller.Caller, flavour cli.Flavour) Location {
	return Location(fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d", c.Dir, c.Env.Get("TF_DATA_DIR"), c.Env.Get("TF_CLI_CONFIG_FILE"), flavour))))
}
