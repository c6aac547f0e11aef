package rundir

import (
	"strings"
	"testing"
)

func TestTheDefaultDirFitsASocketWhateverTheTempDir(t *testing.T) {
	t.Setenv("XDG_RUNTIME_DIR", "")
	t.Setenv("TMPDIR", "/"+strings.Repeat("x", 150))
	if dir := Default(); len(dir) > MaxPathLength {
		t.Error(dir)
	}
}
