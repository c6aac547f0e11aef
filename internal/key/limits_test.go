package key

import (
	"fmt"
	"os"
	"testing"

	"github.com/tfpool/tfpool/internal/limittest"
)

// countsByContents reports whether a key stays the same when its file is replaced by an equal one.
func countsByContents[K comparable](t *testing.T, path string, size int, key func() K) bool {
	limittest.Sparse(t, path, "", size)
	before := key()
	limittest.Sparse(t, path+".new", "", size)
	check(t, os.Rename(path+".new", path))
	return key() == before
}

func TestTheLargestFilesThatCountByContents(t *testing.T) {
	home, naming := t.TempDir(), run{config: `"~/a"`}
	limittest.BothSides(t, "an identity file", 1<<20, 16<<20, func(size int) bool {
		byContents := countsByContents(t, home+"/a", size, func() string { return naming.key(t, home) })
		if naming.context(t, home).Helper == byContents {
			t.Errorf("%d bytes: only a file that is not searched may hide a helper", size)
		}
		return byContents
	})
	limittest.BothSides(t, "a file that a resource names", 32<<10, 1<<20, func(size int) bool {
		return countsByContents(t, home+"/a", size, func() string {
			c := run{}.reader(t, home).ReadForCall(Portable, "t", stringsOf(t, naming.config))
			return string(Replies{Listed: true}.Validation(c, validateResource, nil))
		})
	})
}

func TestTheMostFilesThatASchemasKeyHolds(t *testing.T) {
	limittest.BothSides(t, "a directory", 100, 8<<20, func(count int) bool {
		in := files{"main.tf": ""}
		for i := range count {
			in[fmt.Sprint(i)] = ""
		}
		return Replies{}.Schema(run{files: in}.reader(t, t.TempDir()), true, validateProvider, nil) != ""
	})
}
