package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/safefile"
)

// Placement is a locked provider that init would only link, or find installed, if its hash is right.
type Placement struct {
	Provider
	// From is the package's directory. It equals Dir if the provider is installed.
	From string
	// leavesLock is set if the CLI would leave an empty lock file beside the link.
	leavesLock bool
}

// Installation is an init that has not started yet.
type Installation struct {
	// Placements may be cut down before Finish.
	Placements []Placement

	dir      Dir
	flavour  cli.Flavour
	lockFile []byte
	// fresh is set if there was no data directory.
	fresh bool
}

// ForeseeInit takes the caller as it started and as it stands after -chdir. Its errors say why init must be plain.
func ForeseeInit(started, c *caller.Caller, flavour cli.Flavour, cmd cli.Command) (*Installation, error) {
	lockFile, lockErr := safefile.Read(c.Path(LockFileName), MaxLockFileSize)
	selection, err := Select(started, c, flavour, cmd)
	if err := errors.Join(lockErr, err); err != nil {
		return nil, err
	}
	in := &Installation{dir: Dir{Caller: c}, flavour: flavour, lockFile: lockFile}
	in.fresh = !exists(filepath.Clean(in.dir.DataPath("")))
	from := newSources(started, c, flavour, selection.config)
	if dirs := cmd.Values("plugin-dir"); len(dirs) > 0 {
		from.usePluginDirs(dirs)
	}
	if from.unsure || len(selection.config.overrides) > 0 {
		return nil, errors.New("the CLI's configuration has dev_overrides, or may mean something else")
	}
	if flavour == cli.OpenTofu && selection.isTranslated() {
		return nil, errors.New("OpenTofu rewrites this lock file")
	}
	if files, _ := in.dir.Files(".", moduleExtensions(flavour)); len(files) == 0 {
		return nil, errors.New("there is no configuration, so init installs nothing")
	}
	if selection.requirementsErr != nil {
		return nil, selection.requirementsErr
	}
	if err := selection.checkAllLocked(); err != nil {
		return nil, err
	}
	for _, p := range selection.Providers {
		if placement, ok := in.place(from, p); ok {
			in.Placements = append(in.Placements, placement)
		}
	}
	return in, nil
}

// checkAllLocked saves trying an init that will change the lock file or fail.
func (s *Selection) checkAllLocked() error {
	for address := range s.requirements.constraints {
		if _, launched := reattach.ParseSource(address); launched == nil && s.indexOf(address) < 0 {
			return fmt.Errorf("%s is not in the lock file", address)
		}
	}
	for _, p := range s.Providers {
		if err := s.requirements.CheckLocked(p.Address, p.Version); err != nil {
			return err
		}
	}
	return nil
}

// isTranslated reports whether OpenTofu would add a twin on its own registry to an entry. It then writes
// the lock file in every init, with the present constraints of each provider that it is not spared.
func (s *Selection) isTranslated() bool {
	return slices.ContainsFunc(s.Providers, func(p Provider) bool {
		name, official := strings.CutPrefix(p.Address, reattach.TerraformHost+"/hashicorp/")
		return official && s.indexOf(reattach.OpenTofuHost+"/hashicorp/"+name) < 0
	})
}

// place follows the CLI's order: installed already, then the plugin cache, then the first method that has it.
func (in *Installation) place(from *sources, p Provider) (_ Placement, ok bool) {
	mirrored, offered := from.offer(p)
	released := meets(p.Version, ">= 0.0.0")
	if !offered || !released || !slices.ContainsFunc(p.Hashes, func(hash string) bool { return strings.HasPrefix(hash, "h1:") }) {
		return Placement{}, false
	}
	if exists(p.Dir) {
		_, ok = packageIn(in.dir.DataPath("providers"), p)
		return Placement{Provider: p, From: p.Dir}, ok
	}
	if from.pluginCache == "" {
		return Placement{Provider: p, From: mirrored, leavesLock: in.flavour == cli.OpenTofu}, mirrored != ""
	}
	base, sure := from.resolve(from.pluginCache, in.flavour == cli.Terraform)
	cached, found := packageIn(base, p)
	return Placement{Provider: p, From: cached}, sure && found
}

// Finish follows an init that succeeded without the providers of Placements, and puts them in
// place. It returns an error if a plain init might have had another result.
func (in *Installation) Finish() error {
	if now, err := safefile.Read(in.dir.Path(LockFileName), MaxLockFileSize); err != nil || !bytes.Equal(now, in.lockFile) {
		return errors.New("the lock file changes")
	}
	required, err := ReadRequirements(in.dir, in.flavour, true)
	if err = errors.Join(err, in.checkTests()); err != nil {
		return err
	}
	for _, p := range in.Placements {
		// The CLI drops a provider that nothing needs from the lock file, but not under -lockfile=readonly.
		if _, named := required.constraints[p.Address]; !named && !strings.HasPrefix(p.Address, defaultHost(in.flavour)+"/") {
			return fmt.Errorf("nothing may need %s", p.Address)
		}
		if err := required.CheckLocked(p.Address, p.Version); err != nil {
			return err
		}
	}
	for _, p := range in.Placements {
		if err := p.link(); err != nil {
			return err
		}
	}
	return nil
}

var setsVersion = regexp.MustCompile(`\bversion"?\s*[=:]`)

// checkTests finds test files, whose provider blocks can constrain versions too.
func (in *Installation) checkTests() error {
	for _, dir := range []string{".", "tests"} {
		paths, err := in.dir.Files(dir, []string{".tftest.hcl", ".tofutest.hcl", ".tftest.json", ".tofutest.json"})
		if err != nil {
			return err
		}
		for _, path := range paths {
			if source, err := safefile.Read(path, MaxModuleFileSize); err != nil || setsVersion.Match(source) {
				return fmt.Errorf("%s may constrain a provider's version", path)
			}
		}
	}
	return nil
}

func (p Placement) link() error {
	if p.From == p.Dir {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(p.Dir), 0o755); err != nil {
		return err
	}
	if p.leavesLock {
		if err := os.WriteFile(p.Dir+".lock", nil, 0o644); err != nil {
			return err
		}
	}
	err := os.Symlink(p.From, p.Dir)
	if target, _ := os.Readlink(p.Dir); target == p.From { // another init may have been first
		return nil
	}
	return err
}

// Undo takes back what would keep a plain init from starting as this one did. Modules
// that were fetched into an existing data directory stay: a plain init fetches the same.
func (in *Installation) Undo() (err error) {
	path := in.dir.Path(LockFileName)
	if now, readErr := safefile.Read(path, MaxLockFileSize); errors.Is(readErr, fs.ErrNotExist) || readErr == nil && !bytes.Equal(now, in.lockFile) {
		err = os.WriteFile(path, in.lockFile, 0o644)
	}
	// Another command may have begun to use the directory meanwhile.
	inUse := exists(in.dir.DataPath("environment")) || slices.ContainsFunc(in.Placements, func(p Placement) bool { return exists(p.Dir) })
	if in.fresh && !inUse {
		err = errors.Join(err, os.RemoveAll(filepath.Clean(in.dir.DataPath(""))))
	}
	return err
}
