package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tfpool/tfpool/"

// layers lists the tree from the bottom up. A package may import its own layer and those below.
var layers = [][]string{
	{"internal/"},
	{"tfprotov5", "tfprotov6", "pool"},
	{"internal/ledger"},
	{"internal/backend"},
	{"internal/session"},
	{"internal/server"},
	{"proxy", "internal/app/"},
	{"cmd/", "examples/"},
	{"e2e"},
}

func layerOf(pkg string) int {
	for layer, prefixes := range slices.Backward(layers) {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(pkg, module+prefix) }) {
			return layer
		}
	}
	return -1
}

// imports maps each package of the module to those that it imports.
func imports(t *testing.T) map[string][]string {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../../...").Output()
	if err != nil {
		t.Fatal(err)
	}
	found := map[string][]string{}
	for line := range strings.Lines(string(listing)) {
		fields := strings.Fields(line)
		found[fields[0]] = fields[1:]
	}
	return found
}

func TestImportsPointDownTheLayers(t *testing.T) {
	for pkg, imported := range imports(t) {
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, other := range imported {
			knowsTerraform := strings.HasPrefix(other, module) || strings.Contains(other, "terraform") || strings.Contains(other, "grpc")
			switch {
			case layerOf(other) > layerOf(pkg),
				pkg == module+"pool" && knowsTerraform,
				pkg == module+"proxy" && strings.HasPrefix(other, module+"internal/app/"),
				strings.HasPrefix(pkg, module+"examples/") && strings.HasPrefix(other, module+"internal/"),
				strings.Contains(other, "terraform-plugin-framework") && !strings.HasPrefix(pkg, module+"e2e"):
				t.Errorf("%s imports %s", pkg, other)
			}
		}
	}
}

func TestTheManualHasALineForEachPackage(t *testing.T) {
	manual, err := os.ReadFile("../../docs/contributing.md")
	if err != nil {
		t.Fatal(err)
	}
	for pkg := range imports(t) {
		if name := strings.TrimPrefix(pkg, module); !strings.Contains(string(manual), "\n    "+name+" ") {
			t.Errorf("docs/contributing.md has no line for %s", name)
		}
	}
}
