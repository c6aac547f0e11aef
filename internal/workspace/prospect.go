package workspace

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/key"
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
	// NamesDescriptor is set if a provider might be told to read one of the caller's open files.
	NamesDescriptor bool
	// StateNeedsProviders is set if the state is in a place for which any command may start providers.
	StateNeedsProviders bool
	// PredatesLockFiles is set if Terraform 0.13 or older has initialised the workspace.
	PredatesLockFiles bool
	Providers         []Candidate
}

// Candidate is a provider of a Prospect.
type Candidate struct {
	Provider
	// Doubt, if set, says why the CLI might not launch this program. It is then left to the CLI.
	Doubt string
	// Processes is how many the plain CLI would run at once.
	Processes int
	// Settings are the names that its provider blocks set.
	Settings []string
}

// Foresee reads the workspace that a program is about to be run in. Its errors name no variable's value.
func Foresee(started *caller.Caller, path string, args []string, trustWrapper bool) (*Prospect, error) {
	p, err := foresee(started, cli.Identify(path), cli.ParseCommand(args, started.Env))
	if err != nil {
		return nil, errors.New(started.Env.Conceal(err.Error()))
	}
	p.Wrapper = p.Wrapper && !trustWrapper
	p.NamesDescriptor = p.NamesDescriptor || key.MentionsDescriptor(started.Env, args)
	return p, nil
}

func foresee(started *caller.Caller, program cli.Program, cmd cli.Command) (_ *Prospect, err error) {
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
	p.PredatesLockFiles = len(selections[0].Providers) == 0 && (exists(dir.DataPath("plugins/selections.json")) || exists(dir.DataPath("plugins/"+platform+"/lock.json")))
	required := selections[0].requirements
	if required == nil {
		required = &Requirements{}
	}
	p.RunsCommands, p.NamesDescriptor = required.RunsCommands, required.NamesDescriptor
	for _, chosen := range selections[0].Providers {
		candidate := Candidate{Provider: chosen, Processes: required.processesOf(chosen.Address, cmd), Settings: slices.Concat(required.blocks[chosen.Address]...)}
		if err := acceptedByAll(selections, chosen); err != nil {
			candidate.Doubt = started.Env.Conceal(err.Error())
		}
		p.Providers = append(p.Providers, candidate)
	}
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

// processesOf estimates. Too few costs time, since sessions then take turns.
func (r *Requirements) processesOf(address string, cmd cli.Command) (count int) {
	const perForEach, forTests = 8, 2
	hasDefault := false
	for _, names := range r.blocks[address] {
		hasDefault = hasDefault || !slices.Contains(names, "alias")
		if count++; slices.Contains(names, "for_each") {
			count += perForEach - 1
		}
	}
	if !hasDefault {
		count++
	}
	if r.CallsFunctions {
		count++
	}
	if cmd.Name == "test" { // test files have provider blocks of their own
		count += forTests
	}
	return count
}
