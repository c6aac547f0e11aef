package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/proxy"
)

// offlineAWS is enough for a plan that only creates. Version 4 asks EC2 one question, and would try for 25 s if nothing answered.
func (l lab) offlineAWS(provider tools.Tool, arguments ...string) rig.Files {
	arguments = append(arguments, "skip_credentials_validation = true", "skip_requesting_account_id = true")
	return rig.Files{"main.tf": rig.Require(provider) + rig.Moto(l.startMock(http.NotFoundHandler())).Provider("us-west-1", arguments...) + rig.VPC}
}

// asked returns the methods, of schemas and provider validations, that a run had to ask a provider.
func (l lab) asked(w rig.Workspace, args ...string) (methods []string) {
	l.Helper()
	collector := l.StartCollector()
	d := l.with(append(w.Env, collector.Endpoint)...).Serve()
	w.Shimmed(d).Must(args...)
	d.Stop()
	spans, _ := collector.Received()
	for line := range strings.Lines(lineages(spans)) {
		for _, method := range []string{"GetSchema", "GetProviderSchema", "PrepareProviderConfig", "ValidateProviderConfig"} {
			if strings.Contains(line, "/"+method+" | ") && strings.Contains(line, "remembered=false") {
				methods = append(methods, method)
			}
		}
	}
	return methods
}

func (l lab) cacheFiles() []string {
	files, err := filepath.Glob(l.Home + "/.cache/tfpool/*/*")
	l.Check(err)
	return files
}

func TestAWarmedCacheServesARunElsewhereWithNewCredentials(t *testing.T) {
	l := newLab(t, tools.AWS4)
	contains(t, l.Tfpool("warm", tools.AWS4.Mirror()).Succeed().Stdout, "warmed hashicorp/aws 4.35.0")
	// Only what is not tied to this machine travels in an image.
	image := l.NewDir("image")
	l.Start(exec.Command("sh", "-ec", `cp -r "$0"/. "$1"; rm "$1"/*/local-*`, l.Home+"/.cache/tfpool", image)).Succeed()
	for _, cli := range oneOf(t, clis) {
		w := l.NewWorkspace(l.Tool(cli), l.offlineAWS(tools.AWS4, rig.DummyKeys, `default_tags { tags = { unit = "`+cli.String()+`" } }`))
		initialised(w, l.OnDemand())
		w = w.With("TFPOOL_CACHE_DIR="+image, "HOME="+l.NewDir("home"), "AWS_SESSION_TOKEN=new", "CI_JOB_ID=7")
		same(t, "asked by "+cli.String(), l.asked(w, "plan"), nil)
	}
}

func TestWarmingAWorkspaceRemembersItsOwnProviderBlock(t *testing.T) {
	l := newLab(t, tools.AWS4)
	w := l.NewWorkspace(l.Tool(tools.Terraform), l.offlineAWS(tools.AWS4, rig.DummyKeys, "max_retries = 1"))
	w.Must("init")
	l.Tfpool("warm", "--cli", w.CLI, w.Dir).Succeed()
	same(t, "asked", l.asked(w, "plan"), nil)
	l.Tfpool("recycle").Succeed()
	same(t, "asked after recycle", l.asked(w, "plan"), []string{"GetSchema", "PrepareProviderConfig"})

	l.Tfpool("warm").Fail("nothing to warm", "--provider")
	l.Tfpool("warm", l.Home).Fail("has no provider", "run init")
	l.Tfpool("warm", "--cache-dir", w.Path("main.tf"), w.Dir).Fail("cannot be written", "--cache-dir")
}

