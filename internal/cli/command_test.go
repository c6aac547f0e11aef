package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/tfpool/tfpool/internal/environ"
)

func TestParse(t *testing.T) {
	for _, test := range []struct {
		line, env   string
		name, state string
		operands    []string
		onlyReads   bool
	}{
		{line: "-chdir=apply plan", name: "plan", onlyReads: true},
		{line: "plan -var a=b --state x -out y", name: "plan", state: "x", onlyReads: true},
		{line: "plan -state=last", env: "TF_CLI_ARGS=-state=first", name: "plan", state: "last", onlyReads: true},
		{line: "plan", env: "TF_CLI_ARGS_plan=-state 'a b'", name: "plan", state: "a b", onlyReads: true},
		{line: "plan", env: "TF_CLI_ARGS_apply=-state=x", name: "plan", onlyReads: true},
		{line: "plan", env: "TF_CLI_ARGS='unclosed"},
		{line: "apply -auto-approve saved", name: "apply", operands: []string{"saved"}},
		{line: "apply -- -saved", name: "apply", operands: []string{"-saved"}},
		{line: "apply -refresh-only", name: "apply", onlyReads: true},
		{line: "apply", env: "TF_CLI_ARGS_apply=-refresh-only", name: "apply", onlyReads: true},
		{line: "apply -refresh-only=false", env: "TF_CLI_ARGS=-refresh-only", name: "apply"},
		{line: "apply -refresh-only -invoke=action.a.b", name: "apply"},
		{line: "apply -var -refresh-only", name: "apply"},
		{line: "apply -refresh-only saved", name: "apply", operands: []string{"saved"}},
		{line: "show -state x", name: "show", state: "true", operands: []string{"x"}, onlyReads: true},
		{line: "state show a.b", env: "TF_CLI_ARGS_state_show=-state=x", name: "state show", state: "x", operands: []string{"a.b"}, onlyReads: true},
		{line: "--chdir=x plan -newer 1 -state x", name: "plan", state: "x", onlyReads: true},
		{line: "-chdir x test -run-parallelism 1 -json-into f", name: "test"},
		{line: "plan -no-color directory", name: "plan", operands: []string{"directory"}, onlyReads: true},
		{line: "apply -json-into f saved -state x", name: "apply", state: "x", operands: []string{"saved"}},
		{line: "state replace-provider a b", env: "TF_CLI_ARGS_state_replace_provider=-state=x", name: "state replace-provider", state: "x", operands: []string{"a", "b"}, onlyReads: true},
		{line: "providers lock"},
		{line: "stacks plan"},
		{line: ""},
	} {
		c := ParseCommand(strings.Fields(test.line), environ.New([]string{test.env}))
		if c.Name != test.name || c.Flag("state") != test.state || !slices.Equal(c.Operands, test.operands) || c.OnlyReads() != test.onlyReads {
			t.Errorf("%s %s: %+v, only reads: %t", test.env, test.line, c, c.OnlyReads())
		}
	}
}

// A command line that may write must never pass for one that only reads.
func FuzzCommand(f *testing.F) {
	f.Add("-chdir x apply -refresh-only -var a=b", `-state 'a b' "c\"" $(d)`)
	f.Add("state show -- -a", "a;b 2>c")
	f.Fuzz(func(t *testing.T, line, variable string) {
		c := ParseCommand(strings.Split(line, " "), environ.New([]string{"TF_CLI_ARGS=" + variable}))
		if !strings.Contains(line, c.Name) || c.UsesProviders() && c.OnlyHashes() {
			t.Errorf("%+v", c)
		}
		refreshes := c.Name == "apply" && len(c.Values("refresh-only")) > 0
		if slices.Contains([]string{"", "apply", "destroy", "test"}, c.Name) && !refreshes && c.OnlyReads() {
			t.Errorf("%+v only reads", c)
		}
	})
}
