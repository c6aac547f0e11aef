// Package cli knows the Terraform and OpenTofu programs: where they are, which one a
// file is, and how they read their command lines.
package cli

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mattn/go-shellwords"

	"github.com/tfpool/tfpool/internal/environ"
)

// Command is a parsed command line, with TF_CLI_ARGS* merged in.
type Command struct {
	// Name is such as "plan" or "state show". It is "" if the command is not known.
	Name string
	// Operands are the arguments after the flags.
	Operands []string
	// Chdir is the value of -chdir.
	Chdir string
	flags map[string][]string
}

// onlyReads lists the known commands, and whether each never writes through a provider.
var onlyReads = map[string]bool{
	"plan": true, "validate": true, "refresh": true, "show": true, "console": true, "graph": true,
	"import": true, "query": true, "output": true, "state show": true, "providers schema": true,
	"apply": false, "destroy": false, "test": false, "init": false,
}

// takesValue lists the flags whose value may be the next argument. The value of
// one that is missing here is taken for an operand, which callers treat with suspicion.
var takesValue = []string{
	"backup", "config", "exclude", "exclude-file", "filter", "generate-config-out", "invoke", "junit-xml",
	"lock-timeout", "module", "out", "parallelism", "plan", "replace", "state", "state-out", "target",
	"target-file", "test-directory", "type", "var", "var-file",
}

// booleanIn lists the flags of takesValue that take none under one command.
var booleanIn = map[string][]string{"show": {"state", "config"}, "console": {"plan"}}

// ParseCommand reads a command line, without the program's name.
func ParseCommand(args []string, env environ.Environ) Command {
	chdir := ""
	for ; len(args) > 0 && strings.HasPrefix(args[0], "-"); args = args[1:] {
		dir, ok := strings.CutPrefix(args[0], "-chdir=")
		if !ok { // -help or -version
			return Command{}
		}
		chdir = dir
	}
	name, args := cutName(args)
	if name == "" {
		return Command{}
	}
	for _, variable := range []string{"TF_CLI_ARGS", "TF_CLI_ARGS_" + strings.ReplaceAll(name, " ", "_")} {
		extra, err := (&shellwords.Parser{}).Parse(env.Get(variable))
		if err != nil {
			return Command{}
		}
		args = append(extra, args...)
	}

	c := Command{Name: name, Chdir: chdir, flags: map[string][]string{}}
	for len(args) > 0 && strings.HasPrefix(args[0], "-") && args[0] != "-" {
		flag, value, joined := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
		if args = args[1:]; flag == "" {
			break
		}
		if !joined {
			value = "true"
			if len(args) > 0 && slices.Contains(takesValue, flag) && !slices.Contains(booleanIn[name], flag) {
				value, args = args[0], args[1:]
			}
		}
		c.flags[flag] = append(c.flags[flag], value)
	}
	c.Operands = args
	return c
}

func cutName(args []string) (name string, rest []string) {
	for words := min(2, len(args)); words > 0; words-- {
		name := strings.Join(args[:words], " ")
		if _, known := onlyReads[name]; known {
			return name, args[words:]
		}
	}
	return "", nil
}

// Flag returns the value that counts for a flag, which is its last, or "".
func (c Command) Flag(name string) string {
	if values := c.flags[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// OnlyReads reports whether the command is known to change nothing through a provider.
func (c Command) OnlyReads() bool {
	refreshOnly, _ := strconv.ParseBool(c.Flag("refresh-only"))
	return onlyReads[c.Name] || c.Name == "apply" && refreshOnly && len(c.Operands) == 0
}

// UsesProviders reports whether the command is known to launch providers, and to install none.
func (c Command) UsesProviders() bool {
	asksForHelp := slices.ContainsFunc([]string{"h", "help", "v", "version"}, func(flag string) bool { return c.Flag(flag) != "" })
	return c.Name != "" && c.Name != "init" && c.Name != "output" && !asksForHelp
}

// ChecksConstraints reports whether the CLI compares the directory's version constraints with its lock file.
func (c Command) ChecksConstraints() bool {
	return slices.Contains([]string{"plan", "destroy", "refresh", "import", "console", "query"}, c.Name) || c.Name == "apply" && len(c.Operands) == 0
}
