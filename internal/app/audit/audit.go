// Package audit runs a plan with each provider watched, and says whether that provider may be shared.
package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/app/shim"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/server"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/watch"
	"github.com/tfpool/tfpool/internal/workspace"
)

// Plan runs the CLI's plan command, shows nothing of the plan, and returns a Finding for each provider.
// It passes signals on to the CLI.
func Plan(signals <-chan os.Signal, config *settings.Settings, name string, args []string) ([]Finding, error) {
	command := cli.ParseCommand(args, environ.New(os.Environ()))
	switch {
	case command.Name != "plan" || !command.UsesProviders():
		return nil, errors.New("audit changes nothing, so it runs only a plan: write tfpool audit -- terraform plan")
	case command.Flag("out") != "" || command.Flag("generate-config-out") != "":
		return nil, errors.New("-out and -generate-config-out write a file: leave them out")
	}
	cliPath, err := cli.Find(name, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", shim.ErrNoCLI, err)
	}
	if err := watch.Check(); err != nil {
		return nil, err
	}
	cmd := exec.Command(cliPath, append(args, "-input=false")...)
	// A shim behind a wrapper must leave the entries alone, and the user's own would hide a provider.
	cmd.Env = append(environ.New(os.Environ()).Without([]string{reattach.Variable, "TF_LOG*"}), settings.Variable("disable")+"=1")
	prospect, here, err := inspect(cmd, config.TrustWrapper)
	if err != nil {
		return nil, err
	}

	seen := &recorder{dir: here.Dir, providers: map[reattach.Source]*record{}}
	decisions, err := runWatched(signals, config, cmd, prospect, seen)
	seen.close()
	if err != nil {
		return nil, err
	}
	var findings []Finding
	for _, source := range slices.Sorted(maps.Keys(seen.providers)) {
		finding := judge(source, config.Profile(source), seen.providers[source], here, decisions)
		finding.SettingsFile = config.File()
		findings = append(findings, finding)
	}
	if len(findings) == 0 {
		return nil, errors.New("the plan started no provider: audit a configuration that has a resource or a data source")
	}
	return findings, nil
}

// inspect also returns the CLI's context as it will be after -chdir.
func inspect(cmd *exec.Cmd, trustWrapper bool) (*workspace.Prospect, *caller.Caller, error) {
	started, err := caller.OfCommand(cmd)
	if err != nil {
		return nil, nil, err
	}
	prospect, err := workspace.Inspect(started, cmd.Path, cmd.Args[1:], trustWrapper)
	switch {
	case err != nil:
		return nil, nil, err
	case prospect.Wrapper:
		return nil, nil, fmt.Errorf("%q is a wrapper, which may run init: name the real CLI, or add --trust-wrapper", cmd.Path)
	case len(prospect.Providers) == 0:
		return nil, nil, errors.New("this directory has no providers: run init, or go to the workspace")
	}
	here, err := started.In(prospect.Dir)
	return prospect, here, err
}

// runWatched returns when no process of the plan is left. A program that outlived the audit
// would find all its watched calls failing.
func runWatched(signals <-chan os.Signal, config *settings.Settings, cmd *exec.Cmd, prospect *workspace.Prospect, seen *recorder) ([]ledger.Decision, error) {
	reaping, stopReaping := context.WithCancel(context.Background())
	var reaper sync.WaitGroup
	defer process.KillDescendants()
	defer reaper.Wait()
	defer stopReaping()
	reaper.Go(func() { process.ReapOrphans(reaping) })

	options := config.Proxy
	if options.Share == sharing.AmongNone { // that would hide every other reason for a private backend
		options.Share = sharing.AmongReads
	}
	options.Profiles = func(source string) profile.Profile {
		p := config.Proxy.Profiles(source)
		p.Unpooled = false // so that it is watched too
		return p
	}
	p, err := server.NewOwn(options, server.Own{Auditor: seen})
	if err != nil {
		return nil, err
	}
	defer p.Close()
	var referrals []sharing.Referral
	for _, candidate := range prospect.Providers {
		referrals = append(referrals, sharing.Referral{Candidate: candidate})
	}
	admission, err := p.AdmitReferred(context.Background(), os.Getpid(), prospect, referrals)
	if err != nil {
		return nil, err
	}
	if len(admission.Fallbacks) > 0 {
		return nil, fmt.Errorf("tfpool cannot serve %q: run init, and see that the plan works without tfpool", admission.Fallbacks[0])
	}
	cmd.Env = append(cmd.Env, reattach.Variable+"="+admission.Reattach)
	err = runCLI(signals, cmd)
	return p.Status().Sessions.Decisions, err
}

func runCLI(signals <-chan os.Signal, cmd *exec.Cmd) error {
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = os.Stdin, &stderr, time.Second
	if err := process.StartCommand(cmd); err != nil {
		return err
	}
	exited := make(chan struct{})
	defer close(exited)
	go func() {
		for {
			select {
			case <-exited:
				return
			case sig := <-signals:
				// Ctrl-C has reached the CLI already, and a second interrupt would make it exit with the state locked.
				if sig != os.Interrupt || !caller.HasTerminal(os.Getpid()) {
					_ = cmd.Process.Signal(sig)
				}
			}
		}
	}()
	const changesPresent = 2
	err := process.WaitCommand(cmd)
	if code := cmd.ProcessState.ExitCode(); code != 0 && code != changesPresent {
		return fmt.Errorf("the plan failed (%w), so it may not have shown all that a provider uses:\n%s", err, &stderr)
	}
	return nil
}
