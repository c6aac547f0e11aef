package shim

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/tfpool/tfpool/internal/cli"
)

const program = "tfpool"

// cliName matches a CLI's name, with or without a version, and not its neighbours, such as terraform-docs.
var cliName = regexp.MustCompile(`^(terraform|tofu)[0-9.]*$`)

// NamesOnPath returns the name of each CLI on PATH. A shim with no CLI behind it does not count.
func NamesOnPath() (names []string, err error) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		entries, _ := os.ReadDir(filepath.Clean(dir)) // PATH often names directories that are not there
		for _, entry := range entries {
			name := entry.Name()
			if !cliName.MatchString(name) || slices.Contains(names, name) {
				continue
			}
			if _, err := cli.Find(name, nil); err == nil {
				names = append(names, name)
			}
		}
	}
	if len(names) == 0 {
		return nil, errors.New("there is no terraform or tofu on PATH: install the CLI first, or name it with --as")
	}
	return names, nil
}

// Install puts the program and links of the given names into dir. It replaces
// nothing but an earlier tfpool, and that even while it runs.
func Install(dir string, names []string) error {
	for _, name := range names {
		if cli.FlavourOfName(name) == cli.Other || name != filepath.Base(name) {
			return fmt.Errorf("%q is not the name of a CLI: use one that begins with terraform or tofu", name)
		}
	}
	for _, name := range append([]string{program}, names...) {
		path := filepath.Join(dir, name)
		target, _ := os.Readlink(path)
		if _, err := os.Lstat(path); err == nil && target != program && !cli.IsTfpool(path) {
			return fmt.Errorf("%q is not tfpool, and nothing was installed: choose a directory of its own, ahead of the CLI's on PATH", path)
		}
	}
	if err := copyAndLink(dir, names); err != nil {
		return fmt.Errorf("%w: choose a directory that this user can write", err)
	}
	return nil
}

func copyAndLink(dir string, names []string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	staging, err := os.MkdirTemp(dir, ".tfpool")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(staging) }()
	err = copySelf(filepath.Join(staging, program))
	for _, name := range names {
		err = errors.Join(err, os.Symlink(program, filepath.Join(staging, name)))
	}
	for _, name := range append([]string{program}, names...) {
		if err == nil {
			err = os.Rename(filepath.Join(staging, name), filepath.Join(dir, name))
		}
	}
	return err
}

func copySelf(path string) error {
	self, err := os.Executable()
	if err != nil {
		self = os.Args[0] // there may be no /proc while an image is built
	}
	source, err := os.Open(self)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	target, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Chmod(0o755), target.Close())
}
