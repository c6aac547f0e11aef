package workspace

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/process"
)

// Prospect is what a CLI that has not started yet is going to use. The shim works it out
// and sends it to a proxy, so that a bad file in a workspace harms that run alone.
type Prospect struct {
	Command  string
	MayWrite bool
	// Dir and Location are where the CLI will be after -chdir.
	Dir      string
	Location Location
	// Wrapper is set if the program might run other commands than the one that it is given.
	Wrapper bool
	// RunsCommands is set if a provisioner might launch another CLI.
	RunsCommands bool
	// RunsInitByPath is set if that CLI might run init, and not be found on PATH.
	RunsInitByPath bool
	// UnderWrite is set if a command that may write has started this one.
	UnderWrite bool
	// LacksDescriptors is set if the limit on open files may be too low for a proxy.
	LacksDescriptors bool
	// NamesDescriptor is set if a provider might be told to read one of the caller's open files.
	NamesDescriptor bool
	// StateNeedsProviders is set if the state is in a place for which any command may start providers.
	StateNeedsProviders bool
	// PredatesLockFiles is set if Terraform 0.13 or older has initialised the workspace.
	PredatesLockFiles bool
	Providers         []Candidate
	// Journals is the value that the CLI will have for ledger.JournalVariable.
	Journals string
}

// Candidate is a provider of a Prospect.
type Candidate struct {
	Provider
	// SkipReason, if set, says why the CLI might not launch this program. It is then left to the CLI.
	SkipReason string `json:"Doubt"`
	// Configurations is the most that one graph walk can have, or 0 if that is not known.
	Configurations int
	// StoresState is set if the state is in a state store of this provider's.
	StoresState bool
	// Settings are the names that its provider blocks set.
	Settings []string
}

// Inspect reads the workspace that a program is about to be run in. Its errors name no variable's value.
func Inspect(started *caller.Caller, path string, args []string, trustWrapper bool) (*Prospect, error) {
	p, err := inspect(started, cli.Identify(path), cli.ParseCommand(args, started.Env))
	if err != nil {
		return nil, errors.New(started.Env.Conceal(err.Error()))
	}
	p.Wrapper = p.Wrapper && !trustWrapper
	p.NamesDescriptor = p.NamesDescriptor || key.MentionsDescriptor(started.Env, args)
	return p, nil
}

func inspect(started *caller.Caller, program cli.Program, cmd cli.Command) (_ *Prospect, err error) {
	from := started
	if cmd.Chdir != "" {
		if from, err = started.In(cmd.Chdir); err != nil {
			return nil, fmt.Errorf("-chdir: %w", err)
		}
	}
	flavours := []cli.Flavour{program.Flavour}
	if program.Wraps { // it may start either CLI, whatever it is called
		flavours = append(flavours, cli.Terraform, cli.OpenTofu)
	}
	var selections []*Selection
	for _, flavour := range flavours {
		selection, err := Select(started, from, flavour, cmd)
		if err != nil {
			return nil, err
		}
		selections = append(selections, selection)
	}

	p := &Prospect{
		Command: cmd.Name, MayWrite: !cmd.OnlyReads(), Dir: from.Dir, Location: LocationOf(from, program.Flavour),
		Wrapper: program.Wraps && !program.OnlyPassesOn,
	}
	dir := Dir{Caller: from}
	recorded, err := dir.StateRecord()
	p.StateNeedsProviders = err != nil || recorded.StateStore != nil || recorded.Backend != nil && slices.Contains([]string{"cloud", "remote"}, recorded.Backend.Type)
	p.PredatesLockFiles = len(selections[0].Providers) == 0 && (exists(dir.DataPath("plugins/selections.json")) || exists(dir.DataPath("plugins/"+Platform+"/lock.json")))
	required := selections[0].requirements
	if required == nil {
		required = &Requirements{}
	}
	p.RunsCommands, p.NamesDescriptor = required.RunsCommands, required.NamesDescriptor
	p.RunsInitByPath, p.UnderWrite = required.RunsInitByPath && p.MayWrite, underWrite(started.Ancestors)
	for _, chosen := range selections[0].Providers {
		candidate := Candidate{
			Provider: chosen, Configurations: selections[0].Configurations(chosen.Address), Settings: slices.Concat(required.blocks[chosen.Address]...),
			StoresState: recorded.StateStore != nil && recorded.StateStore.Provider.Source == chosen.Address,
		}
		if err := acceptedByAll(selections, chosen); err != nil {
			candidate.SkipReason = started.Env.Conceal(err.Error())
		}
		p.Providers = append(p.Providers, candidate)
	}
	p.LacksDescriptors = descriptorsFor(p.Providers, selections[0].tests.runs) > process.MaxDescriptors()
	return p, nil
}

func acceptedByAll(selections []*Selection, chosen Provider) error {
	for _, s := range selections {
		theirs := s.Find(chosen.Address)
		if len(theirs) != 1 || theirs[0].Dir != chosen.Dir {
			return errors.New("the two CLIs would use different programs for it here, and a wrapper may start either")
		}
		if err := s.checkSurelyAccepted(theirs[0]); err != nil {
			return err
		}
	}
	return nil
}

func underWrite(ancestors []int) bool {
	return slices.ContainsFunc(ancestors, func(pid int) bool {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		args := strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
		if cli.FlavourOfName(args[0]) == cli.Other {
			return false
		}
		cmd := cli.ParseCommand(args[1:], nil)
		return cmd.UsesProviders() && !cmd.OnlyReads()
	})
}
