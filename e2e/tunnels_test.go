package e2e

import (
	"fmt"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

func TestAnExternalProgramsTunnelEndsWithItsRun(t *testing.T) {
	l := newLab(t, tools.External, tools.HTTP)
	tunnel := l.NewDir("bin") + "/tunnel"
	l.Check(rig.GoBuild(tunnel, "e2e/testdata/tunnel", false))
	plain, shimmed := l.bothWays(tools.Terraform157, rig.Require(tools.External, tools.HTTP)+fmt.Sprintf(`
variable "target" {}
data "external" "tunnel" { program = [%q, %q, var.target] }
data "http" "far_end" { url = data.external.tunnel.result.url }
output "seen" { value = join(" ", [data.http.far_end.response_body, data.external.tunnel.result.owner, data.external.tunnel.result.server]) }`,
		tunnel, l.FreeAddress()))

	for _, w := range []rig.Workspace{plain, shimmed} {
		for _, target := range []string{"staging", "prod"} {
			w.Put(rig.Files{"terraform.tfvars": fmt.Sprintf("target = %q", target)})
			var reached string
			var owner, server int
			_, err := fmt.Sscan(plannedOutput(w, "seen"), &reached, &owner, &server)
			l.Check(err)
			same(t, "far end", reached, target)
			l.Await("the tunnel and the process that it waits for end", func() bool { return !rig.Alive(owner) && !rig.Alive(server) })
		}
	}
}
