package main

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
)

// What the whole jobs have in common.

// checkout is a new directory with a repository's files and the lock file, and no variables.
func (b *bench) checkout(cli tools.Tool, files rig.Files) rig.Workspace {
	w := b.NewWorkspace(b.Tool(cli), files)
	w.Put(rig.Files{lockFile: b.awsLockFile(cli)})
	w.Env = nil
	return w
}

// installed describes what init left: the lock file, and where each provider's link leads.
func (b *bench) installed(w rig.Workspace) string {
	links, err := filepath.Glob(w.Path(".terraform/providers/*/*/*/*/*"))
	b.Check(err)
	lines := []string{b.Read(w.Path(lockFile))}
	for _, link := range links {
		target, err := filepath.EvalSymlinks(link)
		b.Check(err)
		lines = append(lines, strings.TrimPrefix(link, w.Dir)+" -> "+target)
	}
	return strings.Join(lines, "\n")
}

func defaultTags(name, value string) string {
	return fmt.Sprintf("default_tags {\n    tags = { %s = %s }\n  }", name, value)
}

// noise gives each variable a value that it has never had.
func noise(names ...string) (env []string) {
	for _, name := range names {
		env = append(env, name+"="+rand.Text())
	}
	return env
}
