package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/proxy"
)

// Terragrunt takes tofu if there is one, and the recipe must not change that choice.
func TestTerragruntNeedsOnlyTheShimsOnPath(t *testing.T) {
	t.Parallel()
	const units = 4
	for name, c := range map[string]struct {
		onPath []tools.Tool
		chosen string
	}{
		"Terraform alone": {[]tools.Tool{tools.Terraform}, "terraform init"},
		"both CLIs":       {[]tools.Tool{tools.Terraform, tools.OpenTofu}, "tofu init"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, tools.Random)
			files := rig.Files{"module/main.tf": rig.Require(tools.Random) + `
variable "prefix" {}
resource "random_pet" "main" { prefix = var.prefix }`}
			for i := range units {
				files[fmt.Sprintf("live/unit%d/terragrunt.hcl", i)] = fmt.Sprintf("terraform { source = \"../../module\" }\ninputs = { prefix = \"unit%d\" }", i)
			}
			d, shims, path := l.OnDemand(), l.NewDir("shims"), "/usr/bin:/bin"
			d.Dir = filepath.Join(l.Temp, fmt.Sprint("tfpool-", os.Geteuid()))
			for _, cli := range c.onPath {
				path = filepath.Dir(l.Link(l.Tool(cli), cli.Program)) + ":" + path
			}
			l.with("PATH="+path).Tfpool("install", "--all", shims).Succeed()
			w := l.NewWorkspace(l.Tool(tools.Terragrunt), files).With("PATH=" + shims + ":" + path)
			w.Dir = w.Path("live")
			output := w.Must("run", "--all", "--non-interactive", "--parallelism=2", "plan").Text()
			for i := range units {
				contains(t, output, fmt.Sprintf(`prefix = "unit%d"`, i))
			}
			contains(t, l.Read(w.Path("unit0/.terraform.lock.hcl")), fmt.Sprintf("maintained automatically by %q", c.chosen))
			same(t, "configured backends", len(d.Configured()), 1)
			status := d.Settle()
			same(t, "runs served", status.Schemas.Trimmed, units)
			same(t, "avoidable costs", status.Account.Avoidable, []proxy.Cost{})
		})
	}
}

// terraform-exec refuses an environment that has TF_REATTACH_PROVIDERS. It gives the CLI a process group of its own, and some variables.
func TestAControllerThatRefusesTheVariableIsServedByTheShim(t *testing.T) {
	const controller = `test -z "${TF_REATTACH_PROVIDERS+set}" || exit 9
export TF_IN_AUTOMATION=1 TF_LOG= TF_LOG_CORE= TF_LOG_PATH= TF_LOG_PROVIDER= TF_APPEND_USER_AGENT=terraform-exec
for args in "init -upgrade=true -force-copy -input=false" "plan -out=saved" "plan -out=saved" "apply saved"; do setsid -w "$0" $args; done
"$1" status`
	onEachCLI(t, func(l lab, cli tools.Tool) {
		d := l.OnDemand()
		w := l.NewWorkspace(l.Tool(cli), rig.Files{"main.tf": rig.RequireTest(6) + reporting("", "")}).Shimmed(d).With(l.portable())
		shim := w.CLI
		w.CLI = programs.Tfpool()
		serve := []string{"serve", testProviderFlag(6), "--"}
		command := []string{"sh", "-ec", controller, shim, programs.Tfpool()}
		same(l.t, "exit code with the variable", w.Go(slices.Concat(serve, command)...).Wait().Code, 9)
		contains(l.t, w.Must(slices.Concat(serve, []string{"env", "-u", "TF_REATTACH_PROVIDERS"}, command)...).Stdout, "Sessions:  1 on a warm backend")
		contains(l.t, l.Read(w.Path(".terraform.lock.hcl")), "h1:")
	})
}

func TestProviderTerraformsReconciles(t *testing.T) {
	l := newLab(t)
	d, settings := l.OnDemand(), l.portable()
	// Only a built-in profile leaves this variable out unasked.
	shimmed := l.NewWorkspace(l.Tool(tools.Terraform157), nil).Shimmed(d).With(settings, "TFPOOL_IGNORED_VARIABLES=GIT_CRED_DIR", "TF_PLUGIN_CACHE_DIR="+l.NewDir("cache"))
	accounts, workspaces := []string{"prod", "test", "prod", "test"}, []rig.Workspace{}
	for i, account := range accounts {
		w := shimmed
		w.Dir = l.NewDir("uid")
		w = w.With("GIT_CRED_DIR=" + w.Dir)
		w.Put(rig.Files{
			"creds.ini": account, "crossplane-provider-config.tf": rig.RequireTest(6) + `provider "test" { credentials_file = "creds.ini" }`,
			"main.tf": thing("test_thing", "a", "") + `
data "test_process" "p" {}
output "account" { value = jsondecode(data.test_process.p.report).Credentials }`,
			".terraformrc": l.Read(l.Root + "/cli.tfrc"),
		})
		w.With("TF_CLI_CONFIG_FILE=./.terraformrc").Must("init", "-input=false")
		w.Must("workspace", "new", fmt.Sprint("name", i))
		same(t, "the first plan's exit code", w.Go("plan", "-input=false", "-detailed-exitcode", "-lock=false").Wait().Code, 2)
		w.Must("apply", "-auto-approve", "-input=false")
		workspaces = append(workspaces, w)
	}

	poll := func() {
		for i, w := range workspaces {
			w.Put(rig.Files{"creds.ini": accounts[i]})
			w.Must("workspace", "select", fmt.Sprint("name", i))
			w.Must("plan", "-input=false", "-detailed-exitcode", "-lock=false")
			w.Must("state", "list")
			contains(t, w.Must("output", "-json").Stdout, accounts[i])
		}
	}
	poll()
	same(t, "configured backends", len(d.Configured()), 2)
	started := d.Status().Pool.Started
	poll()
	same(t, "processes started", d.Status().Pool.Started, started)
	contains(t, workspaces[0].Must("destroy", "-auto-approve", "-input=false").Text(), "1 destroyed")
}

