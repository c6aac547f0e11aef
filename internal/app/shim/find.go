package shim

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/cli"
)

// trailVariable lists the wrappers that one command has been through.
const trailVariable = "TFPOOL_TRAIL"

// findCLI returns the real CLI, and the trail to pass on. A wrapper that looks
// the CLI up on PATH finds tfpool again: the trail gets that out of the loop.
func findCLI(name string, args []string) (cliPath, trail string, err error) {
	dir, _ := os.Getwd()
	subcommand := ""
	if i := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") }); i >= 0 {
		subcommand = args[i]
	}
	scope := fmt.Sprintf("%.8x", sha256.Sum256([]byte(dir+"\x00"+subcommand)))
	steps := filepath.SplitList(os.Getenv(trailVariable))
	if len(steps) == 0 || steps[0] != scope {
		steps = []string{scope}
	}
	// Once may be a provisioner that runs the same command with -chdir.
	var looping []string
	for i, step := range steps {
		if slices.Contains(steps[:i], step) {
			looping = append(looping, step)
		}
	}
	if cliPath, err = cli.Find(name, looping); err != nil || !cli.Identify(cliPath).Wraps {
		return cliPath, "", err
	}
	return cliPath, strings.Join(append(steps, cliPath), string(filepath.ListSeparator)), nil
}

// makeLinks returns a new directory with a link to tfpool for each CLI on PATH that has no shim, or "" if none needs one.
// A provisioner's "init" would otherwise inherit this run's entries, and skip those providers.
func makeLinks() (dir string, err error) {
	names, _ := NamesOnPath()
	if names = slices.DeleteFunc(names, func(name string) bool { return cli.IsTfpool(cli.OnPath(name)[0]) }); len(names) == 0 {
		return "", nil
	}
	self, err := os.Executable()
	if err == nil {
		dir, err = os.MkdirTemp("", "tfpool-bin-")
	}
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	for _, name := range names {
		if err == nil {
			err = os.Symlink(self, filepath.Join(dir, name))
		}
	}
	if err != nil {
		_ = os.RemoveAll(dir)
		return "", fmt.Errorf("a provisioner may run the CLI, and the shim cannot be put on its PATH: %w", err)
	}
	return dir, nil
}
