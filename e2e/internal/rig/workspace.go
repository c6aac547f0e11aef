package rig

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Files are a workspace's files, by relative name.
type Files map[string]string

// Workspace is a directory, and the CLI and variables to run in it.
type Workspace struct {
	*Lab
	CLI string
	Dir string
	Env []string
}

// NewWorkspace writes files into a new directory.
func (l *Lab) NewWorkspace(cli string, files Files) Workspace {
	l.Helper()
	w := Workspace{Lab: l, CLI: cli, Dir: l.NewDir("ws"), Env: []string{"TF_CLI_ARGS=-no-color"}}
	w.Put(files)
	return w
}

// Put writes files. Empty contents remove one.
func (w Workspace) Put(files Files) {
	w.Helper()
	for name, contents := range files {
		if contents == "" {
			w.Check(os.Remove(w.Path(name)))
		} else {
			w.Write(w.Path(name), contents)
		}
	}
}

// Path returns the full name of a file in the workspace.
func (w Workspace) Path(name string) string { return filepath.Join(w.Dir, name) }

// With returns the same workspace with more variables.
func (w Workspace) With(env ...string) Workspace {
	w.Env = slices.Concat(w.Env, env)
	return w
}

// Through returns the same workspace, reattached to a daemon.
func (w Workspace) Through(d *Daemon) Workspace { return w.With(d.Reattach) }

// Command returns the CLI's command, ready for Lab.Start.
func (w Workspace) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(w.CLI, args...)
	cmd.Dir, cmd.Env = w.Dir, append(slices.Clone(w.Env), "PWD="+w.Dir)
	return cmd
}

// Go starts the CLI.
func (w Workspace) Go(args ...string) *Job {
	w.Helper()
	return w.Start(w.Command(args...))
}

// Must runs the CLI, and stops unless it succeeds.
func (w Workspace) Must(args ...string) Result {
	w.Helper()
	return w.Go(args...).Succeed()
}

// Output returns a string output from the local state.
func (w Workspace) Output(name string) string {
	w.Helper()
	var state struct {
		Outputs map[string]struct{ Value json.RawMessage }
	}
	w.Check(json.Unmarshal([]byte(w.Read(w.Path("terraform.tfstate"))), &state))
	var value string
	w.Check(json.Unmarshal(state.Outputs[name].Value, &value))
	return value
}

// Canonical rewrites a plan or a state in JSON without what differs from run to run.
func (l *Lab) Canonical(document string) string {
	l.Helper()
	var fields map[string]json.RawMessage
	l.Check(json.Unmarshal([]byte(document), &fields))
	for _, name := range []string{"timestamp", "lineage", "serial"} {
		delete(fields, name)
	}
	if unsorted, ok := fields["relevant_attributes"]; ok {
		var attributes []json.RawMessage
		l.Check(json.Unmarshal(unsorted, &attributes))
		slices.SortFunc(attributes, func(a, b json.RawMessage) int { return strings.Compare(string(a), string(b)) })
		fields["relevant_attributes"], _ = json.Marshal(attributes)
	}
	canonical, err := json.MarshalIndent(fields, "", " ")
	l.Check(err)
	return string(canonical)
}
