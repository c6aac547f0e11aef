package shim

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/rundir"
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

// withLinksOnPath puts tfpool before each CLI on PATH. A provisioner's "init"
// would otherwise inherit this run's entries, and skip those providers.
func withLinksOnPath(env []string, dir string) []string {
	self, selfErr := os.Executable()
	dir, dirErr := rundir.Resolve(dir)
	if selfErr != nil || dirErr != nil {
		return env
	}
	path := os.Getenv("PATH")
	for _, name := range []string{"terraform", "tofu"} {
		if found := cli.OnPath(name); len(found) == 0 || slices.ContainsFunc(found, cli.IsTfpool) {
			continue
		}
		links := filepath.Join(dir, "bin-"+name)
		_ = os.MkdirAll(links, 0o700) // another run may have been first
		_ = os.Symlink(self, filepath.Join(links, name))
		path = links + string(filepath.ListSeparator) + path
	}
	return with(env, "PATH", path)
}