func TestUpjetsReconciles(t *testing.T) {
	l := newLab(t, tools.AWS4)
	d, moto := l.OnDemand(), l.StartMoto()
	shimmed := l.NewWorkspace(l.Tool(tools.Terraform157), nil).Shimmed(d)
	// run merges the outputs into one pipe, on which upjet takes every line for JSON.
	run := func(w rig.Workspace, args string) string {
		output := shell(w, `{ "$0" `+args+` -input=false -lock=false -json || echo failed; } 2>&1 | cat`).Succeed().Stdout
		for line := range strings.Lines(output) {
			same(t, "JSON: "+line, json.Valid([]byte(line)), true)
		}
		return output
	}
	regions, workspaces := []string{"us-west-1", "eu-west-1", "us-west-1"}, []rig.Workspace{}
	for _, region := range regions {
		w := shimmed
		w.Dir = l.NewDir("uid")
		w.Put(rig.Files{"main.tf.json": fmt.Sprintf(`{
  "terraform": {"required_providers": {"aws": {"source": "hashicorp/aws", "version": "4.35.0"}}},
  "provider": {"aws": {"region": %q, "access_key": "test", "secret_key": "test", "skip_metadata_api_check": true,
    "endpoints": {"ec2": %q, "iam": %[2]q, "sts": %[2]q}}},
  "resource": {"aws_vpc": {"example": {"cidr_block": "10.0.0.0/16", "lifecycle": {"prevent_destroy": true}}}}}`, region, moto)})
		w.Must("init", "-input=false")
		contains(t, run(w, "apply -auto-approve"), "1 added")
		workspaces = append(workspaces, w)
	}
	for _, w := range workspaces {
		run(w, "apply -refresh-only -auto-approve")
		contains(t, run(w, "plan -refresh=false"), "0 to add, 0 to change, 0 to destroy")
	}
	same(t, "VPCs", []int{len(moto.VPCs(l.Lab, "us-west-1")), len(moto.VPCs(l.Lab, "eu-west-1"))}, []int{2, 1})
	same(t, "configured backends", len(d.Configured()), 2)
}

func (l lab) startVault() (address string) {
	address = l.FreeAddress()
	server := l.Start(exec.Command(l.Tool(tools.VaultServer), "server", "-dev", "-dev-no-store-token", "-dev-root-token-id=dummy",
		"-dev-listen-address="+address))
	l.Await("Vault is there", func() bool { return !server.Running() || strings.Contains(server.Output(), "Root Token") })
	if !server.Running() {
		l.Fatalf("%v", server.Wait())
	}
	return "http://" + address
}

func TestNoRunGetsAnExpiredVaultToken(t *testing.T) {
	const lifetime = 15 * time.Second
	l := newLab(t, tools.Vault)
	d := l.OnDemand()
	lasting := l.NewWorkspace(l.Tool(tools.Terraform), rig.Files{"main.tf": rig.Require(tools.Vault) + `
resource "vault_policy" "p" {
  name   = "p"
  policy = "path \"secret/*\" { capabilities = [\"read\"] }"
}`}).Shimmed(d).With("VAULT_ADDR="+l.startVault(), "VAULT_TOKEN=dummy")
	lasting.Must("init")
	lasting.Must("apply", "-auto-approve")
	lasting.Must("plan", "-detailed-exitcode")
	started := d.Status().Pool.Started
	lasting.Must("plan", "-detailed-exitcode")
	same(t, "processes started while the token lasts", d.Status().Pool.Started, started)

	brief := lasting.With(fmt.Sprint("TERRAFORM_VAULT_MAX_TTL=", lifetime.Seconds()))
	brief.Must("plan", "-detailed-exitcode")
	time.Sleep(lifetime + time.Second)
	brief.Must("plan", "-detailed-exitcode")
	differ(t, "backends ended for their age", d.Status().Pool.Ended["max-age"], 0)
}

func TestAnUpjetImagesProviderIsSharedAcrossDirectoriesWithNoProfile(t *testing.T) {
	l := newLab(t)
	d := l.with("TERRAFORM_PROVIDER_SOURCE="+rig.TestSource, "TERRAFORM_NATIVE_PROVIDER_PATH="+programs.TestProvider(6)).Serve()
	pidFor := func(label string) int {
		return observe(l.installed(tools.Terraform157, reporting(fmt.Sprintf("label = %q", label), "")).Through(d).Shimmed(d)).Pid
	}
	first := pidFor("a")
	same(t, "the backend of another resource", pidFor("a"), first)
	differ(t, "the backend of other credentials", pidFor("b"), first)
}
