// Package trim cuts a provider's schema down to the types that a run can need. It
// finds them in the configuration, the state and the saved plan.
package trim

import (
	"errors"
	"fmt"
	"io"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/workspace"
)

// Past any of these limits, the run gets the whole schema.
const (
	MaxConfigFile = 64 << 20
	MaxStateFile  = 1 << 30
	// MaxTotal bounds all that is read for a run, after unpacking.
	MaxTotal = 4 << 30
	MaxWords = 1 << 20
)

// ErrWrittenLate reports a file that the CLI may have loaded with other contents.
var ErrWrittenLate = errors.New("was written after the run began")

// Declaration is a block's header, such as resource "aws_vpc".
type Declaration struct {
	Block, Type string
}

// Types is the result of a scan.
type Types struct {
	// Words holds every name that may be a needed type, and much else.
	Words    map[string]bool
	Declared []Declaration
}

type scanner struct {
	Types
	dir      workspace.Dir
	pull     Pull
	command  cli.Command
	declared map[Declaration]bool
	budget   int64
}

// Pull gives a remote backend's state to read, or says why not.
type Pull func(backend string, read func(io.Reader) error) error

// Scan reads a run's configuration, state and saved plan. An error says why the
// run needs the whole schema; it names files but quotes nothing from them.
func Scan(c *caller.Caller, cmd cli.Command, pull Pull) (*Types, error) {
	s := newScanner(c, cmd)
	s.pull = pull
	steps, err := s.stepsForCommand()
	if err != nil {
		return nil, err
	}
	for _, step := range append([]func() error{s.configuration}, steps...) {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return &s.Types, nil
}

func newScanner(c *caller.Caller, cmd cli.Command) *scanner {
	return &scanner{Types: Types{Words: map[string]bool{}}, dir: workspace.Dir{Caller: c}, command: cmd, declared: map[Declaration]bool{}, budget: MaxTotal}
}

// stepsForCommand lists what must be read besides the configuration.
func (s *scanner) stepsForCommand() ([]func() error, error) {
	cmd := s.command
	saved := cmd.Operands
	if plan := cmd.Flag("plan"); plan != "" && cmd.Name != "console" {
		saved = append([]string{plan}, saved...)
	}
	takesFile := cmd.Name == "apply" || cmd.Name == "show" || cmd.Name == "graph"
	switch {
	case cmd.Name == "":
		return nil, errors.New("the command is not one that tfpool knows")
	case cmd.Name == "import": // the CLI wants the resource's block in the configuration
		if cmd.Flag("config") != "" || cmd.Flag("allow-missing-config") != "" {
			return nil, errors.New("the import does not go by this directory's configuration")
		}
		return []func() error{s.currentState}, nil
	case cmd.Name == "providers schema" || cmd.Name == "init" || cmd.Flag("module") != "",
		cmd.Name == "test" && cmd.Flag("verbose") != "" && cmd.Flag("json")+cmd.Flag("json-into") != "": // it prints the schemas
		return nil, fmt.Errorf("%q may need every type", cmd.Name)
	case takesFile && len(saved) == 1:
		return []func() error{func() error { return s.savedFile(saved[0]) }}, nil
	case len(saved) > 0 && cmd.Name != "state show":
		return nil, errors.New("the command line has an argument that tfpool does not know")
	case cmd.Name == "validate":
		return nil, nil
	case cmd.Name == "test":
		return []func() error{s.checkTests}, nil
	}
	return []func() error{s.currentState}, nil
}

func (s *scanner) addWord(text []byte) {
	if !s.Words[string(text)] && len(s.Words) <= MaxWords {
		s.Words[string(text)] = true
	}
}
