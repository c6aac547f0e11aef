package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// installProgress matches the lines that init prints about installing the test provider.
var installProgress = regexp.MustCompile(`(?m)^- (Reusing|Installing|Installed|Using|Detected) .*tfpool/test.*\n`)

// leftByInit is all that init leaves in a workspace: each file's mode, and its contents or its target.
func leftByInit(w rig.Workspace) map[string]string {
	w.Helper()
	found := map[string]string{}
	w.Check(filepath.WalkDir(w.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		target, _ := os.Readlink(path)
		// The backend's record has a new lineage each time.
		if info.Mode().IsRegular() && info.Size() < 1<<20 && !strings.HasSuffix(path, ".terraform/terraform.tfstate") {
			target = w.Read(path)
		}
		if entry.Name() == "modules.json" { // in no fixed order
			target = fmt.Sprint(len(target))
		}
		found[path] = fmt.Sprint(info.Mode(), " ", target)
		return err
	}))
	return found
}

func (l lab) copyTree(from, to string) {
	l.Helper()
	l.Check(os.RemoveAll(to))
	l.Start(exec.Command("cp", "-a", from, to)).Succeed()
}

// packedModule returns a module block whose module cannot be read until init has unpacked it.
func (l lab) packedModule(text string) string {
	dir := l.NewDir("module")
	l.Write(dir+"/main.tf", text)
	l.Start(exec.Command("tar", "-C", dir, "-czf", dir+".tar.gz", "main.tf")).Succeed()
	return fmt.Sprintf("module \"m\" { source = %q }\n", dir+".tar.gz")
}

func (l lab) cliConfig(text string) string {
	path := l.NewDir("config") + "/cli.tfrc"
	l.Write(path, text)
	return "TF_CLI_CONFIG_FILE=" + path
}

func TestInitLeavesWhatPlainInitLeaves(t *testing.T) {
	t.Parallel()
	mirror := func(path, more string) string {
		return fmt.Sprintf("filesystem_mirror {\npath = %q\n%s\n}\n", path, more)
	}
	methods := func(blocks ...string) string { return "provider_installation {\n" + strings.Join(blocks, "") + "}\n" }
	filled := func(l lab, w rig.Workspace) rig.Workspace {
		w = w.With("TF_PLUGIN_CACHE_DIR=" + l.Link(l.NewDir("plugins"), "linked"))
		w.Must("init")
		l.Check(os.RemoveAll(w.Path(".terraform")))
		return w
	}
	type change = func(lab, rig.Workspace) rig.Workspace
	put := func(files func(lab) rig.Files) change {
		return func(l lab, w rig.Workspace) rig.Workspace { w.Put(files(l)); return w }
	}
	// Each begins with a lock file and no .terraform.
	cases := map[string]struct {
		spared bool
		flags  string
		change change
	}{
		"a mirror":       {spared: true, flags: "-input=false -upgrade=false -lockfile=readonly"},
		"a plugin cache": {spared: true, change: filled},
		"installed":      {spared: true, change: func(_ lab, w rig.Workspace) rig.Workspace { w.Must("init"); return w }},
		"plugin-dir":     {spared: true, flags: "-plugin-dir=" + programs.Mirror()},
		"a default mirror": {spared: true, change: func(l lab, w rig.Workspace) rig.Workspace {
			home := l.NewDir("home")
			l.Check(os.Mkdir(home+"/.terraform.d", 0o755))
			l.Check(os.Symlink(programs.Mirror(), home+"/.terraform.d/plugins"))
			return w.With("HOME="+home, l.cliConfig(""))
		}},
		"a module and a backend": {spared: true, flags: "-backend-config=path=elsewhere", change: put(func(l lab) rig.Files {
			return rig.Files{"more.tf": l.packedModule(rig.RequireTest(6)) + "terraform {\nbackend \"local\" {}\n}\n"}
		})},
		"a module that wants another version": {change: put(func(l lab) rig.Files { return rig.Files{"more.tf": l.packedModule(rig.RequireTest(5))} })},
		"a module with another provider":      {change: put(func(l lab) rig.Files { return rig.Files{"more.tf": l.packedModule(rig.Require(tools.Random))} })},
		"a provider that is not needed":       {change: put(func(lab) rig.Files { return rig.Files{"versions.tf": "", "main.tf": "locals {}"} })},
		"no configuration":                    {change: put(func(lab) rig.Files { return rig.Files{"versions.tf": "", "main.tf": ""} })},
		"a mistake":                           {change: put(func(lab) rig.Files { return rig.Files{"more.tf": `module "m" { source = "./absent" }`} })},
		"a question": {flags: "-input=true", change: func(_ lab, w rig.Workspace) rig.Workspace {
			w.Must("init")
			w.Must("apply", "-auto-approve")
			w.Put(rig.Files{"more.tf": "terraform {\nbackend \"local\" { path = \"elsewhere\" }\n}\n"})
			return w.With("TF_INPUT=1")
		}},
		"a wrong hash": {change: func(l lab, w rig.Workspace) rig.Workspace {
			lock := l.Read(w.Path(".terraform.lock.hcl"))
			w.Put(rig.Files{".terraform.lock.hcl": regexp.MustCompile(`h1:....`).ReplaceAllString(lock, "h1:AAAA")})
			return w
		}},
		"a mirror that excludes it": {change: func(l lab, w rig.Workspace) rig.Workspace {
			return filled(l, w).With(l.cliConfig(methods(mirror(programs.Mirror(), `exclude = ["*/tfpool/*"]`))))
		}},
		"other constraints, on Terraform's registry": {change: func(_ lab, w rig.Workspace) rig.Workspace {
			w.Put(rig.Files{"random.tf": "module \"m\" { source = \"./m\" }", "m/main.tf": rig.Require(tools.Random)})
			w.Must("init")
			w.Put(rig.Files{"m/main.tf": strings.Replace(rig.Require(tools.Random), `version = "`, `version = ">= `, 1)})
			return w.With("TFPOOL_PLAIN_INIT=" + strconv.FormatBool(filepath.Base(w.CLI) != "tofu"))
		}},
		"upgrade":    {flags: "-upgrade"},
		"plain-init": {change: func(_ lab, w rig.Workspace) rig.Workspace { return w.With("TFPOOL_PLAIN_INIT=1") }},
	}
	for _, cli := range clis {
		t.Run(cli.String(), func(t *testing.T) {
			l := newLab(t, tools.Random)
			d, locked := l.OnDemand(), l.installed(cli, thing("test_thing", "a", ""))
			l.Check(os.RemoveAll(locked.Path(".terraform")))
			for name, test := range cases {
				w, before := l.NewWorkspace(locked.CLI, nil), l.NewDir("before")
				l.copyTree(locked.Dir, w.Dir)
				if test.change != nil {
					w = test.change(l, w)
				}
				args := append([]string{"init", "-no-color"}, strings.Fields(test.flags)...)
				l.copyTree(w.Dir, before)
				plain, want := w.Go(args...).Wait(), leftByInit(w)
				l.copyTree(before, w.Dir)
				shimmed := w.Shimmed(d).Go(args...).Wait()

				same(t, name+": the files", leftByInit(w), want)
				if test.spared {
					differ(t, name+": plain init's lines about the provider", installProgress.FindString(plain.Stdout), "")
					plain.Stdout = installProgress.ReplaceAllString(plain.Stdout, "")
				}
				same(t, name+": the exit code", shimmed.Code, plain.Code)
				same(t, name+": the output", sortedLines(shimmed.Stdout+shimmed.Stderr), sortedLines(plain.Stdout+plain.Stderr))
			}
			same(t, "a daemon was started", d.Answers(), false)
		})
	}
}

