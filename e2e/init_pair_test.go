package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/e2e/internal/rig"
)

const lockFile = ".terraform.lock.hcl"

// initPair runs the same inits on two machines, one plain and one with the shim. Both use one registry.
type initPair struct {
	lab
	registry       *rig.Registry
	daemon         *rig.Daemon
	plain, shimmed rig.Workspace
	// host is that of the providers' addresses.
	host string
}

// newInitPair publishes tfpool/test 1.0.0 and 1.1.0, and tfpool/other 1.0.0.
func (l lab) newInitPair(cli string, source rig.Source, withCache bool) initPair {
	l.Helper()
	p := initPair{lab: l, registry: l.StartRegistry(), daemon: l.OnDemand(), host: "registry.terraform.io"}
	if source == rig.FromPrivateRegistry {
		p.host = rig.PrivateHost
	}
	p.publish("tfpool/test", "1.0.0", "")
	p.publish("tfpool/test", "1.1.0", "")
	p.publish("tfpool/other", "1.0.0", "")
	p.plain = l.NewWorkspace(cli, nil).With(p.registry.Env(p.registry.Config(source))...).With("TF_IN_AUTOMATION=1")
	p.shimmed = p.plain.Shimmed(p.daemon).With("TFPOOL_CACHE_DIR=" + l.NewDir("cache"))
	if withCache {
		p.plain, p.shimmed = p.plain.With("TF_PLUGIN_CACHE_DIR="+l.NewDir("plugins")), p.shimmed.With("TF_PLUGIN_CACHE_DIR="+l.NewDir("plugins"))
	}
	return p
}

// large is the size of a package that the store links and does not fetch anew.
const large = 65 << 20

// publish adds a package that starts the test provider. Its text tells it from others.
func (p initPair) publish(name, version, text string) string {
	program := p.script(p.NewDir("program")+"/program", fmt.Sprintf("exec %s\n# %s %s %s\n", programs.TestProvider(6), name, version, text))
	p.registry.Publish(name, version, program)
	return program
}

func (p initPair) publishLarge(name, version string) {
	program := p.publish(name, version, "")
	p.Check(os.Truncate(program, large))
	p.registry.Publish(name, version, program)
}

// require takes pairs of a type and its constraints, which may be "".
func (p initPair) require(pairs ...string) string {
	var entries []byte
	for pair := range slices.Chunk(pairs, 2) {
		entries = fmt.Appendf(entries, "    %s = { source = \"%s/tfpool/%[1]s\", version = %[3]q }\n", pair[0], p.host, pair[1])
	}
	return "terraform {\n  required_providers {\n" + strings.ReplaceAll(string(entries), `, version = ""`, "") + "  }\n}\n"
}

// checkout returns the pair in new directories that hold files.
func (p initPair) checkout(files rig.Files) initPair {
	p.plain.Dir, p.shimmed.Dir = p.NewDir("ws")+"/root", p.NewDir("ws")+"/root"
	p.put(files)
	return p
}

func (p initPair) put(files rig.Files) {
	p.plain.Put(files)
	p.shimmed.Put(files)
}

func (p initPair) with(env ...string) initPair {
	p.plain, p.shimmed = p.plain.With(env...), p.shimmed.With(env...)
	return p
}

// expectation says how an init must end.
type expectation string

const (
	supplied expectation = "succeeds, with its providers from tfpool"
	runPlain expectation = "succeeds, and runs plain"
	refused  expectation = "fails"
	// asPlain is for the cases in which the CLIs or the sources differ.
	asPlain expectation = "does what the plain one does"
)

// init runs it on both sides, and compares the exit codes, the output and the files. It returns the lock file.
func (p initPair) init(what string, expected expectation, flags ...string) string {
	p.t.Helper()
	account := p.NewDir("account") + "/text"
	args := append([]string{"init"}, flags...)
	plain, shimmed := p.plain.Go(args...).Wait(), p.shimmed.With("TFPOOL_ACCOUNT="+account).Go(args...).Wait()
	same(p.t, what+": the exit code", shimmed.Code, plain.Code)
	same(p.t, what+": the output", besidesInstalling(p.shimmed, shimmed), besidesInstalling(p.plain, plain))
	same(p.t, what+": the files", leftByInit(p.shimmed, plain.Code == 0), leftByInit(p.plain, plain.Code == 0))
	got := supplied
	if plain.Code != 0 {
		got = refused
	} else if strings.Contains(p.Read(account), "Left to the plain CLI") {
		got = runPlain
	}
	if got != expected && expected != asPlain {
		p.t.Errorf("%s: want an init that %s, and got one that %s:\n%s%v", what, expected, got, p.Read(account), shimmed)
	}
	return textOrNone(p.plain, lockFile)
}