func TestABrokenCacheCostsNoResult(t *testing.T) {
	l := newLab(t)
	w := l.installed(tools.Terraform, reporting(`label = "x"`, "")).Shimmed(l.OnDemand()).With(l.portable(), "TFPOOL_SHARE=none")
	for _, damage := range []string{
		`:`, `truncate -s 3 "$@"`, `truncate -s -1 "$@"`, `for f; do printf 'xxxxxxxx' | dd of="$f" bs=1 seek=4 conv=notrunc; done`,
		`for f; do cp "$1" "$f" || :; done`, `for f; do rm "$f"; mkfifo "$f"; done`, `for f; do rm "$f"; mkdir "$f"; done`,
		`rm -r ~/.cache; touch ~/.cache`,
	} {
		same(t, "label", apply(w).Label, "x")
		differ(t, "entries", len(l.cacheFiles()), 0)
		l.Start(exec.Command("sh", append([]string{"-ec", damage, "sh"}, l.cacheFiles()...)...)).Succeed()
		same(t, "pooled after "+damage, startedByTfpool(apply(w)), true)
	}
}

func TestAChangedPackageIsRefusedWhateverTheCacheRemembers(t *testing.T) {
	l := newLab(t)
	w := l.installed(tools.Terraform, reporting("", "")).Shimmed(l.OnDemand()).With("TFPOOL_SHARE=none")
	program := ownCopy(w)
	w.Must("plan")
	l.Await("the program no longer runs, and can be written", func() bool { return len(l.OwnProxies()) == 0 })
	// The change is far enough into the file that the checkpoints of the original are used.
	l.Start(exec.Command("sh", "-ec", `cp -p "$0" "$1"; printf changed | dd of="$0" bs=1 seek=1000000 conv=notrunc; touch -r "$1" "$0"`, program, l.Home+"/was")).Succeed()
	w.Go("plan").Fail("matches none of the lock file's hashes")
}

func TestNoSecretIsInTheCache(t *testing.T) {
	l := newLab(t, tools.AWS4)
	// publicNames lists the entries that other users and machines can use. If one depended on a secret, its name would confirm a guess.
	publicNames := func(secret string) (names []string) {
		dir := l.NewDir("cache")
		aws := l.NewWorkspace(l.Tool(tools.Terraform), l.offlineAWS(tools.AWS4, fmt.Sprintf("access_key = %q\nsecret_key = %[1]q", secret)))
		test := l.installed(tools.Terraform, reporting(fmt.Sprintf("label = %q\nwarning = %[1]q\ncredentials_file = \"creds\"", secret), ""))
		test.Put(rig.Files{"creds": secret})
		d := l.OnDemand()
		for _, w := range []rig.Workspace{aws, test} {
			w = w.Shimmed(d).With(l.portable(), "TFPOOL_CACHE_DIR="+dir, "AWS_SESSION_TOKEN="+secret, "PASSWORD="+secret)
			w.Must("init")
			w.Must("plan")
		}
		d.Settle()
		entries, err := filepath.Glob(dir + "/v1/*")
		l.Check(err)
		for _, path := range entries {
			same(t, path+" holds the secret", strings.Contains(path+l.Read(path), secret), false)
			if name := filepath.Base(path); !strings.HasPrefix(name, "local-") {
				names = append(names, name)
			}
		}
		return names
	}
	names := publicNames("planted-secret")
	differ(t, "public entries", len(names), 0)
	same(t, "public entries with another secret", publicNames("another-secret"), names)
}

func TestARunDoesNotNeedACopyOfItsPackage(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	l.Write(l.Home+"/file", "")
	w := l.installed(tools.Terraform, reporting("", "")).Shimmed(d).With(l.portable(), "TFPOOL_PACKAGE_DIR="+l.Home+"/file")
	program := ownCopy(w)
	same(t, "served", startedByTfpool(observe(w)), true)
	same(t, "backends that stay on the workspace's file", len(d.Settle().Backends), 0)
	l.Write(program, l.Read(programs.TestProvider(6)))
	contains(t, d.Log(), "a package was not copied")
}

