// Package selection works out which provider programs a plain CLI would launch
// in a workspace.
package selection

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cliconfig"
	"github.com/tfpool/tfpool/internal/cliprogram"
	"github.com/tfpool/tfpool/internal/command"
	"github.com/tfpool/tfpool/internal/lockfile"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/requirements"
	"github.com/tfpool/tfpool/internal/workdir"
)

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

	requirements    *requirements.Requirements
	requirementsErr error
}

// Read takes the caller as it started and as it stands after -chdir.
func Read(started, c *caller.Caller, flavour cliprogram.Flavour, cmd command.Command) (*Selection, error) {
	dir := workdir.Dir{Caller: c}
	locked, err := lockfile.Read(c.Path(lockfile.Name))
	if err != nil {
		return nil, err
	}
	s := &Selection{}
	for _, entry := range locked {
		source, err := reattach.ParseSource(entry.Address)
		if err != nil || entry.Version == "" || !slices.Contains(source.Addresses(), entry.Address) {
			return nil, fmt.Errorf("%s has a malformed entry for %q", c.Path(lockfile.Name), entry.Address)
		}
		s.Providers = append(s.Providers, Provider{
			Source: source, Address: entry.Address, Version: entry.Version, Hashes: entry.Hashes,
			Dir: dir.DataPath(filepath.Join("providers", entry.Address, entry.Version, runtime.GOOS+"_"+runtime.GOARCH)),
		})
	}

	overrides, err := cliconfig.DevOverrides(started, flavour)
	if err != nil {
		return nil, err
	}
	for written, overrideDir := range overrides {
		source, err := reattach.ParseSource(written)
		if err != nil {
			return nil, fmt.Errorf("dev_overrides: %w", err)
		}
		address := fullAddress(source, written, flavour)
		s.Providers = slices.DeleteFunc(s.Providers, func(p Provider) bool { return p.Address == address })
		s.Providers = append(s.Providers, Provider{Source: source, Address: address, Dir: c.Path(overrideDir)})
	}
	s.requirements, s.requirementsErr = requirements.Read(dir, flavour, cmd.Name == "test")
	return s, nil
}

func fullAddress(source reattach.Source, written string, flavour cliprogram.Flavour) string {
	host := reattach.TerraformHost
	if strings.Count(written, "/") == 2 {
		host, _, _ = strings.Cut(strings.ToLower(written), "/")
	} else if flavour == cliprogram.OpenTofu {
		host = reattach.OpenTofuHost
	}
	addresses := source.Addresses()
	return addresses[max(0, slices.Index(addresses, host+"/"+string(source)))]
}

// Check returns an error unless a version is known to meet the configuration's constraints.
func (s *Selection) Check(source reattach.Source, version string) error {
	if s.requirementsErr != nil {
		return fmt.Errorf("its version constraints cannot be read: %w", s.requirementsErr)
	}
	return s.requirements.Check(source, version)
}

// RunsCommands reports whether a provisioner might launch another CLI.
func (s *Selection) RunsCommands() bool { return s.requirements != nil && s.requirements.RunsCommands }
