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
	// Operands are the arguments that are not flags.
	Operands []string
	// Chdir is the value of -chdir.
	Chdir string
	// Flags are in the order in which the CLI reads them.
	Flags []Flag
}

// Flag is one flag, without its dashes. One that is given alone has the value "true".
type Flag struct{ Name, Value string }

// kind is what a command does with providers.
type kind int

const (
	unknown kind = iota
	// reads starts providers, and changes nothing through them.
	reads
	writes
	// hashes checks the installed packages against the lock file, and starts none.
	hashes
	installs
)

var kinds = map[string]kind{
	"plan": reads, "validate": reads, "refresh": reads, "show": reads, "console": reads, "graph": reads,
	"import": reads, "query": reads, "state show": reads, "providers schema": reads,
	"apply": writes, "destroy": writes, "test": writes,
	"output": hashes, "providers": hashes, "taint": hashes, "untaint": hashes, "force-unlock": hashes,
	"state list": hashes, "state pull": hashes, "state push": hashes, "state mv": hashes, "state rm": hashes,
	"state replace-provider": hashes, "state identities": hashes,
	"workspace list": hashes, "workspace select": hashes, "workspace new": hashes, "workspace delete": hashes,
	"init": installs,
}

// takesValue lists the flags whose value may be the next argument. Under a command that takes
// operands, the value of a flag that is missing here is taken for one, which callers treat with suspicion.
var takesValue = []string{
	"backup", "config", "deprecation", "exclude", "exclude-file", "invoke", "json-into", "lock-timeout", "module", "out",
	"parallelism", "plan", "replace", "state", "state-out", "target", "target-file", "test-directory", "type", "var", "var-file",
}

// booleanIn lists the flags of takesValue that take none under one command.
var booleanIn = map[string][]string{"show": {"state", "config"}, "console": {"plan"}}

// takesNoOperands lists the commands in which a word after a flag is that flag's value, even if
// the flag is newer than tfpool. Up to Terraform 0.14 they took a directory, so oldSwitches are excepted.
var (
	takesNoOperands = []string{"plan", "validate", "refresh", "destroy", "test", "query", "init"}
	oldSwitches     = []string{
		"auto-approve", "backend", "compact-warnings", "destroy", "detailed-exitcode", "force", "force-copy", "get",
		"input", "json", "lock", "no-color", "reconfigure", "refresh", "upgrade",
	}
)

// ParseCommand reads a command line, without the program's name. It accepts the spellings
// of every CLI: one that a CLI does not know makes that CLI fail before it uses a provider.
func ParseCommand(args []string, env environ.Environ) Command {
	var c Command
	for ; len(args) > 0 && strings.HasPrefix(args[0], "-"); args = args[1:] {
		name, value, joined := strings.Cut(strings.TrimLeft(args[0], "-"), "=")
		if name != "chdir" { // -help or -version
			return Command{}
		}
		if !joined && len(args) > 1 {
			value, args = args[1], args[1:]
		}
		c.Chdir = value
	}
	if c.Name, args = cutName(args); c.Name == "" {
		return Command{}
	}
	for _, variable := range []string{"TF_CLI_ARGS", "TF_CLI_ARGS_" + strings.NewReplacer(" ", "_", "-", "_").Replace(c.Name)} {
		extra, err := (&shellwords.Parser{}).Parse(env.Get(variable))
		if err != nil {
			return Command{}
		}
		args = append(extra, args...)
	}
	c.readArguments(args)
	if c.Name == "providers" && len(c.Operands) > 0 { // "providers lock" and "providers mirror" install
		return Command{}
	}
	return c
}

func (c *Command) readArguments(args []string) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			c.Operands = append(c.Operands, args...)
			return
		}
		if !isFlag(arg) {
			c.Operands = append(c.Operands, arg)
			continue
		}
		name, value, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if !joined {
			value = "true"
			if len(args) > 0 && c.isValueOf(name, args[0]) {
				value, args = args[0], args[1:]
			}
		}
		c.Flags = append(c.Flags, Flag{name, value})
	}
}

func isFlag(arg string) bool { return strings.HasPrefix(arg, "-") && arg != "-" }

func (c *Command) isValueOf(flag, next string) bool {
	if slices.Contains(takesValue, flag) {
		return !slices.Contains(booleanIn[c.Name], flag)
	}
	return !isFlag(next) && slices.Contains(takesNoOperands, c.Name) && !slices.Contains(oldSwitches, flag)
}

func cutName(args []string) (name string, rest []string) {
	for words := min(2, len(args)); words > 0; words-- {
		if name := strings.Join(args[:words], " "); kinds[name] != unknown {
			return name, args[words:]
		}
	}
	return "", nil
}

// Values returns all values of a flag that may be repeated.
func (c Command) Values(name string) (values []string) {
	for _, flag := range c.Flags {
		if flag.Name == name {
			values = append(values, flag.Value)
		}
	}
	return values
}

// Flag returns the value that counts for a flag, which is its last, or "".
func (c Command) Flag(name string) string {
	if values := c.Values(name); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// Switch reports whether a flag that takes no value is on.
func (c Command) Switch(name string) bool {
	on, _ := strconv.ParseBool(c.Flag(name))
	return on
}

// Installs reports whether the command is an init.
func (c Command) Installs() bool { return c.is(installs) }

// OnlyReads reports whether the command is known to change nothing through a provider.
func (c Command) OnlyReads() bool {
	return kinds[c.Name] == reads || kinds[c.Name] == hashes || c.Name == "apply" && c.Switch("refresh-only") && len(c.Operands) == 0 && c.Flag("invoke") == ""
}

// UsesProviders reports whether the command is known to launch providers, and to install none.
func (c Command) UsesProviders() bool { return c.is(reads) || c.is(writes) }

// OnlyHashes reports whether the command checks the installed packages, and launches
// none unless its state is in HCP Terraform or in a provider's state store.
func (c Command) OnlyHashes() bool { return c.is(hashes) }

func (c Command) is(k kind) bool {
	asksForHelp := slices.ContainsFunc([]string{"h", "help", "v", "version"}, func(flag string) bool { return c.Flag(flag) != "" })
	return kinds[c.Name] == k && !asksForHelp
}

// ChecksConstraints reports whether the CLI compares the directory's version constraints with its lock file.
func (c Command) ChecksConstraints() bool {
	return slices.Contains([]string{"plan", "destroy", "refresh", "import", "console", "query"}, c.Name) || c.Name == "apply" && len(c.Operands) == 0
}

// WalksOnce reports whether the command is known to configure providers in one graph walk only.
func (c Command) WalksOnce() bool {
	return c.Name == "plan" && c.Flag("destroy") == "" || c.Name == "apply" && len(c.Operands) > 0
}

// Parallelism is the most graph nodes that the CLI works on at once.
func (c Command) Parallelism() int {
	if set, _ := strconv.Atoi(c.Flag("parallelism")); set > 0 {
		return set
	}
	return 10
}
