package cli

import (
	"debug/buildinfo"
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

// Command returns the name under which people run a CLI.
func (f Flavour) Command() string {
	if f == OpenTofu {
		return "tofu"
	}
	return "terraform"
}
