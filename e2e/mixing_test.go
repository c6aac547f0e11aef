package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/proxy"
)

var regions = []string{"us-west-1", "eu-west-1"}

func TestTenAppliesKeepTheirRegions(t *testing.T) {
	t.Parallel()
	for _, share := range sample([]string{"reads", "all"}, 1) {
		t.Run(share, func(t *testing.T) {
			l := newLab(t, tools.AWS4)
			moto, d := l.StartMoto(), l.Serve(l.Provider(tools.AWS4), "--share="+share)
			var workspaces []rig.Workspace
			for i := range 10 {
				config := rig.Require(tools.AWS4) + moto.Provider(regions[i%2], rig.DummyKeys) + rig.VPC + `output "id" { value = aws_vpc.main.id }`
				workspaces = append(workspaces, l.NewWorkspace(l.Tool(tools.Terraform157), rig.Files{"main.tf": config}).Through(d))
			}

			atOnce(workspaces, "apply", "-auto-approve")
			want := map[string][]string{}
			for i, w := range workspaces {
				want[regions[i%2]] = append(want[regions[i%2]], w.Output("id"))
			}
			for _, region := range regions {
				same(t, "VPCs in "+region, moto.VPCs(l.Lab, region), slices.Sorted(slices.Values(want[region])))
			}
			if share == "all" {
				same(t, "configured backends after the applies", len(d.Configured()), 2)
				same(t, "backends that ended", endedBackends(d), map[string]int{})
			}

			atOnce(workspaces, "plan", "-detailed-exitcode")
			same(t, "configured backends after the plans", len(d.Configured()), 2)
		})
	}
}

// misplaced runs ten applies, five under each label, that finish only when all
// are configured. It counts those that ended up under the other label.
func misplaced(l lab, variable string) (count int) {
	meeting := l.NewDir("meeting")
	var workspaces []rig.Workspace
	for i := range 10 {
		workspaces = append(workspaces, l.NewWorkspace(l.Tool(tools.Terraform157), rig.Files{"main.tf": rig.RequireTest(5) + fmt.Sprintf(`
provider "test" { label = %q }
resource "test_thing" "a" {
  name   = "a"
  script = "meet 10 %s"
}
output "label" { value = test_thing.a.label }`, regions[i%2], meeting)}).With(variable))
	}
	atOnce(workspaces, "apply", "-auto-approve")
	for i, w := range workspaces {
		if w.Output("label") != regions[i%2] {
			count++
		}
	}
	return count
}

func TestOneDirectlyReattachedProcessMixes(t *testing.T) {
	l := newLab(t)
	cmd := exec.Command(programs.TestProvider(5))
	cmd.Env = []string{"TF_PLUGIN_MAGIC_COOKIE=d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2", "TF_LOG_SDK=off"}
	provider, handshake := l.Start(cmd), regexp.MustCompile(`\|unix\|(.+)\|grpc`)
	l.Await("the provider listens", func() bool { return handshake.MatchString(provider.Output()) })
	entries := reattach.Entries{}
	entries.Add(rig.TestSource, reattach.NewEntry(5, provider.Pid(), handshake.FindStringSubmatch(provider.Output())[1]))

	same(t, "misplaced", misplaced(l, reattach.Variable+"="+entries.String()), 5)
}

func TestThePoolDoesNotMix(t *testing.T) {
	t.Parallel()
	for _, share := range []string{"reads", "all", "none"} {
		t.Run(share, func(t *testing.T) {
			l := newLab(t)
			d := l.Serve(testProviderFlag(5), l.settings(portableTest), "--share="+share)
			same(t, "misplaced", misplaced(l, d.Reattach), 0)
		})
	}
}

func TestAliasesKeepTheirOwnSettings(t *testing.T) {
	l := newLab(t, aws())
	moto, d := l.StartMoto(), l.Serve(l.Provider(aws()))
	files := rig.Files{"versions.tf": rig.Require(aws())}
	for i, region := range regions {
		files[region+".tf"] = moto.Provider(region, rig.DummyKeys, fmt.Sprintf(`alias = "a%d"`, i)) + fmt.Sprintf(`
resource "aws_vpc" "a%d" {
  provider   = aws.a%[1]d
  cidr_block = "10.0.0.0/16"
}
output "a%[1]d" { value = aws_vpc.a%[1]d.id }
`, i)
	}
	w := initialised(l.NewWorkspace(l.Tool(tools.Terraform), files), d)
	w.Must("apply", "-auto-approve")
	w.Must("plan", "-detailed-exitcode")
	for i, region := range regions {
		same(t, "VPCs in "+region, moto.VPCs(l.Lab, region), []string{w.Output(fmt.Sprint("a", i))})
	}
}

