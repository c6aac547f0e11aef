package rig

import (
	"os"
	"path/filepath"
)

// OnDemand returns a daemon that the first shimmed run starts. It is stopped at the end of the test.
func (l *Lab) OnDemand() *Daemon {
	l.Helper()
	d := &Daemon{lab: l, Dir: filepath.Join(l.NewDir("d"), "pool")}
	l.Cleanup(func() {
		if d.Answers() {
			d.Force()
		}
	})
	return d
}

// Answers reports whether the daemon is there.
func (d *Daemon) Answers() bool { return d.Command("status").Wait().Code == 0 }

// Link makes a directory that holds one link, and returns the link.
func (l *Lab) Link(target, name string) string {
	l.Helper()
	link := filepath.Join(l.NewDir("bin"), name)
	l.Check(os.Symlink(target, link))
	return link
}

// Shimmed returns the same workspace with tfpool linked ahead of its CLI on PATH. A fallback is an error.
func (w Workspace) Shimmed(d *Daemon) Workspace {
	w.Helper()
	cli := w.CLI
	w.CLI = filepath.Join(w.Root, "shims", filepath.Base(cli)) // the same for all, since PATH is part of every key
	w.Check(os.MkdirAll(filepath.Dir(w.CLI), 0o755))
	if err := os.Symlink(w.Programs.Tfpool(), w.CLI); !os.IsExist(err) {
		w.Check(err)
	}
	return w.With("TFPOOL_DIR="+d.Dir, "TFPOOL_STRICT=1", "PATH="+filepath.Dir(w.CLI)+":"+filepath.Dir(cli)+":"+os.Getenv("PATH"))
}
