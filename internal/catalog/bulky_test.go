//go:build !race

package catalog

import (
	"fmt"
	"os"
	"testing"

	"github.com/tfpool/tfpool/internal/limittest"
)

func TestLargePackagesAreListedUpToTheirLimits(t *testing.T) {
	dir := t.TempDir()
	isListed := func() bool { _, err := list(dir); return err == nil }
	limittest.Sparse(t, dir+"/0", "", 1)
	limittest.BothSides(t, "bytes", 4<<30, 1<<20, func(size int) bool {
		limittest.Sparse(t, dir+"/1", "", size-1)
		return isListed()
	})
	check(t, os.Remove(dir+"/1"))
	files := 1
	limittest.BothSides(t, "files", 10000, 64<<20, func(count int) bool {
		for ; files < count; files++ {
			check(t, os.Link(dir+"/0", fmt.Sprint(dir, "/", files)))
		}
		return isListed()
	})
}