func TestNoIrrelevantVariableCostsTheRepliesOrTheBackend(t *testing.T) {
	l := newLab(t, tools.Random)
	d := l.OnDemand()
	w := initialised(l.NewWorkspace(l.Tool(tools.Terraform), rig.Files{"main.tf": rig.Require(tools.Random) + `resource "random_pet" "a" {}`}), d)
	run := func(id string) control.Status {
		w.With("TFPOOL_IGNORED_VARIABLES=BUILD_*", "TF_VAR_a="+id, "GITHUB_ACTION="+id, "CI_JOB_ID="+id, "TMUX_PANE="+id, "ATLANTIS_PR_APPROVED="+id, "BUILD_ID="+id).Must("plan")
		return d.Settle()
	}
	first, second := run("1"), run("2")
	same(t, "processes started", second.Pool.Started, first.Pool.Started)
	same(t, "replies that were not remembered", second.Replies.Misses, first.Replies.Misses)
}

// Some providers log in by TF_VAR_*. Only a built-in profile knows that its provider does not.
func TestAProfileOfTheUsersTakesAwayOnlyTheVariablesThatItNames(t *testing.T) {
	l := newLab(t)
	w := l.shimmedWith(l.installed(tools.Terraform, reporting("", "")), `ignored-variables = ["BUILD_*", "HOME"]`+portableTest)
	for _, login := range []string{"TF_VAR_user=alice", "TF_VAR_user=bob"} {
		env := observe(w.With(login, "BUILD_ID=1")).Env
		same(t, "the login, HOME and BUILD_ID", []bool{slices.Contains(env, login), slices.Contains(env, "HOME="+l.Home), slices.Contains(env, "BUILD_ID=1")}, []bool{true, true, false})
	}
}

func TestACorrectedProfileDropsTheRepliesOfTheWrongOne(t *testing.T) {
	const variable = "TEST_PROVIDER_LARGE_SCHEMA"
	l := newLab(t)
	plain := l.installed(tools.Terraform, thing("test_thing", "a", ""))
	schema := func(w rig.Workspace) int { return len(w.Must("providers", "schema", "-json").Stdout) }
	wrong := l.shimmedWith(plain, carriedOver)
	differ(t, "the schemas with and without the variable", schema(wrong.With(variable+"=1")), schema(plain))
	corrected := l.withSettings(wrong, carriedOver+fmt.Sprintf(`provider "tfpool/test" { reply-variables = [%q] }`, variable))
	same(t, "the schema without the variable", schema(corrected), schema(plain))
}

func TestAVersionThatHasOutgrownItsProfileIsInTheAccount(t *testing.T) {
	l := newLab(t)
	d := l.OnDemand()
	l.withSettings(l.workspace(d, thing("test_thing", "a", "")), strings.Replace(carriedOver, ">= 6.0.0", "< 6.0.0", 1)).Must("plan")
	matches(t, causes(d.Settle().Account.Avoidable), `^schema fetch: .* covers versions "< 6.0.0" and not "6.0.0".* => upgrade tfpool`)
}

func TestRecycleRemovesOnlyItsOwnFiles(t *testing.T) {
	l := newLab(t)
	d, theirs := l.OnDemand(), l.Home+"/.cache/tfpool/v1/notes.txt"
	l.workspace(d, thing("test_thing", "a", "")).Must("plan")
	d.Settle()
	l.Write(theirs, "mine")
	d.Command("recycle").Succeed()
	same(t, "what is left", l.cacheFiles(), []string{theirs, filepath.Dir(theirs) + "/written"})
}

