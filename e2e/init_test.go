package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

var (
	otherCLIs = flag.String("clis", "", "paths of CLIs for the tests of init, in place of the usual ones, separated by commas")

	initCLIs = []tools.Tool{tools.Terraform13, tools.Terraform157, tools.Terraform19, tools.Terraform114, tools.Terraform, tools.OpenTofu19, tools.OpenTofu}
	sources  = []rig.Source{rig.FromRegistry, rig.FromPrivateRegistry, rig.FromNetworkMirror, rig.FromZippedMirror, rig.FromUnpackedMirror}
)

// onInitCLIs runs a test with the usual CLIs, or with all for the whole matrix.
func onInitCLIs(t *testing.T, usual []tools.Tool, test func(t *testing.T, index int, cli string)) {
	t.Parallel()
	if *wholeMatrix {
		usual = initCLIs
	}
	paths := strings.FieldsFunc(*otherCLIs, func(r rune) bool { return r == ',' })
	if len(paths) == 0 {
		for _, cli := range usual {
			path, err := cli.Path()
			if err != nil {
				t.Fatal(err)
			}
			t.Run(cli.String(), func(t *testing.T) { test(t, len(paths), path) })
			paths = append(paths, path)
		}
		return
	}
	for i, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) { test(t, i, path) })
	}
}

func TestInitGivesThePlainResultsFromEverySource(t *testing.T) {
	onInitCLIs(t, []tools.Tool{tools.Terraform13, tools.Terraform157, tools.Terraform19, tools.OpenTofu19, tools.Terraform}, func(t *testing.T, index int, cli string) {
		t.Parallel()
		for i := range 2 * len(sources) {
			// The sample has each source once, each with another CLI.
			if source, withCache := sources[i%len(sources)], i%2 == 1; *wholeMatrix || i == index {
				t.Run(fmt.Sprint(source, ", plugin cache ", withCache), func(t *testing.T) { withEveryLockFile(newLab(t).newInitPair(cli, source, withCache), withCache) })
			}
		}
	})
}

func withEveryLockFile(p initPair, withCache bool) {
	one, both := p.require("test", "~> 1.0.0"), p.require("test", ">= 1.0.0", "other", "")
	lock := p.checkout(rig.Files{"main.tf": one}).init("no lock file, on a new machine", supplied)
	p.checkout(rig.Files{"main.tf": one}).init("no lock file", supplied)
	// A mirror's lock file has no hashes of zip files, so another platform's is refused.
	p.checkout(rig.Files{"main.tf": one, lockFile: fromAnotherPlatform(lock)}).init("another platform's lock file", asPlain)
	p.checkout(rig.Files{"main.tf": both, lockFile: lock}).init("a lock file that lacks a provider", supplied)
	p.checkout(rig.Files{"main.tf": both, lockFile: lock}).init("that lock file, read-only", refused, "-lockfile=readonly")

	p = p.checkout(rig.Files{"main.tf": one + thing("test_thing", "a", ""), lockFile: lock})
	p.init("this platform's lock file, read-only", supplied, "-lockfile=readonly")
	p.init("an upgrade to the same version", supplied, "-upgrade")
	p.put(rig.Files{"main.tf": both + thing("test_thing", "a", "")})
	p.init("new constraints on an installed provider", supplied)
	contains(p.t, p.init("an upgrade to a newer version", supplied, "-upgrade"), `"1.1.0"`)
	p.shimmed.With("TFPOOL_DISABLE=1").Must("plan")

	withdrawn := refused
	if withCache {
		withdrawn = asPlain // OpenTofu 1.12 then asks no source
	}
	installed := p.checkout(rig.Files{"main.tf": one, lockFile: lock})
	installed.init("a version that will be withdrawn", supplied)
	p.registry.Withdraw("tfpool/test", "1.0.0")
	p.checkout(rig.Files{"main.tf": one, lockFile: lock}).init("a withdrawn version", withdrawn)
	installed.init("a withdrawn version that is installed", withdrawn)
	same(p.t, "a daemon was started", p.daemon.Answers(), false)
}