// sortedLines is for output in which the CLI takes providers in no fixed order.
func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }

func TestCommandsThatOnlyHashGiveThePlainResultsAndKeepTheLockFilesCheck(t *testing.T) {
	t.Parallel()
	commands := []string{
		"output -json", "providers", "state list", "workspace list", "workspace new b", "workspace select default", "workspace delete b",
		"taint test_thing.a", "untaint test_thing.a", "state mv test_thing.a test_thing.b", "state rm test_thing.b", "force-unlock -force 1",
	}
	for _, cli := range clis {
		t.Run(cli.String(), func(t *testing.T) {
			l := newLab(t)
			d, config := l.OnDemand(), thing("test_thing", "a", "")+`output "a" { value = test_thing.a.name }`
			plain, shimmed := l.installed(cli, config), l.installed(cli, config).Shimmed(d)
			plain.Must("apply", "-auto-approve")
			shimmed.Put(rig.Files{"terraform.tfstate": l.Read(plain.Path("terraform.tfstate"))})
			compare := func(command string) int {
				want, got := plain.Go(strings.Fields(command)...).Wait(), shimmed.Go(strings.Fields(command)...).Wait()
				same(t, command, []string{fmt.Sprint(got.Code), got.Stdout}, []string{fmt.Sprint(want.Code), want.Stdout})
				return got.Code
			}
			for _, command := range commands {
				compare(command)
			}
			same(t, "a daemon was started", d.Answers(), false)

			// A launcher in place of the CLI shows what the shim hands on.
			launcher := shimmed
			launcher.CLI = programs.Tfpool()
			entries := func() string {
				return launcher.Must("run", "--trust-wrapper", "--", l.script(l.Home+"/terraform", `echo "$TF_REATTACH_PROVIDERS"`), "output").Stdout
			}
			contains(t, entries(), "tfpool/test")
			for _, w := range []rig.Workspace{plain, shimmed} {
				l.Write(ownCopy(w), "#!/bin/sh\n")
			}
			same(t, "the entries for a changed package", entries(), "\n")
			same(t, "the exit code with a changed package", compare("state list"), 1)
		})
	}
}
