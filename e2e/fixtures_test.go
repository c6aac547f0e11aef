package e2e

import (
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/catalog"
)

// fixtures holds a *sync.Once for each name.
var fixtures sync.Map

// fixture returns a directory that all tests may read. The first to ask fills it.
func fixture(name string, fill func(dir string)) string {
	dir := filepath.Join(programs.Dir, name)
	stored, _ := fixtures.LoadOrStore(name, new(sync.Once))
	once, _ := stored.(*sync.Once)
	once.Do(func() { fill(dir) })
	return dir
}

// rememberHash spares each test the seconds that it takes to hash a real provider. The tests of hashing use the test provider.
func (l lab) rememberHash(provider tools.Tool) {
	l.Helper()
	hashed := fixture("hash-"+provider.String(), func(dir string) {
		_, err := catalog.NewHasher(cache.Open(dir)).Verify(filepath.Dir(l.Tool(provider)), nil)
		l.Check(err)
	})
	l.Start(exec.Command("sh", "-ec", `mkdir -p "$1"; cp -r "$0"/. "$1"`, hashed, l.Home+"/.cache/tfpool")).Succeed()
}
