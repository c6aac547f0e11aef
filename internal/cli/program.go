package cli

import (
	"debug/buildinfo"
	"os"
	"path/filepath"
	"strings"

	"github.com/tfpool/tfpool/internal/safefile"
)

// smallestCLI tells a CLI with no build information, such as a packed one, from a script or a launcher.
const smallestCLI = 12 << 20

// Program is what is known of a program that is run as the CLI.
type Program struct {
	// Flavour is only a guess from the name if the program Wraps.
	Flavour Flavour
	// Wraps is set unless the program is known to be the CLI itself.
	Wraps bool
	// OnlyPassesOn is set for the launchers of well-known tools, which run no command but the one that they are given.
	OnlyPassesOn bool
}

// Identify looks at a program without running it.
func Identify(path string) Program {
	info, infoErr := buildinfo.ReadFile(path)
	if infoErr == nil && flavourOfModule[info.Main.Path] != Other {
		return Program{Flavour: flavourOfModule[info.Main.Path]}
	}
	program := Program{Flavour: FlavourOf(path), Wraps: true}
	resolved, _ := filepath.EvalSymlinks(path)
	switch stat, err := os.Stat(path); {
	case infoErr == nil:
		program.OnlyPassesOn = strings.HasPrefix(info.Main.Path, "github.com/tofuutils/tenv")
	case err == nil && stat.Size() >= smallestCLI && FlavourOfName(resolved) != Other:
		program.Wraps = false
	default:
		program.OnlyPassesOn = isKnownLauncher(resolved)
	}
	return program
}

// isKnownLauncher recognises tfenv, tofuenv, mise, asdf, and the wrappers of the GitHub
// actions setup-terraform and setup-opentofu.
func isKnownLauncher(path string) bool {
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(filepath.Dir(path), name))
		return err == nil
	}
	const longestScript = 8 << 20
	contents, _ := safefile.Read(path, longestScript)
	script, name := string(contents), filepath.Base(path)
	return name == "mise" ||
		exists("../lib/tfenv-exec.sh") && name == "terraform" || exists("../lib/tofuenv-exec.sh") && name == "tofu" ||
		strings.Contains(script, "\n# asdf-plugin: ") ||
		strings.HasPrefix(script, "#!/usr/bin/env node") && exists(name+"-bin")
}