// The profile's region shows which file a real provider was configured from.
func TestEqualBlocksWithOtherIdentitiesStayApart(t *testing.T) {
	l := newLab(t, tools.AWS4).withUsualMemory()
	moto, d := l.StartMoto(), l.Serve(l.Provider(tools.AWS4))
	empty := initialised(l.NewWorkspace(l.Tool(tools.Terraform157), rig.Files{"main.tf": rig.Require(tools.AWS4)}), d)
	workspace := func(arguments ...string) rig.Workspace {
		block := strings.Replace(moto.Provider("", arguments...), `region                  = ""`, "", 1)
		config := rig.Require(tools.AWS4) + block + `
data "aws_region" "here" {}
output "region" { value = data.aws_region.here.name }`
		w := cloneOf(empty)
		w.Put(rig.Files{"main.tf": config})
		return w
	}
	credentials := func(region string) string {
		return "[default]\naws_access_key_id = test\naws_secret_access_key = test\nregion = " + region + "\n"
	}
	backends := 0
	expect := func(w rig.Workspace, region string, newBackends int) {
		t.Helper()
		w.Must("apply", "-refresh-only", "-auto-approve")
		backends += newBackends
		same(t, "region", w.Output("region"), region)
		same(t, "configured backends", len(d.Configured()), backends)
	}

	byVariable := workspace(rig.DummyKeys)
	expect(byVariable.With("AWS_REGION=us-west-1"), "us-west-1", 1)
	expect(byVariable.With("AWS_REGION=eu-west-1"), "eu-west-1", 1)
	expect(byVariable.With("AWS_REGION=us-west-1"), "us-west-1", 0)

	const relative = `shared_credentials_files = ["./aws-creds.ini"]`
	one, other, twin := workspace(relative), workspace(relative), workspace(relative)
	one.Put(rig.Files{"aws-creds.ini": credentials("us-west-1")})
	other.Put(rig.Files{"aws-creds.ini": credentials("eu-west-1")})
	twin.Put(rig.Files{"aws-creds.ini": credentials("us-west-1")})
	expect(one, "us-west-1", 1)
	expect(other, "eu-west-1", 1)
	expect(twin, "us-west-1", 0)
	one.Put(rig.Files{"aws-creds.ini": credentials("us-west-1")})
	expect(one, "us-west-1", 0)

	byHome, homeFile := workspace(), filepath.Join(l.Home, ".aws", "credentials")
	l.Write(homeFile, credentials("us-west-1"))
	expect(byHome, "us-west-1", 1)
	l.Write(homeFile, credentials("us-west-1"))
	expect(byHome, "us-west-1", 0)
	l.Write(homeFile, credentials("eu-west-1"))
	expect(byHome, "eu-west-1", 1)
}

func TestABackendGetsOnlyWhatWasHashed(t *testing.T) {
	l := newLab(t)
	l.Env = append(l.Env, "OF_EVERYONE=1")
	d := l.servePortable()
	l.Env = l.Env[:len(l.Env)-1] // so only the daemon has it
	w := l.workspace(d, reporting("", "")).With("MINE=1", "TF_VAR_input=1", "TRACEPARENT=x", "TFPOOL_X=1", "PLUGIN_CLIENT_CERT=x")

	names := func(env []string) (names []string) {
		for _, entry := range env {
			name, _, _ := strings.Cut(entry, "=")
			names = append(names, name)
		}
		return slices.Sorted(slices.Values(names))
	}
	portable := []string{
		"AWS_EC2_METADATA_DISABLED", "CHECKPOINT_DISABLE", "GOGC", "GORACE", "HOME", "HTTPS_PROXY", "HTTP_PROXY", "MINE", "PATH", "PLUGIN_MAX_PORT",
		"PLUGIN_MIN_PORT", "PLUGIN_PROTOCOL_VERSIONS", "PLUGIN_UNIX_SOCKET_DIR", "TF_LOG_PROVIDER_PROVIDER", "TF_LOG_PROVIDER_TEST",
		"TF_LOG_SDK", "TF_LOG_SDK_FRAMEWORK", "TF_LOG_SDK_HELPER_SCHEMA", "TF_LOG_SDK_MUX", "TF_LOG_SDK_PROTO", "TF_PLUGIN_MAGIC_COOKIE", "TMPDIR",
		// Some providers log in by these, so only a built-in profile takes them away.
		"TF_CLI_ARGS", "TF_CLI_CONFIG_FILE", "TF_DISABLE_PLUGIN_TLS", "TF_INPUT", "TF_VAR_input",
	}
	same(t, "a portable backend's variables", names(observe(w).Env), names(portable))
	same(t, "a pinned backend's variables", names(apply(w).Env), names(append(portable, "PWD")))
}

