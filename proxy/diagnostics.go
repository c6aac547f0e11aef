package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/pool"
)

// Everything that tfpool says to the CLI's user. Each gives the cause, then the cure.

const runPlain = "run without tfpool (set TFPOOL_DISABLE=1, and unset TF_REATTACH_PROVIDERS)"

var (
	errStopping = &protocol.Diagnostic{
		Summary: "tfpool is stopping",
		Detail:  `It takes no new runs. Start it again and run eval "$(tfpool env)", or ` + runPlain + ".",
	}
	errDeadPid = &protocol.Diagnostic{
		Summary: "TF_REATTACH_PROVIDERS is from an earlier tfpool",
		Detail:  `Its Pid no longer exists, so the CLI would cancel its calls after a second. Run eval "$(tfpool env)" again.`,
	}
	errUnsignalablePid = &protocol.Diagnostic{
		Summary: "This caller cannot signal the Pid that tfpool advertises",
		Detail: `It would cancel its calls after a second. Set advertised-pid to "own" if the two share a pid namespace, ` +
			"and otherwise to a process that the caller may signal, such as 1.",
	}
	errInternal = &protocol.Diagnostic{
		Summary: "tfpool failed in a call",
		Detail:  "This is a bug in tfpool. Report it with the daemon's log, and " + runPlain + ".",
	}
	errStopped = &protocol.Diagnostic{
		Summary: "tfpool was stopped during this run",
		Detail:  "This call changed nothing, and the writes before it are in the state. Run the command again to finish.",
	}
	errInterrupted = &protocol.Diagnostic{
		Summary: "tfpool cancelled a call of an interrupted run",
		Detail:  "The call changed nothing. Run the command again to finish.",
	}
)

func refusalOf(err error) error {
	cure := "Run the CLI from a directory that exists, as the same user and group as tfpool and without setuid"
	switch {
	case err == nil:
		return nil
	case errors.Is(err, caller.ErrOtherUser):
		cure = "Run the CLI as tfpool's user, start a tfpool of your own"
	case errors.Is(err, caller.ErrOtherNamespace):
		cure = "A sidecar cannot see its callers' variables and files. Run tfpool in the same container as the CLI, " +
			"set assume-own-context if every caller has tfpool's own"
	}
	return &protocol.Diagnostic{
		Summary: "tfpool cannot serve this caller",
		Detail:  fmt.Sprintf("Refused because %v. %s, or %s.", err, cure, runPlain),
	}
}

func wrongProtocol(pr *provider) error {
	return &protocol.Diagnostic{
		Summary: "TF_REATTACH_PROVIDERS names the wrong protocol",
		Detail:  fmt.Sprintf(`tfpool serves %s on protocol %d. Run eval "$(tfpool env)" again.`, pr.source, pr.protocol.Version),
	}
}

func notConfigured(method *protocol.Method) error {
	return &protocol.Diagnostic{
		Summary: "tfpool has no provider configuration for this call",
		Detail: method.Name + " arrived on a connection that has not been configured, as happens when tfpool is restarted " +
			"during a run. The call was not sent to any provider. Run the command again.",
	}
}

func startFailed(pr *provider, err error) error {
	panicText := ""
	if launch, ok := errors.AsType[*process.LaunchError](err); ok {
		panicText = launch.Panic
	}
	return &protocol.Diagnostic{
		Summary: fmt.Sprintf("tfpool cannot start provider %s", pr.source),
		Detail:  strings.TrimSpace(fmt.Sprintf("%q: %v. Check that the program runs in this environment, or %s.\n\n%s", pr.program.Where(), err, runPlain, panicText)),
	}
}

func replaced(pr *provider) error {
	return &protocol.Diagnostic{
		Summary: fmt.Sprintf("Provider %s was replaced", pr.source),
		Detail: fmt.Sprintf("%q changed during this run, or now speaks another protocol. Run the command again, "+
			"and restart tfpool if this comes back.", pr.program.Where()),
	}
}

func crashed(b *backend) error {
	end := "The process ended with " + b.ExitStatus()
	if b.Frozen() {
		end = fmt.Sprintf("The process was frozen for %s, so tfpool ended it (%s)", b.provider.proxy.config.freezeTimeout(*b.mode.Load()), b.ExitStatus())
	}
	return &protocol.Diagnostic{
		Summary: fmt.Sprintf("Provider %s exited during a call", b.provider.source),
		Detail: strings.TrimSpace(fmt.Sprintf("%s. tfpool never repeats a write. If the call was one, "+
			"check the real object before you run the command again.\n\n%s", end, b.Panic())),
	}
}

