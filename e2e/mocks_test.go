package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// OpenTofu has a mocked provider upgrade states without configuring it. If that
// fails, so does the clean-up, and the other providers' real resources stay.
func TestATestWithAMockedProviderPassesAndCleansUp(t *testing.T) {
	t.Parallel()
	for _, cli := range oneOf(t, newerCLIs) {
		for _, blocks := range []int{1, 2} {
			t.Run(fmt.Sprintf("%v with %d blocks", cli, blocks), func(t *testing.T) {
				l := newLab(t, tools.Random, tools.Local)
				var file strings.Builder
				file.WriteString("mock_provider \"random\" {}\n")
				for i := range blocks {
					fmt.Fprintf(&file, "run \"number_%d\" {}\n", i)
				}
				plain := l.NewWorkspace(l.Tool(cli), rig.Files{"main.tftest.hcl": file.String(), "main.tf": rig.Require(tools.Random, tools.Local) + `
resource "random_pet" "mocked" {}
resource "local_file" "real" {
  filename = "made/file"
  content  = random_pet.mocked.id
}`})
				plain.Must("init")
				p := pair{l, plain, l.shimmedWith(cloneOf(plain), "")}
				p.run(0, "test")
				for _, w := range []rig.Workspace{p.plain, p.pooled} {
					left, err := os.ReadDir(w.Path("made"))
					l.Check(err)
					same(t, "real resources left by "+w.CLI, len(left), 0)
				}
			})
		}
	}
}
