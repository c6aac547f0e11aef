// Package cliprogram finds the real CLI, and tells which one a program is.
package cliprogram

import (
	"debug/buildinfo"
	"os"
	"path/filepath"
	"strings"
)

// Flavour is a family of programs.
type Flavour int

// The flavours that matter.
const (
	Other Flavour = iota
	Terraform
	OpenTofu
	Tfpool
)

// smallestCLI tells a packed CLI from a script or a launcher.
const smallestCLI = 12 << 20

var flavourOfModule = map[string]Flavour{
	"github.com/hashicorp/terraform": Terraform,
	"github.com/opentofu/opentofu":   OpenTofu,
	"github.com/tfpool/tfpool":       Tfpool,
}

// FlavourOf goes by a program's build information. Packed programs and scripts
// have none, and go by the name of their file.
func FlavourOf(path string) Flavour {
	if info, err := buildinfo.ReadFile(path); err == nil && flavourOfModule[info.Main.Path] != Other {
		return flavourOfModule[info.Main.Path]
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		if flavour := FlavourOfName(resolved); flavour != Other {
			return flavour
		}
	}
	return FlavourOfName(path)
}

// FlavourOfName recognises names such as "terraform", "terraform1.5.7" and "tofu".
func FlavourOfName(path string) Flavour {
	switch name := filepath.Base(path); {
	case strings.HasPrefix(name, "tofu"), strings.HasPrefix(name, "opentofu"):
		return OpenTofu
	case strings.HasPrefix(name, "terraform") && !strings.HasPrefix(name, "terraform-provi"): // as the kernel cuts it
		return Terraform
	}
	return Other
}

// MayWrap reports a program that is not known to be the CLI itself, and so may look for one.
func MayWrap(path string) bool {
	info, err := buildinfo.ReadFile(path)
	if err == nil {
		return flavourOfModule[info.Main.Path] == Other
	}
	stat, err := os.Stat(path)
	return err != nil || stat.Size() < smallestCLI
}