func TestInitFollowsTheConfigurationAndTheFlags(t *testing.T) {
	onInitCLIs(t, clis[1:2], func(t *testing.T, _ int, cli string) {
		p := newLab(t).newInitPair(cli, rig.FromRegistry, false)
		one, backend := p.require("test", "1.0.0"), func(path string) string {
			return fmt.Sprintf("terraform {\nbackend \"local\" { path = %q }\n}\n", path)
		}
		lock := p.checkout(rig.Files{"main.tf": one}).init("the first", supplied)
		locked := func(more string) initPair {
			return p.checkout(rig.Files{"main.tf": one, "more.tf": more + "\n", lockFile: lock})
		}

		locked(p.packedModule(p.require("test", "< 2.0.0", "other", "1.0.0"))+`variable "a" {}`).init("a module that adds a provider", supplied, "-var=a=b")
		locked(p.packedModule(p.require("test", "1.1.0"))).init("a module that wants another version", refused)
		locked(p.packedModule(one)).init("modules that may not be fetched", refused, "-get=false")
		locked(`module "m" { source = "./absent" }`).init("a module that is missing", refused)
		locked("resource {").init("a mistake", refused)
		locked(backend("a")).init("a backend", supplied, "-backend-config=path=b", "-input=false", "-reconfigure")
		locked(`provider "test" { version = "< 3" }`).init("a warning about the configuration", supplied)
		locked("").init("a flag that no CLI has", refused, "-nonsense")
		locked("").with("TFPOOL_PLAIN_INIT=1").init("plain-init", runPlain)
		locked("").with("TF_DATA_DIR=data/dir").init("another data directory", supplied)
		p.checkout(rig.Files{"main.tf": "locals {}", lockFile: lock}).init("a provider that is not needed", supplied)
		p.checkout(rig.Files{"readme": "text", lockFile: lock}).init("no configuration", supplied)
		p.checkout(rig.Files{"main.tf": one + backend("a")}).init("a backend that fails, with no lock file", refused, "-backend-config=absent=1")
		p.checkout(rig.Files{"main.tf": one, lockFile: strings.ReplaceAll(fromAnotherPlatform(lock), "zh:", "zh:0")}).init("wrong hashes", refused)
		p.checkout(rig.Files{"main.tf": one, lockFile: "\ufeff" + strings.ReplaceAll(lock, "\n", "\r\n")}).init("a lock file saved on Windows", supplied)
		p.checkout(rig.Files{"main.tf": one, "a.tftest.hcl": "run \"a\" {\nassert {\ncondition = output.version == \"1\"\nerror_message = \"no\"\n}\n}\n"}).init("a test", supplied)
		p.checkout(rig.Files{"main.tf": `module "m" { source = "../m" }`, "../m/main.tf": one}).init("a module outside", supplied)
		p.registry.Publish("hashicorp/test", "2.0.0", p.publish("tfpool/unused", "1.0.0", ""))
		implied := p.checkout(rig.Files{"main.tf": `resource "test_thing" "a" {}`}).init("a provider that only a type names", supplied)
		p.checkout(rig.Files{"main.tf": `resource "test_thing" "a" {}`, lockFile: strings.ReplaceAll(implied, "opentofu.org", "terraform.io")}).init("Terraform's lock file", supplied)

		moving := locked(backend("a") + thing("test_thing", "a", ""))
		moving.init("a first backend", supplied)
		moving.plain.Must("apply", "-auto-approve")
		moving.shimmed.Put(rig.Files{"a": p.Read(moving.plain.Path("a"))})
		moving.put(rig.Files{"more.tf": backend("b.tfstate")})
		moving.with("TF_INPUT=1").init("a question that nobody answers", refused, "-migrate-state")
		moving.init("a migration", supplied, "-migrate-state", "-force-copy")
		moving.put(rig.Files{"main.tf": p.require("other", "1.0.0")})
		moving.init("a provider that only the state needs", supplied)

		p.registry.Warn("This provider is archived.")
		withJSON := refused
		if strings.Contains(p.plain.With("TF_CLI_ARGS=").Go("init", "-help").Wait().Text(), "-json") {
			withJSON = supplied
		}
		locked("").init("the registry's warning", supplied)
		p.checkout(rig.Files{"main.tf": one + p.packedModule("locals {}")}).with("TF_CLI_ARGS=").init("JSON", withJSON, "-json")
	})
}

func TestInitObeysTheCLIsOwnRulesForSources(t *testing.T) {
	onInitCLIs(t, clis[2:], func(t *testing.T, _ int, cli string) {
		p := newLab(t).newInitPair(cli, rig.FromUnpackedMirror, false)
		one, unpacked := p.require("test", "1.0.0"), p.registry.Dir+"/unpacked"
		files := rig.Files{"main.tf": one}
		files[lockFile] = p.checkout(files).init("the first", supplied)
		mirror := func(path, more string) string {
			return fmt.Sprintf("filesystem_mirror {\npath = %q\n%s\n}\n", path, more)
		}
		under := func(config string) initPair { return p.checkout(files).with(p.registry.Env(config)...) }

		under(installation(mirror(unpacked, `exclude = ["registry.terraform.io:443/tfpool/test"]`))).init("an exclusion with a port", refused)
		under(installation(mirror(unpacked, `include = ["tfpool/t*"]`))).init("a pattern that the CLI rejects", refused)
		under(installation(mirror("/absent", ""), mirror(unpacked, ""))).init("a missing mirror", refused)
		under("").init("-plugin-dir", supplied, "-plugin-dir="+p.registry.Dir+"/zipped")
		for config, link := range map[string]string{"": "terraform.d/plugins", installation(mirror("../mirror", "")): "../mirror"} {
			relative := under(config)
			for _, w := range []rig.Workspace{relative.plain, relative.shimmed} {
				p.Check(os.MkdirAll(filepath.Dir(w.Path(link)), 0o755))
				p.Check(os.Symlink(unpacked, w.Path(link)))
			}
			relative.init("a mirror at "+link, supplied)
		}
		p.checkout(rig.Files{"main.tf": strings.Replace(p.require("test", "< 1"), ".io/", ".io:443/", 1), lockFile: files[lockFile]}).init("a source with a port", refused)

		signed := p.checkout(rig.Files{"main.tf": one}).with(p.registry.Env(p.registry.Config(rig.FromRegistry))...).init("the registry", supplied)
		files[lockFile] = fromAnotherPlatform(signed)
		under(p.registry.Config(rig.FromNetworkMirror)).init("a mirror, with the registry's lock file from another platform", supplied)
		under(p.registry.Config(rig.FromNetworkMirror)).init("that lock file, read-only", runPlain, "-lockfile=readonly")
		files["main.tf"] = strings.Replace(one, p.host, rig.PrivateHost, 1)
		private := p.registry.Config(rig.FromPrivateRegistry)
		under(private).init("a private registry", supplied)
		under(strings.Replace(private, "dummy", "wrong", 1)).init("a wrong token", refused)
	})
}

