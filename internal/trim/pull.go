package trim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/process"
)

// PullTimeout is far above a pull's usual tenth of a second.
const PullTimeout = 15 * time.Second

// ErrPullFailed reports a pull that was tried.
var ErrPullFailed = errors.New(`"state pull" failed`)

// lockFree are the backends that read an existing state without its lock, which the run holds.
var lockFree = []string{"azurerm", "cloud", "cos", "gcs", "http", "kubernetes", "oci", "oss", "pg", "remote", "s3"}

// ofTheRunAlone would break the pull, or make it add to the run's log or trace.
// TF_REATTACH_PROVIDERS stays, or the CLI would hash the provider packages.
var ofTheRunAlone = []string{"TF_CLI_ARGS*", "TF_LOG*", "TF_TEMP_LOG_PATH", "TRACEPARENT", "TRACESTATE", "OTEL_*"}

// worthPulling guesses the state's size from the CLI, which has loaded it by the time that it asks
// for a schema. Either sign alone can have other causes. A wrong guess costs only time.
func worthPulling(c *caller.Caller, schemaSize int) bool {
	const (
		// The CLI reads a state twice, and then holds several forms of it.
		timesRead, timesHeld = 2, 8
		// Pulling this many bytes of a state costs about as much as decoding one of a schema.
		breakEven = 4
	)
	read, held := c.Intake()
	return min(read/timesRead, held/timesHeld) <= breakEven*uint64(schemaSize)
}

// pullState gives the output of "state pull" to read, without storing it.
func pullState(ctx context.Context, c *caller.Caller, cmd cli.Command, backend string, read func(io.Reader) error) error {
	if !slices.Contains(lockFree, backend) {
		return fmt.Errorf("the state is in the %q backend, which tfpool does not read", backend)
	}
	flavour := cli.FlavourOf(c.Program)
	if flavour != cli.Terraform && flavour != cli.OpenTofu {
		return errors.New("the state is remote, and the caller is not named like terraform or tofu")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, PullTimeout, fmt.Errorf("no answer in %s", PullTimeout))
	defer cancel()
	// A backend block or a module's source may need the run's variables, but older CLIs refuse them
	// here. Either way is safe to try: the CLI reads no backend other than the one that init recorded.
	attempts := slices.Compact([]string{"", variableFlags(c, cmd)})
	if flavour == cli.OpenTofu {
		slices.Reverse(attempts)
	}
	var err error
	for _, flags := range attempts {
		// The flags go in a variable, since they may have come from one, and arguments are visible to all users.
		env := environ.New(append([]string{"CHECKPOINT_DISABLE=1", "TF_INPUT=0", "TF_CLI_ARGS=" + flags}, c.Env.Without(ofTheRunAlone)...))
		if err = process.Output(ctx, process.Spec{Path: c.Program, Env: env, Dir: c.Dir, Umask: c.Umask}, []string{"state", "pull"}, read); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%w on the %q backend: %w", ErrPullFailed, backend, err)
}

// variableFlags returns the command's -var and -var-file flags, quoted for TF_CLI_ARGS.
// It leaves out a pipe, which the CLI has read to its end already.
func variableFlags(c *caller.Caller, cmd cli.Command) string {
	var words []string
	for _, flag := range cmd.Flags {
		if flag.Name == "var" || flag.Name == "var-file" && c.CanReadAgain(flag.Value) {
			words = append(words, "'-"+flag.Name+"="+strings.ReplaceAll(flag.Value, "'", `'\''`)+"'")
		}
	}
	return strings.Join(words, " ")
}
