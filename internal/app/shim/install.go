package shim

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/tfpool/tfpool/internal/cli"
)

const program = "tfpool"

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
