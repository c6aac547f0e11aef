// Package verify runs a plan plain and pooled, and compares the two.
package verify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/app/shim"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/reattach"
)

// Result compares one plain plan with two pooled ones. The second pooled plan reuses the
// backends of the first.
type Result struct {
	Plain, First, Warm time.Duration
	// Pooled lists the providers that went through tfpool.
	Pooled []string
	// Different lists the paths at which a pooled plan differs from the plain one. Unsteady
	// lists those that differ even between two plain plans, and they are left out of
	// Different.
	Different, Unsteady []string
}

type verifier struct {
	config        *settings.Settings
	cliPath, self string
	args          []string
	planFile      string
}

// Plan runs the CLI's plan command. It saves the plans in a private directory, and removes that.
func Plan(ctx context.Context, config *settings.Settings, name string, args []string) (result Result, err error) {
	switch cmd := cli.ParseCommand(args, environ.New(os.Environ())); {
	case cmd.Name != "plan" || !cmd.UsesProviders():
		return result, errors.New("verify changes nothing, so it runs only a plan: write tfpool verify -- terraform plan")
	case cmd.Flag("generate-config-out") != "":
		return result, errors.New("-generate-config-out writes a file: leave it out")
	}
	v := verifier{config: config, args: args}
	if v.cliPath, err = cli.Find(name, nil); err != nil {
		return result, err
	}
	if v.self, err = os.Executable(); err != nil {
		return result, err
	}
	dir, err := os.MkdirTemp("", "tfpool-verify")
	if err != nil {
		return result, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	v.planFile = filepath.Join(dir, "plan")
	return v.compare(ctx)
}

func (v verifier) compare(ctx context.Context) (result Result, err error) {
	var plain, pooled []byte
	if plain, result.Plain, err = v.plan(ctx, false); err != nil {
		return result, err
	}
	for _, took := range []*time.Duration{&result.First, &result.Warm} {
		if pooled, *took, err = v.plan(ctx, true); err != nil {
			return result, err
		}
		result.Different = append(result.Different, differences(plain, pooled)...)
	}
	if result.Pooled, err = v.pooledProviders(); err != nil || len(result.Different) == 0 {
		return result, err
	}
	again, _, err := v.plan(ctx, false)
	if err != nil {
		return result, err
	}
	result.Unsteady = differences(plain, again)
	slices.Sort(result.Different)
	result.Different = slices.DeleteFunc(slices.Compact(result.Different), func(path string) bool { return slices.Contains(result.Unsteady, path) })
	return result, nil
}

// plan makes a plan, and returns its "show -json" output and how long planning took.
func (v verifier) plan(ctx context.Context, pooled bool) ([]byte, time.Duration, error) {
	started := time.Now()
	if _, err := v.run(ctx, pooled, slices.Concat(v.args, []string{"-input=false", "-out=" + v.planFile})); err != nil {
		return nil, 0, err
	}
	took := time.Since(started)
	global := v.args[:slices.Index(v.args, "plan")]
	shown, err := v.run(ctx, false, slices.Concat(global, []string{"show", "-json", v.planFile}), "TF_CLI_ARGS=")
	return shown, took, err
}

func (v verifier) run(ctx context.Context, pooled bool, args []string, env ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, v.self, slices.Concat([]string{"run", "--", v.cliPath}, args)...)
	cmd.Args[0] = "tfpool"
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that it releases the state lock
	cmd.Env = slices.Concat(os.Environ(), v.config.ForDaemon(), env,
		[]string{settings.Variable("strict") + "=1", fmt.Sprintf("%s=%t", settings.Variable("disable"), !pooled)})
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	const changesPresent = 2
	if err := cmd.Run(); err != nil && cmd.ProcessState.ExitCode() != changesPresent {
		which := "plain"
		if pooled {
			which = "pooled"
		}
		return nil, fmt.Errorf("the %s run failed (%w):\n%s", which, err, &stderr)
	}
	return stdout.Bytes(), nil
}

// pooledProviders fails if there are none, since equal plans then prove nothing.
func (v verifier) pooledProviders() (sources []string, err error) {
	admission, err := shim.Admit(v.config, v.cliPath, v.args)
	if err != nil {
		return nil, err
	}
	for address, entry := range reattach.Parse(environ.New(shim.Environment(v.config, admission.Reattach, false)).Get(reattach.Variable)) {
		if source, err := reattach.ParseSource(address); err == nil && (entry.ForOneRun || v.config.Serves(entry)) {
			sources = append(sources, string(source))
		}
	}
	if len(sources) == 0 {
		return nil, errors.New("no provider of this workspace is pooled, so there is nothing to compare: run init, and check the unpooled settings")
	}
	slices.Sort(sources)
	return slices.Compact(sources), nil
}
