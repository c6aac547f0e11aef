package catalog

import (
	"fmt"
	"path/filepath"

	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/workspace"
)

// Installed is a workspace's package that has passed the checks that the CLI would make.
type Installed struct {
	// Path is the package's program.
	Path    string
	Hashing Hashing
	// name is the same for equal packages, wherever they are installed.
	name     string
	verified *Package // nil for a development override
}

// Check finds a provider's program, and compares its package with the lock file's hashes.
func (h *Hasher) Check(chosen workspace.Provider) (Installed, error) {
	program, err := chosen.Executable()
	if err != nil {
		return Installed{}, err
	}
	installed := Installed{Path: filepath.Join(chosen.Dir, program)}
	installed.name = string(chosen.Source) + " at " + installed.Path
	if !chosen.Overridden() {
		if installed.verified, err = h.Verify(chosen.Dir, chosen.Hashes); err != nil {
			return Installed{}, err
		}
		installed.verified.inMirror, installed.Hashing = chosen.InMirror, installed.verified.Hashing
		installed.name = string(chosen.Source) + " " + installed.verified.Hash
	}
	_, err = OpenExecutable(installed.Path) // no hash covers the file's mode
	return installed, err
}

// CheckSame returns an error unless a program that the operator has named may stand in
// for a locked provider. It compares versions or, if the program has none, contents.
// If the workspace has installed the package, that must match its hashes too.
func (h *Hasher) CheckSame(named *Executable, version string, locked workspace.Provider) (Hashing, error) {
	differs := version != "" && version != locked.Version
	program, notInstalled := locked.Executable()
	if version == "" && notInstalled == nil {
		differs = named.differsFrom(filepath.Join(locked.Dir, program))
	}
	if differs {
		return Hashing{}, fmt.Errorf("its lock file pins version %s", locked.Version)
	}
	if notInstalled != nil {
		return Hashing{}, nil
	}
	verified, err := h.Verify(locked.Dir, locked.Hashes)
	if err != nil {
		return Hashing{}, err
	}
	return verified.Hashing, nil
}

// Unserved returns entries that spare a command which starts no provider the hashing of its packages.
// A package that does not match the lock file gets none, so the CLI refuses it. Nor does a large
// one whose hash is not remembered, since some CLIs would not hash it at all. Unhashed lists those.
func (h *Hasher) Unserved(prospect *workspace.Prospect) (entries reattach.Entries, unhashed []reattach.Source) {
	entries = reattach.Entries{}
	if prospect.Wrapper || prospect.StateNeedsProviders {
		return entries, nil
	}
	for _, candidate := range prospect.Providers {
		if candidate.SkipReason != "" || candidate.Overridden() {
			continue
		}
		if !h.isQuick(candidate.Dir) {
			unhashed = append(unhashed, candidate.Source)
		} else if _, err := h.Check(candidate.Provider); err == nil {
			entries[candidate.Address] = reattach.Unserved()
		}
	}
	return entries, unhashed
}
