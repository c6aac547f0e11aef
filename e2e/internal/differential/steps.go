package differential

import (
	"fmt"
	"path/filepath"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/testprovider/cloud"
)

// step is one thing that happens to both sides.
type step interface {
	fmt.Stringer
	take(*comparison)
}

// command is one way to run the CLI.
type command struct {
	name      string
	args      []string
	input     string
	onlyReads bool
}

const decline = "no"

var (
	plan          = command{name: "plan", args: []string{"plan"}, onlyReads: true}
	refresh       = command{name: "refresh", args: []string{"refresh"}, onlyReads: true}
	refreshOnly   = command{name: "apply -refresh-only", args: []string{"apply", "-refresh-only", "-auto-approve"}, onlyReads: true}
	apply         = command{name: "apply", args: []string{"apply"}, input: "yes"}
	declinedApply = command{name: "declined apply", args: []string{"apply"}, input: decline}
	destroy       = command{name: "destroy", args: []string{"destroy", "-auto-approve"}}
)

// run is a command in a directory.
type run struct {
	command
	dir int
}

func (r run) String() string     { return fmt.Sprintf("%s in directory %d", r.name, r.dir) }
func (r run) take(c *comparison) { c.compare(r.command, r.dir) }

// source is where the provider finds its login.
type source string

const (
	variable    source = "the variable"
	namedFile   source = "the named file"
	unnamedFile source = "the unnamed file"
	helper      source = "the helper"
)

// The names are of one length, so that a file's size does not give a change away.
var logins = []string{"alice", "brian"}

// logIn changes the login. The named file changes in one directory only.
type logIn struct {
	from  source
	login string
	dir   int
}

func (l logIn) String() string {
	return fmt.Sprintf("log in as %s through %s, in directory %d", l.login, l.from, l.dir)
}

func (l logIn) take(c *comparison) {
	c.source, c.variable = l.from, ""
	credentials := filepath.Join(c.Home, ".test", "credentials")
	switch l.from {
	case variable:
		c.variable = l.login
	case namedFile:
		c.put(l.dir, rig.Files{namedFileName: l.login})
	case unnamedFile:
		c.Write(credentials, l.login)
	case helper:
		answer := filepath.Join(c.Home, "answer")
		c.Write(answer, l.login)
		c.Write(credentials, "credential_process = cat "+answer)
	}
}

// edit changes the value that a directory's configuration asks for.
type edit struct {
	dir   int
	value string
}

func (e edit) String() string     { return fmt.Sprintf("ask for %s in directory %d", e.value, e.dir) }
func (e edit) take(c *comparison) { c.values[e.dir] = e.value }

// outsideChange creates, changes or deletes an object behind the CLI's back.
type outsideChange struct {
	cloud.Object
	value string
}

func (o outsideChange) String() string {
	return fmt.Sprintf("set %s's %s to %s from outside", o.Login, o.Name, o.value)
}

func (o outsideChange) take(c *comparison) {
	c.Check(c.plain.cloud.Set(o.Object, o.value))
	c.Check(c.pooled.cloud.Set(o.Object, o.value))
}

// expiry ends all tokens.
type expiry struct{}

func (expiry) String() string { return "all tokens expire" }

func (expiry) take(c *comparison) {
	c.Check(c.plain.cloud.ExpireTokens())
	c.Check(c.pooled.cloud.ExpireTokens())
}
