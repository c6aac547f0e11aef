// Package requirements reads a configuration's provider version constraints,
// which the CLI does not check for a reattached provider.
package requirements

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apparentlymart/go-versions/versions"

	"github.com/tfpool/tfpool/internal/cliprogram"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/workdir"
)

// ErrUnmet reports a version that the CLI would refuse.
var ErrUnmet = errors.New("does not meet the configuration's constraints")

// Requirements are those of a root module and of all that it calls.
type Requirements struct {
	constraints map[reattach.Source][]string
	// RunsCommands is set if the configuration may have a local-exec provisioner.
	RunsCommands bool
}

// Read walks the configuration. With tests, it includes the modules that tests call.
func Read(dir workdir.Dir, flavour cliprogram.Flavour, tests bool) (*Requirements, error) {
	installed, err := dir.Modules()
	if err != nil {
		return nil, err
	}
	r := &Requirements{constraints: map[reattach.Source][]string{}}
	called := map[string]bool{"": true}
	// A module's key is longer than its caller's, so callers come first.
	slices.SortFunc(installed, func(a, b workdir.Module) int { return len(a.Key) - len(b.Key) })
	installed = slices.DeleteFunc(installed, func(module workdir.Module) bool { return module.Key == "" })
	for _, module := range append([]workdir.Module{{}}, installed...) {
		if !called[module.Key] && (!tests || !strings.HasPrefix(module.Key, "test.")) {
			continue
		}
		merged, err := readModule(dir, module.Dir, flavour)
		if err == nil {
			err = r.add(merged)
		}
		if err != nil {
			return nil, err
		}
		for _, name := range merged.calls {
			called[strings.TrimPrefix(module.Key+"."+name, ".")] = true
		}
	}
	return r, nil
}

// readModule merges a module's files, with its override files last.
func readModule(dir workdir.Dir, moduleDir string, flavour cliprogram.Flavour) (*facts, error) {
	extensions := []string{".tf", ".tf.json"}
	if flavour == cliprogram.OpenTofu {
		extensions = append(extensions, ".tofu", ".tofu.json")
	}
	paths, err := dir.Files(moduleDir, extensions)
	if err != nil {
		return nil, err
	}
	var primary, overrides []string
	for _, path := range paths {
		native := strings.TrimSuffix(path, ".json")
		stem := strings.TrimSuffix(native, filepath.Ext(native))
		switch twin := stem + ".tofu" + path[len(native):]; {
		case twin != path && slices.Contains(paths, twin): // OpenTofu reads only the twin
		case filepath.Base(stem) == "override" || strings.HasSuffix(stem, "_override"):
			overrides = append(overrides, path)
		default:
			primary = append(primary, path)
		}
	}

	merged := &facts{required: map[string]requirement{}, blockVersions: map[providerBlock]string{}}
	for _, path := range append(primary, overrides...) {
		file, err := readFile(path)
		if err != nil {
			return nil, err
		}
		maps.Copy(merged.required, file.required)
		maps.Copy(merged.blockVersions, file.blockVersions)
		merged.calls = append(merged.calls, file.calls...)
		merged.runsCommands = merged.runsCommands || file.runsCommands
	}
	return merged, nil
}

func (r *Requirements) add(module *facts) (err error) {
	constrain := func(localName, version string) {
		if version == "" {
			return
		}
		source, sourceErr := reattach.ParseSource(cmp.Or(module.required[localName].source, localName))
		r.constraints[source], err = append(r.constraints[source], version), cmp.Or(err, sourceErr)
	}
	for name, required := range module.required {
		constrain(name, required.version)
	}
	for block, version := range module.blockVersions {
		constrain(block.name, version)
	}
	r.RunsCommands = r.RunsCommands || module.runsCommands
	return err
}

// Check returns an error unless a version meets all constraints on a provider.
func (r *Requirements) Check(source reattach.Source, version string) error {
	if len(r.constraints[source]) == 0 {
		return nil
	}
	all := strings.Join(slices.Compact(slices.Sorted(slices.Values(r.constraints[source]))), ", ")
	allowed, constraintErr := versions.MeetingConstraintsStringRuby(all)
	parsed, versionErr := versions.ParseVersion(version)
	if constraintErr != nil || versionErr != nil || !allowed.Has(parsed) {
		return fmt.Errorf("version %q %w %q", version, ErrUnmet, all)
	}
	return nil
}
