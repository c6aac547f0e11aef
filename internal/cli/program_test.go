package cli

import (
	"testing"

	"github.com/tfpool/tfpool/internal/limittest"
)

func TestTheSizesThatTellALauncherFromAPackedCLI(t *testing.T) {
	path := t.TempDir() + "/terraform"
	identify := func(size int) Program {
		limittest.Sparse(t, path, "#!/bin/sh\n# asdf-plugin: terraform\n", size)
		return Identify(path)
	}
	limittest.BothSides(t, "a known launcher", 8<<20, 20<<20, func(size int) bool { return identify(size).OnlyPassesOn })
	limittest.BothSides(t, "a wrapper", 12<<20-1, 1<<20, func(size int) bool { return identify(size).Wraps })
}