func TestASessionNeverMovesOnAsSomeoneElse(t *testing.T) {
	l := newLab(t)
	gate := l.newGate()
	w := l.workspace(l.servePortable(), reporting(`credentials_file = "creds"`, gate.script())+`
data "test_process" "later" {
  file = data.test_process.p.report == "" ? null : "./input"
}`)
	w.Put(rig.Files{"creds": "alice", "input": "x"})
	plan := w.Go("plan")
	gate.await(1)
	w.Put(rig.Files{"creds": "bob"})
	gate.open()
	plan.Fail("credentials changed during the run", `"creds"`)
	w.Must("plan")
}

func TestABackendWhoseFilesChangedUnderItIsLentToNobodyElse(t *testing.T) {
	l := newLab(t)
	d, gate, creds := l.servePortable(), l.newGate(), filepath.Join(l.Home, "creds")
	w := l.workspace(d, reporting(fmt.Sprintf("credentials_file = %q\n%s", creds, gate.script()), ""))
	l.Write(creds, "alice")
	first := w.Go("apply", "-refresh-only", "-auto-approve")
	gate.await(1)
	l.Write(creds, "bob")
	gate.open()
	first.Succeed()
	same(t, "the first run's credentials", reportOf(w, "report").Credentials, "bob")

	l.Write(creds, "alice")
	same(t, "the next run's credentials", observe(w).Credentials, "alice")
}

// The provider reads the file at first use, here after it has changed.
func TestABackendWhoseFilesChangedAfterConfigureIsLentToNobodyElse(t *testing.T) {
	l := newLab(t)
	d, gate, creds := l.servePortable(), l.newGate(), filepath.Join(l.Home, ".test", "credentials")
	w := l.oneKeyWorkspace(d, reporting("", fmt.Sprintf("cached_file = %q\n%s", creds, gate.script())))
	l.Write(creds, "alice")
	first := w.Go("plan")
	gate.await(1)
	l.Write(creds, "bob")
	gate.open()
	first.Succeed()
	d.Settle()

	l.Write(creds, "alice")
	same(t, "the next run's credentials", observe(w).CachedFile, "alice")
}

// The second resource's path is not known before the plan walk, so its session has to move to the caller's directory.
func TestAnotherProvidersCredentialsMayChangeDuringARun(t *testing.T) {
	t.Parallel()
	for _, cli := range oneOf(t, clis) {
		t.Run(cli.String(), func(t *testing.T) {
			l := newLab(t, tools.Null)
			gate := l.newGate()
			w := l.NewWorkspace(l.Tool(cli), rig.Files{"run.sh": "true", "main.tf": strings.Replace(rig.Require(tools.Null), "  }\n", "    test = { source = \"tfpool/test\", version = \"6.0.0\" }\n  }\n", 1) +
				reporting("", gate.script()) + `
resource "null_resource" "early" {}
resource "null_resource" "late" { triggers = { script = data.test_process.p.report == "" ? "" : "${path.module}/run.sh" } }`})
			w.Must("init")
			files := []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_SHARED_CREDENTIALS_FILE", "KUBECONFIG"}
			for _, name := range files {
				l.Write(l.Home+"/"+name, "old")
				w = w.With(name + "=" + l.Home + "/" + name)
			}
			d := l.OnDemand()
			plan := w.Shimmed(d).Go("plan")
			gate.await(1)
			l.Await("null is configured", func() bool {
				return slices.ContainsFunc(d.Status().Backends, func(b proxy.BackendStatus) bool { return b.Provider == "hashicorp/null" && b.Reason != "" })
			})
			for _, name := range files {
				l.Write(l.Home+"/"+name, "new")
			}
			gate.open()
			contains(t, plan.Succeed().Stdout, "2 to add")
		})
	}
}

func TestAPathThatValidationShowsCostsNoSecondLogin(t *testing.T) {
	l := newLab(t)
	logins := l.Home + "/logins"
	p := l.pairThroughShim(tools.Terraform, portableTest, reporting(`script = "note `+logins+` login"`, `file = "${path.module}/input"`))
	p.put(rig.Files{"input": "x"})
	p.countingLogins(logins, "plan")
}
