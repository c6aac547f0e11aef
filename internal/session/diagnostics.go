package session

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/pool"
)

// What tfpool says to the CLI's user about a call. Each gives the cause, then the cure.

var (
	// ErrStopping refuses a run that is new.
	ErrStopping = &protocol.Diagnostic{
		Summary: "tfpool is stopping",
		Detail:  `It takes no new runs. Start it again and run eval "$(tfpool env)", or ` + backend.RunPlain + ".",
	}
	errInternal = &protocol.Diagnostic{
		Summary: "tfpool failed in a call",
		Detail:  "This is a bug in tfpool. Report it with the daemon's log, and " + backend.RunPlain + ".",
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

// RefusalOf puts an error of package caller, which may be nil, into words for the CLI's user.
func RefusalOf(err error) error {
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
		Detail:  fmt.Sprintf("Refused because %v. %s, or %s.", err, cure, backend.RunPlain),
	}
}

func wrongProtocol(pr *backend.Provider) error {
	return &protocol.Diagnostic{
		Summary: "TF_REATTACH_PROVIDERS names the wrong protocol",
		Detail:  fmt.Sprintf(`tfpool serves %s on protocol %d. Run eval "$(tfpool env)" again.`, pr.Source, pr.Protocol.Version),
	}
}

func notConfigured(method *protocol.Method) error {
	return &protocol.Diagnostic{
		Summary: "tfpool has no provider configuration for this call",
		Detail: method.Name + " arrived on a connection that has not been configured, as happens when tfpool is restarted " +
			"during a run. The call was not sent to any provider. Run the command again.",
	}
}

func stateLost(pr *backend.Provider) error {
	return &protocol.Diagnostic{
		Summary: fmt.Sprintf("Provider %s exited while it held state for this run", pr.Source),
		Detail:  "An ephemeral resource or a state store was open, which a new process cannot take over. Run the command again.",
	}
}

func endedEarly(pr *backend.Provider) error {
	return &protocol.Diagnostic{
		Summary: fmt.Sprintf("Provider %s was ended while the run still needed it", pr.Source),
		Detail: fmt.Sprintf("It held a port or a lock that another of the run's providers asked for. The call was not sent. "+
			"Give each its own port or lock, or set unpooled = true in the settings of provider %q.", pr.Source),
	}
}

func identityChanged(name string) error {
	return &protocol.Diagnostic{
		Summary: "The provider's credentials changed during the run",
		Detail: fmt.Sprintf("This call needs a new provider process, but %q has changed since the provider was configured, "+
			"and tfpool will not go on as someone else. The call was not sent. Run the command again.", name),
	}
}

func fileMisplaced(pr *backend.Provider, typeName string) *protocol.Diagnostic {
	return &protocol.Diagnostic{
		Summary: "The provider wrote a file in tfpool's directory, and not in yours",
		Detail: fmt.Sprintf("The change itself was made, and is in the state. Add %q to directory-types in the settings of provider %q, "+
			"and have the file written again.", typeName, pr.Source),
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

func startTimedOut(pr *backend.Provider, limits pool.Options) error {
	return &protocol.Diagnostic{
		Summary: fmt.Sprintf("Provider %s was not ready in time", pr.Source),
		Detail: fmt.Sprintf("The call waited %s for a process that another run was still starting or configuring, and was not sent. "+
			"Check that the provider can reach its API, or raise queue-timeout.", limits.QueueTimeout),
	}
}

func namesDescriptor(name string) error {
	return &protocol.Diagnostic{
		Summary: "The provider's settings name an open file of the CLI",
		Detail:  fmt.Sprintf("No process of the daemon's has %s. Name a real file, or give the name in a variable or an argument of a run through the shim, or %s.", name, backend.RunPlain),
	}
}