func stateLost(pr *provider) error {
	return &protocol.Diagnostic{
		Summary: fmt.Sprintf("Provider %s exited while it held state for this run", pr.source),
		Detail:  "An ephemeral resource or a state store was open, which a new process cannot take over. Run the command again.",
	}
}

func exitedEarlier(b *backend) error {
	return &protocol.Diagnostic{
		Summary: fmt.Sprintf("Provider %s has exited", b.provider.source),
		Detail: strings.TrimSpace(fmt.Sprintf("The process ended with %s between two calls, and this one was not sent. "+
			"Run the command again.\n\n%s", b.ExitStatus(), b.Panic())),
	}
}

func endedEarly(pr *provider) error {
	return &protocol.Diagnostic{
		Summary: fmt.Sprintf("Provider %s was ended while the run still needed it", pr.source),
		Detail: fmt.Sprintf("It held a port or a lock that another of the run's providers asked for. The call was not sent. "+
			"Give each its own port or lock, or set unpooled = true in the settings of provider %q.", pr.source),
	}
}

func identityChanged(name string) error {
	return &protocol.Diagnostic{
		Summary: "The provider's credentials changed during the run",
		Detail: fmt.Sprintf("This call needs a new provider process, but %q has changed since the provider was configured, "+
			"and tfpool will not go on as someone else. The call was not sent. Run the command again.", name),
	}
}

func fileMisplaced(pr *provider, typeName string) *protocol.Diagnostic {
	return &protocol.Diagnostic{
		Summary: "The provider wrote a file in tfpool's directory, and not in yours",
		Detail: fmt.Sprintf("The change itself was made, and is in the state. Add %q to directory-types in the settings of provider %q, "+
			"and have the file written again.", typeName, pr.source),
	}
}

func replayFailed(first *protocol.Diagnostic) error {
	return &protocol.Diagnostic{
		Summary: first.Summary,
		Detail: strings.TrimSpace(first.Detail + "\n\nThis call needed a new provider process, which refused the configuration that " +
			"an earlier one had accepted. The call was not sent. Run the command again."),
	}
}

func queueTimedOut(config pool.Options) error {
	return &protocol.Diagnostic{
		Summary: "tfpool had no backend free in time",
		Detail: fmt.Sprintf("The call waited %s for room among %d backends in %s, and was not sent. Raise max-backends, max-memory or "+
			"queue-timeout, or start fewer runs at once.", config.QueueTimeout, config.MaxBackends, humanize.IBytes(uint64(config.MaxMemory))),
	}
}

func startTimedOut(pr *provider) error {
	return &protocol.Diagnostic{
		Summary: fmt.Sprintf("Provider %s was not ready in time", pr.source),
		Detail: fmt.Sprintf("The call waited %s for a process that another run was still starting or configuring, and was not sent. "+
			"Check that the provider can reach its API, or raise queue-timeout.", pr.proxy.config.QueueTimeout),
	}
}

func wrongVersion(pr *provider, cause error) error {
	return &protocol.Diagnostic{
		Summary: fmt.Sprintf("tfpool's %s does not suit this workspace", pr.source),
		Detail: fmt.Sprintf(`tfpool serves version %s, but %v. Use "tfpool run --", which serves each workspace its own version, or %s.`,
			cmp.Or(pr.version, "(unknown)"), cause, runPlain),
	}
}

func namesDescriptor(name string) error {
	return &protocol.Diagnostic{
		Summary: "The provider's settings name an open file of the CLI",
		Detail:  fmt.Sprintf("No process of the daemon's has %s. Name a real file, or give the name in a variable or an argument of a run through the shim, or %s.", name, runPlain),
	}
}

func roomTimedOut(config pool.Options) error {
	return fmt.Errorf("%w: tfpool had no backend free in time, and the CLI was not started. It waited %s for room among %d backends in %s. "+
		"Raise max-backends, max-memory or queue-timeout, or start fewer runs at once",
		pool.ErrQueueTimeout, config.QueueTimeout, config.MaxBackends, humanize.IBytes(uint64(config.MaxMemory)))
}
