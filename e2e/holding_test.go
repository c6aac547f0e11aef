package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// Alias b is configured from a result of the default provider, which holds a lock and a tunnel, and is used again later.
func TestALockAndATunnelLastWhileAnotherAliasUsesThem(t *testing.T) {
	const config = `
variable "address" {}
provider "test" { label = "same" }
provider "test" {
  alias = "b"
  label = jsondecode(data.test_process.tunnel.report).Label
}
provider "test" {
  alias = "c"
  label = test_thing.a.label
}
data "test_process" "tunnel" { script = "listen ${var.address}" }
data "test_process" "through" {
  provider = test.b
  script   = "dial ${var.address}"
}
data "test_process" "again" {
  script     = "dial ${var.address}"
  depends_on = [data.test_process.through]
}
resource "test_thing" "a" {
  name   = "a"
  script = "lock ${path.cwd}/lock"
}
resource "test_thing" "c" {
  provider = test.c
  name     = "c"
  script   = "locked ${path.cwd}/lock"
}
resource "test_thing" "last" {
  name       = "last"
  script     = "locked ${path.cwd}/lock"
  depends_on = [test_thing.c]
}`
	onEachCLIAndProfile(t, func(l lab, cli tools.Tool, settings string) {
		p := l.pairThroughShim(cli, settings, config)
		for _, w := range []rig.Workspace{p.plain, p.pooled} {
			w = w.With("TF_VAR_address=" + l.FreeAddress())
			w.Must("plan")
			w.Must("apply", "-auto-approve")
			w.Must("destroy", "-auto-approve") // its second walk opens the tunnel again
		}
	})
}

func onEachCLIAndProfile(t *testing.T, test func(l lab, cli tools.Tool, settings string)) {
	t.Parallel()
	for _, cli := range oneOf(t, clis) {
		for profile, settings := range testProfiles {
			t.Run(fmt.Sprint(cli, " ", profile), func(t *testing.T) { test(newLab(t), cli, settings) })
		}
	}
}

// An alias that is never used keeps tfpool from telling the walks apart by counting.
func TestWhatAnEarlierWalkHoldsDoesNotStopTheNext(t *testing.T) {
	onEachCLI(t, func(l lab, cli tools.Tool) {
		empty := l.shimmedWith(l.installed(cli, "\n"), "")
		for _, script := range []string{"listen " + l.FreeAddress(), "lock ./lock", "queue ./lock", `session ./device\nsession ./device`} {
			w := cloneOf(empty)
			w.Put(rig.Files{"device/readme": "two sessions", "main.tf": "provider \"test\" { script = \"" + script + "\" }\n" +
				"provider \"test\" { alias = \"unused\" }\n" + thing("test_thing", "a", "")})
			w.Must("apply", "-auto-approve")
			same(l.t, script+": objects", thingsIn(w), 1)
		}
	})
}

// The plain CLI ends the first alias in the middle of the walk, and the second then gets the lock.
func TestAliasesThatQueueForOneLockBothFinish(t *testing.T) {
	l := newLab(t)
	p := l.pairThroughShim(tools.Terraform157, "", `
provider "test" { script = "queue ./lock" }
provider "test" {
  alias  = "b"
  script = "queue ./lock"
}
`+thing("test_thing", "a", "")+thing("test_thing", "b", "provider = test.b"))
	p.change()
}

func TestAProviderThatWasEndedForItsLockNeverGoesOnWithoutIt(t *testing.T) {
	l := newLab(t)
	p := l.pairThroughShim(tools.Terraform157, "", `
provider "test" {
  alias  = "b"
  label  = test_thing.a.label
  script = test_thing.a.label == "" ? "lock ./lock" : null
}
`+thing("test_thing", "a", `script = "lock ./lock"`)+thing("test_thing", "b", "provider = test.b")+thing("test_thing", "c", "depends_on = [test_thing.b]"))
	p.plain.Go("apply", "-auto-approve").Fail("Step lock failed")
	p.pooled.Go("apply", "-auto-approve").Fail("ended while the run still needed it", "unpooled = true")
}

func TestAProviderThatDiesBetweenTwoCallsFailsTheRunAsWithThePlainCLI(t *testing.T) {
	l := newLab(t)
	p := l.pairThroughShim(tools.Terraform157, "", thing("test_thing", "a", `script = "sign ./pid made"
  provisioner "local-exec" { command = "read pid rest <pid; kill -9 $pid; while kill -0 $pid; do sleep 0.02; done" }`)+
		thing("test_thing", "b", "depends_on = [test_thing.a]"))
	p.plain.Go("apply", "-auto-approve").Fail()
	p.pooled.Go("apply", "-auto-approve").Fail("has exited", "signal: killed")
	p.compareStates()
}

func TestATestWithAliasesKeepsItsLocks(t *testing.T) {
	t.Parallel()
	for _, cli := range oneOf(t, newerCLIs) {
		t.Run(cli.String(), func(t *testing.T) {
			p := newLab(t).pairThroughShim(cli, "", `
provider "test" {
  alias = "b"
  label = test_thing.a.label
}
`+thing("test_thing", "a", `script = "lock ./lock"`)+thing("test_thing", "b", "provider = test.b\nscript = \"locked ./lock\"")+
				thing("test_thing", "c", "depends_on = [test_thing.b]"))
			p.put(rig.Files{"main.tftest.hcl": `run "one" {}`})
			p.run(0, "test")
		})
	}
}

func thingsIn(w rig.Workspace) int {
	return strings.Count(w.Read(w.Path("terraform.tfstate")), `"test_thing"`)
}
