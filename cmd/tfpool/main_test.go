package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/proxy"
)

func TestANameCannotForgeALineOfTheStatus(t *testing.T) {
	const forged = "x\nFORGED\x1b[2J"
	text := describe(control.Status{Fallbacks: control.Fallbacks{Reasons: []string{forged}}, Status: proxy.Status{
		Dir:       forged,
		Providers: []proxy.ProviderStatus{{Path: forged}},
		Sessions:  proxy.SessionStatus{Reasons: []proxy.Miss{{Detail: forged}}},
		Schemas:   proxy.SchemaStatus{Reasons: []proxy.WholeSchema{{Reason: forged}}},
	}})
	if strings.Contains(text, "\nFORGED") || strings.Contains(text, "\x1b") || strings.Count(text, "FORGED") != 5 {
		t.Error(text)
	}
}

func TestDependenciesPointOneWay(t *testing.T) {
	for pkg, forbidden := range map[string][]string{
		"../../pool": {"tfpool/internal", "tfpool/proxy", "terraform", "grpc"},
		".":          {"tfpool/e2e", "terraform-plugin-framework"},
	} {
		deps, err := exec.Command("go", "list", "-deps", pkg).Output()
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range forbidden {
			if strings.Contains(string(deps), name) {
				t.Errorf("%s depends on %s", pkg, name)
			}
		}
	}
}

// Windows is the furthest from Linux, and takes every file that is for other
// systems. A check of types finds what a build would, without compiling every library again.
func TestItTypeChecksForAnotherSystem(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadAllSyntax, Env: append(os.Environ(), "GOOS=windows", "CGO_ENABLED=0")}, ".")
	if err != nil || len(loaded) != 1 || packages.PrintErrors(loaded) > 0 {
		t.Errorf("loaded %v: %v", loaded, err)
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	root := rootCommand(settings.New(), nil)
	for _, command := range append(root.Commands(), root) {
		if !command.Hidden && !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("%s has none", command.CommandPath())
		}
	}
}
