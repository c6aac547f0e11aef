package shim

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/tfpool/tfpool/internal/app/install"
	"github.com/tfpool/tfpool/internal/app/own"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/ledger"
)

const plainInitMessage = "init runs plain"

var errInterrupted = errors.New("init was interrupted")

// runInit runs the user's init once, with the providers that package install supplies. It returns only with an error.
func runInit(config *settings.Settings, badSettings error, cliPath, trail string, args []string, cmd cli.Command) error {
	began := time.Now()
	in, reason := prepareInit(config, badSettings, cliPath, trail, cmd)
	if errors.Is(reason, errInterrupted) {
		return reason
	}
	args, env := slices.Concat(args, in.ExtraArgs), with(Environment(config, in.Entries.String(), true), trailVariable, trail)
	dir, _ := os.Getwd()
	var lines []string
	if reason != nil {
		reason = install.Curable{Reason: environ.New(env).Conceal(reason.Error()), Cure: install.CureOf(reason)}
		logWarning(config, plainInitMessage, reason)
		lines = []string{own.LeftToCLIMessage + reason.Error()}
	}
	entry := openAccount(config, cmd.Name, dir, lines)
	if reason == nil && !in.Pending() {
		ledger.SetRunSeconds(&in.Account, time.Since(began).Seconds())
		record(config, entry, in.Account)
		return fmt.Errorf("%w: %q: %w", ErrNoCLI, cliPath, become(cliPath, args, env))
	}

	prepared := time.Now()
	ended, err := Supervise(exec.Command(cliPath, args...), env, false)
	if err != nil {
		return fmt.Errorf("%w: %q: %w", ErrNoCLI, cliPath, err)
	}
	if reason != nil {
		cost := ledger.Cost{Provider: allProviders, Work: "plain init", Reason: "plain init", Cause: reason.Error(), Seconds: time.Since(prepared).Seconds()}
		if ended.Success() { // otherwise there was nothing to supply
			cost.Cure = install.CureOf(reason)
		}
		ledger.Add(&in.Account, ledger.AccountOf(cost))
	} else if ended.Success() {
		err = in.Finish()
	}
	ledger.SetRunSeconds(&in.Account, time.Since(began).Seconds())
	if record(config, entry, in.Account); err == nil {
		ExitAs(ended)
	}
	return err
}

// prepareInit returns an error that says why init must run plain, or errInterrupted.
func prepareInit(config *settings.Settings, badSettings error, cliPath, trail string, cmd cli.Command) (*install.Init, error) {
	var forbidden error
	switch program := cli.Identify(cliPath); {
	case badSettings != nil:
		forbidden = install.Curable{Reason: badSettings.Error(), Cure: "correct the settings"}
	case config.PlainInit:
		forbidden = install.Curable{Reason: "plain-init is set", Cure: "run: export " + settings.Variable("plain-init") + "=0"}
	case program.Wraps && !program.OnlyPassesOn && !config.TrustWrapper:
		forbidden = install.Curable{
			Reason: "the program behind the shim is a wrapper that tfpool does not know",
			Cure:   ledger.CureOfWrapper,
		}
	}
	_, self, err := caller.OfPid(os.Getpid())
	if err != nil {
		return &install.Init{}, err
	}
	// A wrapper may find the shim again on PATH, which must then leave the helper runs alone.
	self.Env = environ.New(with(with(Environment(config, "", true), trailVariable, trail), settings.Variable("disable"), "1"))

	// The CLI heeds SIGINT even if the caller has switched it off.
	ctx, stop := signal.NotifyContext(context.Background(), append(notIgnored(syscall.SIGTERM), syscall.SIGINT)...)
	defer stop()
	if len(notIgnored(syscall.SIGHUP)) > 0 {
		var stopHangUps context.CancelFunc
		interrupted := ctx
		ctx, stopHangUps = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer func() { // the CLI dies of this one, and so does the shim once its scratch directory is gone
			hungUp := ctx.Err() != nil && interrupted.Err() == nil
			if stopHangUps(); hungUp {
				dieOf(syscall.SIGHUP)
			}
		}()
	}
	in, err := install.Prepare(ctx, install.Request{
		CLI: cliPath, Command: cmd, Caller: self, Forbidden: forbidden,
		Cache: config.Cache(), CacheDir: config.Proxy.CacheDir, MaxStore: config.MaxStore, Advice: ledger.Settings{File: config.File()},
		Stdout: os.Stdout, Stderr: os.Stderr,
	})
	if ctx.Err() != nil {
		return in, errInterrupted
	}
	return in, err
}
