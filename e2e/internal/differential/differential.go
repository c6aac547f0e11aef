// Package differential runs a seeded sequence of commands, changes of login,
// outside changes and expiries twice, plain and through the shim, and compares
// the outputs, the states, the writes and the number of logins after each command.
package differential

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/tfpool/tfpool/e2e/internal/rig"
	"github.com/tfpool/tfpool/e2e/internal/tools"
	"github.com/tfpool/tfpool/e2e/testprovider/cloud"
)

const vouching = `
provider "tfpool/test" {
  portable       = true
  identity-files = ["~/.test/credentials"]
  helper-signs   = ["credential_process"]
}
`

// Trial is one sequence on one CLI.
type Trial struct {
	CLI tools.Tool
	// Vouched gives the provider a block in the settings file, so that its reads may be shared.
	Vouched bool
	Seed    uint64
	// Rounds each use one source of login. Any four from the start use them all.
	Rounds int
}

// Trials returns a trial for each CLI, with and without vouching. Each CLI has another sequence.
func Trials(seed uint64, rounds int) (all []Trial) {
	clis := []tools.Tool{tools.Terraform157, tools.Terraform, tools.OpenTofu}
	for i, cli := range clis {
		for _, vouched := range []bool{false, true} {
			all = append(all, Trial{CLI: cli, Vouched: vouched, Seed: seed*uint64(len(clis)) + uint64(i), Rounds: rounds})
		}
	}
	return all
}

func (t Trial) String() string {
	if t.Vouched {
		return t.CLI.String() + " vouched for"
	}
	return t.CLI.String() + " with no settings"
}

// Tally says how much a trial has shown.
type Tally struct {
	Commands, Writes    int
	Logins, PlainLogins int
	// Warm counts the commands that got an answer from an earlier command's process, and Stale those that got an older value.
	Warm, Stale int
}

func (t Tally) String() string {
	return fmt.Sprintf("%d commands and %d writes agree, with %d logins for plain's %d; %d commands had a warm process, and %d an older value that is allowed",
		t.Commands, t.Writes, t.Logins, t.PlainLogins, t.Warm, t.Stale)
}

// comparison is a trial under way.
type comparison struct {
	*rig.Lab
	trial         Trial
	plain, pooled side
	source        source
	// variable is the value of TEST_LOGIN.
	variable string
	// values are what each directory's configuration asks for.
	values    [directories]string
	history   history
	processes map[string]bool
	done      []string
	tally     Tally
}

// Run stops at the first difference, and prints the steps that led to it.
func (t Trial) Run(lab *rig.Lab) Tally {
	lab.Helper()
	c := &comparison{Lab: lab, trial: t, history: history{}, processes: map[string]bool{}}
	plain := lab.NewWorkspace(lab.Tool(t.CLI), nil).With("TF_INPUT=1") // an apply must ask, or it could not be declined
	pooled := plain.Shimmed(lab.OnDemand())
	if t.Vouched {
		settings := filepath.Join(lab.Root, "tfpool.hcl")
		lab.Write(settings, vouching)
		pooled = pooled.With("TFPOOL_CONFIG=" + settings)
	}
	c.plain, c.pooled = newSide(plain, t.CLI), newSide(pooled, t.CLI)
	for dir := range directories {
		c.values[dir] = "initial"
		c.put(dir, rig.Files{namedFileName: logins[0]})
	}

	for _, s := range sequence(t.Seed, t.Rounds) {
		c.done = append(c.done, s.String())
		s.take(c)
	}
	if c.tally.Writes == 0 || c.tally.Logins == 0 || t.Vouched && c.tally.Warm == 0 {
		lab.Errorf("%v: nothing was written, or nothing shared, so this shows nothing: %v", t, c.tally)
	}
	return c.tally
}

func (c *comparison) put(dir int, files rig.Files) {
	c.plain.workspaces[dir].Put(files)
	c.pooled.workspaces[dir].Put(files)
}

// compare runs a command on both sides. The pooled side goes first: if it was
// given older values that are allowed, the plain CLI is shown the same ones,
// and then the two must agree exactly.
func (c *comparison) compare(cmd command, dir int) {
	b := blockOf(dir, c.source)
	c.history.add(c.plain.objects())

	got, answers := c.pooled.run(cmd, dir, b, c.values[dir], c.variable)
	var older, present map[cloud.Object]string
	if c.trial.Vouched && cmd.onlyReads {
		present = c.plain.objects()
		older = c.history.allowed(b, objectOf(dir), answers, present)
	}
	for o, value := range older {
		c.Check(c.plain.cloud.Set(o, value))
	}
	want, _ := c.plain.run(cmd, dir, b, c.values[dir], c.variable)
	for o := range older {
		c.Check(c.plain.cloud.Set(o, present[o]))
	}

	if diff := cmp.Diff(want, got); diff != "" {
		c.Fatalf("%v differs after:\n  %s\n(-plain +pooled):\n%s", c.trial, strings.Join(c.done, "\n  "), diff)
	}
	c.compareLogins()
	if want.Code != 0 && cmd.input != decline {
		c.Fatalf("%v: the plain CLI failed, which no step should cause:\n%s", c.trial, strings.Join(want.Output, "\n"))
	}
	if len(want.Writes) > c.tally.Writes {
		c.history.forget(b)
	}
	c.count(len(want.Writes), answers, len(older) > 0)
}

func (c *comparison) compareLogins() {
	plain, plainErr := c.plain.cloud.TakeLogins()
	pooled, pooledErr := c.pooled.cloud.TakeLogins()
	c.Check(errors.Join(plainErr, pooledErr))
	if pooled > plain {
		c.Fatalf("%v logged in %d times, and the plain CLI %d, after:\n  %s", c.trial, pooled, plain, strings.Join(c.done, "\n  "))
	}
	c.tally.PlainLogins, c.tally.Logins = c.tally.PlainLogins+plain, c.tally.Logins+pooled
}

func (c *comparison) count(writes int, answers []cloud.Answer, stale bool) {
	c.tally.Commands++
	c.tally.Writes = writes
	if stale {
		c.tally.Stale++
	}
	for _, a := range answers {
		if c.processes[a.Process] {
			c.tally.Warm++
			break
		}
	}
	for _, a := range answers {
		c.processes[a.Process] = true
	}
}