// installing matches what init prints about installing providers and modules, and recording them.
var installing = regexp.MustCompile(`(?m)` + strings.Join([]string{
	`^- (Finding|Reusing|Installing|Installed|Using|Detected) .*`, `^(Initializing|Upgrading) (modules|provider plugins).*`, `^Installing provider version.*`,
	`^Installed provider version.*`, `^Finding matching versions.*`, `^\S+: (Reusing|Finding|Using).*`, `^(Downloading |- \S+ in ).*`, `^OpenTofu [0-9.]+$`,
	`^\w+ has (created a lock file|made some changes)(.+\n)+`, `^(Partner and community p|P)roviders are signed(.+\n)+`,
	`^(Finding|Installing|Installed) \S+/\S+ .*`, `^installing \S+ in .*`,
	`^Warning: Unmanaged providers are in effect\n(?s:.*?)without TF_REATTACH_PROVIDERS set\.`,
}, "|"))

// besidesInstalling returns the words of an init's output, sorted, since the CLI takes providers in no fixed order.
func besidesInstalling(w rig.Workspace, result rig.Result) string {
	text := []byte(result.Stderr)
	for line := range strings.Lines(result.Stdout) {
		var message struct {
			Text       string `json:"@message"`
			Diagnostic struct{ Detail string }
		}
		if slices.Contains(result.Args, "-json") {
			w.Check(json.Unmarshal([]byte(line), &message))
			if line = message.Text + "\n\n"; message.Diagnostic.Detail != "" {
				line += message.Diagnostic.Detail + "\n\n"
			}
		}
		text = append(text, line...)
	}
	words := strings.Fields(installing.ReplaceAllString(strings.ReplaceAll(string(text), w.Dir, ""), ""))
	return strings.Join(slices.Sorted(slices.Values(words)), " ")
}

// leftByInit returns each file's mode and contents. A package counts as a link or as files, by the contents that it leads to.
// A failed init leaves whichever packages it came to first, so then only the lock file counts.
func leftByInit(w rig.Workspace, succeeded bool) map[string]string {
	w.Helper()
	found := map[string]string{lockFile: textOrNone(w, lockFile)}
	w.Check(filepath.WalkDir(w.Dir, func(path string, entry fs.DirEntry, err error) error {
		// OpenTofu leaves an empty file beside each package that it locks.
		if err != nil || !succeeded || entry.IsDir() && entry.Name() != "tfpool-scratch" || strings.HasSuffix(path, ".lock") {
			return err
		}
		info, err := entry.Info()
		contents := ""
		switch inside, _ := filepath.Glob(path + "/terraform-provider-*"); {
		case len(inside) > 0:
			contents = w.Read(inside[0])
		case strings.Contains(entry.Name(), ".tfstate") || entry.Name() == "modules.json": // with a new lineage, or in no fixed order
			contents = fmt.Sprint(len(w.Read(path)))
		case info.Mode().IsRegular():
			contents = w.Read(path)
		}
		found[strings.TrimPrefix(path, w.Dir)] = fmt.Sprintf("%v %d %.2000s", info.Mode(), len(contents), contents)
		return err
	}))
	return found
}

// fromAnotherPlatform replaces a lock file's hashes of this platform's unpacked packages.
func fromAnotherPlatform(lock string) string {
	return regexp.MustCompile(`h1:....`).ReplaceAllString(lock, "h1:AAAA")
}

// packedModule returns a module block whose module cannot be read until init has unpacked it.
func (l lab) packedModule(text string) string {
	dir := l.NewDir("module")
	l.Write(dir+"/main.tf", text)
	l.Start(exec.Command("tar", "-C", dir, "-czf", dir+".tar.gz", "main.tf")).Succeed()
	return fmt.Sprintf("module \"m\" { source = %q }\n", dir+".tar.gz")
}