// The profile says that AWS never looks at some attributes when it validates. Each run here
// has an empty cache, so the real provider answers.
func TestAWSAcceptsAnyValueOfItsUnvalidatedAttributes(t *testing.T) {
	t.Parallel()
	for _, provider := range sample([]tools.Tool{tools.AWS4, tools.AWS6}, 0) {
		t.Run(provider.String(), func(t *testing.T) {
			l := newLab(t, provider)
			w := l.NewWorkspace(l.Tool(tools.Terraform), nil).Shimmed(l.OnDemand()).With("TFPOOL_SHARE=none")
			validate := func(block string) *rig.Job {
				w.Put(rig.Files{"main.tf": rig.Require(provider) + "provider \"aws\" {\n" + block + "\n}\n" + rig.VPC})
				return w.Go("validate", "-no-color")
			}
			w.Put(rig.Files{"main.tf": rig.Require(provider)})
			w.Must("init")
			const odd = `" not//valid:* "`
			var block strings.Builder
			for _, name := range proxy.BuiltinProfile("hashicorp/aws").UnvalidatedAttributes {
				switch isNew := slices.Contains([]string{"https_proxy", "no_proxy", "retry_mode"}, name); {
				case strings.ContainsAny(name, ".=") || strings.HasSuffix(name, "_tags") || name == "endpoints" || isNew && provider.Version == tools.AWS4.Version:
				case name == "insecure" || strings.HasPrefix(name, "skip_") || strings.Contains(name, "use_"):
					fmt.Fprintln(&block, name, "= true")
				default:
					fmt.Fprintln(&block, name, "=", odd)
				}
			}
			fmt.Fprintf(&block, "default_tags { tags = { %s = %[1]s } }\nignore_tags {\nkeys = [%[1]s]\nkey_prefixes = [%[1]s]\n}\nendpoints { s3 = %[1]s }\n", odd)
			const role = "assume_role {\nrole_arn = \"arn:aws:iam::123456789012:role/r\"\n"
			fmt.Fprintf(&block, role+"tags = { %s = %[1]s }\ntransitive_tag_keys = [%[1]s]\n}", odd)
			same(t, "what the provider says", strings.TrimSpace(validate(block.String()).Succeed().Text()), "Success! The configuration is valid.")
			if provider.Version == tools.AWS4.Version {
				validate(strings.Replace(block.String(), "arn:aws", "no", 1)).Fail("invalid ARN")
				validate(block.String() + "\nskip_metadata_api_check = \"perhaps\"").Fail("skip_metadata_api_check")
			}
		})
	}
}

func TestATouchedPackageStillServesTheRestOfAnApply(t *testing.T) {
	l := newLab(t)
	w := l.installed(tools.Terraform, reporting("", "")).Shimmed(l.OnDemand())
	gate, program := l.newGate(), ownCopy(w)
	w.Put(rig.Files{"main.tf": thing("test_thing", "a", gate.script()) + `
provider "test" {
  alias = "late"
  label = test_thing.a.label
}
` + thing("test_thing", "b", "provider = test.late")})
	job := w.Go("apply", "-auto-approve")
	gate.await(1)
	l.Check(os.Chmod(program, 0o750))
	gate.open()
	contains(t, job.Succeed().Text(), "2 added")
}

func TestAnOwnProxyDoesNotKeepTheWholeSchema(t *testing.T) {
	l := newLab(t, tools.AWS6)
	l.Race = false // the race detector's own memory is never given back
	l.Tfpool("warm", tools.AWS6.Mirror()).Succeed()
	files := l.offlineAWS(tools.AWS6, rig.DummyKeys)
	files["wait.tf"] = `resource "terraform_data" "wait" {
  provisioner "local-exec" { command = "touch applying; sleep 300" }
}`
	w := l.NewWorkspace(l.Tool(tools.Terraform), files).Shimmed(l.OnDemand()).With("TFPOOL_SHARE=none")
	w.Must("init")
	w.Go("apply", "-auto-approve", "-target=terraform_data.wait")
	l.Await("the apply has begun", func() bool { _, err := os.Stat(w.Path("applying")); return err == nil })
	// It has about 6 MiB of its own, and the schema has 7.
	l.Await("the own proxy is under 10 MiB", func() bool { return rig.OwnMemory(l.OwnProxies()[0]) < 10<<20 })
}
