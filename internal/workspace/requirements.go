package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apparentlymart/go-versions/versions"

	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/reattach"
)

// ErrUnmetConstraints reports a version that the CLI would refuse.
var ErrUnmetConstraints = errors.New("does not meet the configuration's constraints")

// Requirements are those of a root module and of all that it calls.
type Requirements struct {
	// constraints has an entry for each provider that is named, by its full address, even with no constraint.
	constraints map[string][]string
	flavour     cli.Flavour
	// blocks holds the names that each provider block sets, by the provider's full address.
	blocks map[string][][]string
	// hasDefault holds the providers for which the root module has a block with no alias.
	hasDefault   map[string]bool
	callsModules bool
	mentions
}

// ReadRequirements walks the configuration. With tests, it includes the modules that tests call.
func ReadRequirements(dir Dir, flavour cli.Flavour, tests bool) (*Requirements, error) {
	installed, err := dir.Modules()
	if err != nil {
		return nil, err
	}
	r := &Requirements{constraints: map[string][]string{}, blocks: map[string][][]string{}, hasDefault: map[string]bool{}, flavour: flavour}
	called := map[string]bool{"": true}
	// A module's key is longer than its caller's, so callers come first.
	slices.SortFunc(installed, func(a, b Module) int { return len(a.Key) - len(b.Key) })
	installed = slices.DeleteFunc(installed, func(module Module) bool { return module.Key == "" })
	for _, module := range append([]Module{{}}, installed...) {
		if !called[module.Key] && (!tests || !strings.HasPrefix(module.Key, "test.")) {
			continue
		}
		merged, err := readModule(dir, module.Dir, flavour)
		if err == nil {
			err = r.add(merged, module.Key == "")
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

// Named returns the constraints on each provider that a block names, by its full address. A resource's type can imply more.
func (r *Requirements) Named() map[string][]string { return r.constraints }

// CallsModules reports whether the root module has a module block.
func (r *Requirements) CallsModules() bool { return r.callsModules }

// ModuleExtensions are those of the files that a CLI loads.
func ModuleExtensions(flavour cli.Flavour) []string {
	if flavour == cli.OpenTofu {
		return []string{".tf", ".tf.json", ".tofu", ".tofu.json"}
	}
	return []string{".tf", ".tf.json"}
}

// readModule merges a module's files, with its override files last.
func readModule(dir Dir, moduleDir string, flavour cli.Flavour) (*facts, error) {
	paths, err := dir.Files(moduleDir, ModuleExtensions(flavour))
	if err != nil {
		return nil, err
	}
	var primary, overrides []string
	for _, path := range paths {
		native := strings.TrimSuffix(path, ".json")
		stem := strings.TrimSuffix(native, filepath.Ext(native))
		twin := stem + ".tofu" + path[len(native):]
		switch _, hasTwin := slices.BinarySearch(paths, twin); {
		case twin != path && hasTwin: // OpenTofu reads only the twin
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
		merged.blocks = append(merged.blocks, file.blocks...)
		merged.mentions = merged.or(file.mentions)
	}
	return merged, nil
}

func (r *Requirements) add(module *facts, isRoot bool) (err error) {
	addressOf := func(localName string) (string, error) {
		written := cmp.Or(module.required[localName].source, localName)
		source, err := reattach.ParseSource(written)
		return fullAddress(source, written, r.flavour), err
	}
	constrain := func(localName, version string) {
		address, addressErr := addressOf(localName)
		constraints := r.constraints[address]
		if version != "" {
			constraints, err = append(constraints, version), cmp.Or(err, addressErr)
		}
		r.constraints[address] = constraints
	}
	for name, required := range module.required {
		constrain(name, required.version)
	}
	for block, version := range module.blockVersions {
		constrain(block.name, version)
	}
	for _, block := range module.blocks {
		address, _ := addressOf(block.localName)
		r.blocks[address] = append(r.blocks[address], block.names)
		r.hasDefault[address] = r.hasDefault[address] || isRoot && !slices.Contains(block.names, "alias")
	}
	r.mentions, r.callsModules = r.or(module.mentions), r.callsModules || len(module.calls) > 0
	return err
}

// Check returns an error unless a version meets all constraints on a provider.
func (r *Requirements) Check(address, version string) error {
	all := strings.Join(slices.Compact(slices.Sorted(slices.Values(r.constraints[address]))), ", ")
	if all != "" && !meets(version, all) {
		return fmt.Errorf("version %q %w %q", version, ErrUnmetConstraints, all)
	}
	return nil
}

// CheckLocked is Check for a version in the lock file. With no constraint, the CLI
// accepts only released versions of a provider that the configuration needs.
func (r *Requirements) CheckLocked(address, version string) error {
	constraints, named := r.constraints[address]
	mayBeImplied := strings.Contains(address, "/hashicorp/") // by a resource's type alone
	if len(constraints) == 0 && (named || mayBeImplied) && !meets(version, ">= 0.0.0") {
		return fmt.Errorf("version %q %w, which must name a prerelease exactly", version, ErrUnmetConstraints)
	}
	return r.Check(address, version)
}

func meets(version, constraints string) bool {
	met, _ := Meets(version, constraints)
	return met
}

var errMalformedVersion = errors.New("not a version or a constraint")

// Meets reports whether a version meets constraints, by the CLI's rules.
func Meets(version, constraints string) (met bool, err error) {
	defer func() {
		if recover() != nil { // the library panics on a number that overflows
			err = errMalformedVersion
		}
	}()
	allowed, constraintErr := versions.MeetingConstraintsStringRuby(constraints)
	parsed, versionErr := versions.ParseVersion(version)
	if constraintErr != nil || versionErr != nil {
		return false, errMalformedVersion
	}
	return allowed.Has(parsed), nil
}
