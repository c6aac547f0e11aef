package e2e

import (
	"os"
	"strings"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// testProfiles are the settings that decide whether the test provider's reads may be shared.
var testProfiles = map[string]string{"no profile": "", "portable": portableTest}

// pairThroughShim returns a pair that has the test provider installed. Its
// pooled side goes through the shim, with a settings file unless the text is empty.
func (l lab) pairThroughShim(cli tools.Tool, settings, config string) pair {
	l.Helper()
	plain := l.installed(cli, config)
	return pair{l, plain, l.shimmedWith(cloneOf(plain), settings)}
}

// shimmedWith sends a workspace through the shim, to a daemon of its own.
func (l lab) shimmedWith(w rig.Workspace, settings string) rig.Workspace {
	l.Helper()
	return l.withSettings(w.Shimmed(l.OnDemand()), settings)
}

// withSettings gives a workspace a settings file, unless the text is empty.
func (l lab) withSettings(w rig.Workspace, settings string) rig.Workspace {
	if settings == "" {
		return w
	}
	return w.With(strings.Replace(l.settings(settings), "--config", "TFPOOL_CONFIG", 1))
}

// inNewDirectories returns a copy of both sides that uses the same daemon.
func (p pair) inNewDirectories() pair { return pair{p.lab, cloneOf(p.plain), cloneOf(p.pooled)} }

// cloneOf copies a workspace to a new directory, which is cheaper than another init.
func cloneOf(w rig.Workspace) rig.Workspace {
	w.Helper()
	dir := w.NewDir("ws")
	w.Check(os.CopyFS(dir, os.DirFS(w.Dir)))
	w.Dir = dir
	return w
}

// textOrNone returns the contents of a file in a workspace, or says that there is none.
func textOrNone(w rig.Workspace, name string) string {
	w.Helper()
	if _, err := os.Stat(w.Path(name)); os.IsNotExist(err) {
		return "(no such file)"
	}
	return w.Read(w.Path(name))
}

// compareFile checks that both sides have the expected file.
func (p pair) compareFile(name, want string) {
	p.t.Helper()
	same(p.t, "the plain CLI's "+name, textOrNone(p.plain, name), want)
	same(p.t, "the pooled CLI's "+name, textOrNone(p.pooled, name), want)
}

// initialised sends a new workspace through the shim, and runs init there.
func initialised(w rig.Workspace, d *rig.Daemon) rig.Workspace {
	w.Helper()
	w = w.Shimmed(d)
	w.Must("init")
	return w
}