func TestInitSeesAVersionThatWasPublishedAgain(t *testing.T) {
	t.Parallel()
	for _, source := range []rig.Source{rig.FromPrivateRegistry, rig.FromZippedMirror, rig.FromUnpackedMirror} {
		t.Run(string(source), func(t *testing.T) {
			l := newLab(t)
			p := l.newInitPair(l.Tool(tools.Terraform157), source, false)
			files := rig.Files{"main.tf": p.require("test", "1.0.0")}
			before := p.checkout(files).init("the first build", supplied)
			p.publish("tfpool/test", "1.0.0", "a second build")
			differ(t, "the lock files", p.checkout(files).init("the second build", supplied), before)
		})
	}
}

func TestInitTrustsThePluginCacheOnlyIfTheCLIWould(t *testing.T) {
	onInitCLIs(t, clis[1:2], func(t *testing.T, _ int, cli string) {
		p := newLab(t).newInitPair(cli, rig.FromRegistry, true).with("TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE=true")
		files := rig.Files{"main.tf": p.require("test", "1.0.0")}
		differ(t, "the lock files", p.checkout(files).init("an empty cache", supplied), p.checkout(files).init("a filled cache", supplied))
	})
}

func TestInitIsSuppliedBehindAVersionManager(t *testing.T) {
	l := newLab(t)
	root := l.NewDir("tfenv")
	l.Write(root+"/lib/tfenv-exec.sh", "")
	// Like tfenv, it searches upwards from the directory that -chdir names.
	launcher := l.script(root+"/bin/terraform", `dir=$PWD
case $1 in -chdir=*) dir=$PWD/${1#-chdir=};; esac
until [ -e "$dir/.terraform-version" ] || [ -z "$dir" ]; do dir=${dir%/*}; done
exec "$(cat "$dir/.terraform-version")" "$@"`)
	p := l.newInitPair(launcher, rig.FromRegistry, true)
	for _, cli := range []tools.Tool{tools.Terraform, tools.Terraform13, tools.OpenTofu} {
		p.checkout(rig.Files{"main.tf": p.require("test", "1.0.0"), "../.terraform-version": l.Tool(cli)}).init(cli.String(), supplied)
	}
	p.Check(os.Remove(root + "/lib/tfenv-exec.sh"))
	p = p.checkout(rig.Files{"main.tf": p.require("test", "1.0.0"), ".terraform-version": l.Tool(tools.Terraform)})
	p.init("a wrapper that is not known", runPlain)
	contains(t, p.daemon.Command("status").Wait().Stdout, "plain init (1): the program behind the shim is a wrapper", "TFPOOL_TRUST_WRAPPER=1")
	contains(t, l.Read(p.daemon.Dir+"/tfpool.log"), "init runs plain", "wrapper")
}

func TestInitTellsMirrorsApartHoweverTheyAreSpelled(t *testing.T) {
	onInitCLIs(t, []tools.Tool{tools.Terraform}, func(t *testing.T, _ int, cli string) {
		p := newLab(t).newInitPair(cli, rig.FromRegistry, false).with("TF_CLI_CONFIG_FILE=/dev/null")
		for _, build := range []string{"one", "another"} {
			p = p.checkout(rig.Files{"main.tf": strings.Replace(p.require("test", ""), p.host, "example.com", 1)})
			for _, w := range []rig.Workspace{p.plain, p.shimmed} {
				p.script(w.Path("terraform.d/plugins/example.com/TFPool/test/0.2/linux_"+runtime.GOARCH+"/terraform-provider-test"), "# "+build)
			}
			p.init(build+" build", supplied)
		}
	})
}

func TestInitLeavesAPluginCacheThatIsAMirrorToTheCLI(t *testing.T) {
	onInitCLIs(t, []tools.Tool{tools.Terraform}, func(t *testing.T, _ int, cli string) {
		p := newLab(t).newInitPair(cli, rig.FromUnpackedMirror, false)
		p.with("TF_PLUGIN_CACHE_DIR="+p.registry.Dir+"/unpacked").checkout(rig.Files{"main.tf": p.require("test", "1.0.0")}).init("no lock file", asPlain)
	})
}
