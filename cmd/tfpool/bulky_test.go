//go:build !race

package main

import (
	"os"
	"testing"

	"golang.org/x/tools/go/packages"
)

// Windows is the furthest from Linux, and takes every file that is for other
// systems. A check of types finds what a build would, without compiling every library again.
func TestItTypeChecksForAnotherSystem(t *testing.T) {
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadAllSyntax &^ packages.NeedTypesInfo, Env: append(os.Environ(), "GOOS=windows", "CGO_ENABLED=0")}, ".")
	if err != nil || len(loaded) != 1 || packages.PrintErrors(loaded) > 0 {
		t.Errorf("loaded %v: %v", loaded, err)
	}
}
