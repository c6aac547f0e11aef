package backend

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tfpool/tfpool/internal/process"
	"github.com/tfpool/tfpool/internal/protocol"
)

// What tfpool says to the CLI's user about a process. Each gives the cause, then the cure.

// RunPlain is the last cure of many diagnostics.
const RunPlain = "run without tfpool (set TFPOOL_DISABLE=1, and unset TF_REATTACH_PROVIDERS)"

// StartFailed is the diagnostic for a program that cannot be run.
func StartFailed(pr *Provider, err error) error {
	panicText := ""
	if launch, ok := errors.AsType[*process.LaunchError](err); ok {
		panicText = launch.Panic
	}
	return &protocol.Diagnostic{
		Summary: fmt.Sprintf("tfpool cannot start provider %s", pr.Source),
		Detail:  strings.TrimSpace(fmt.Sprintf("%q: %v. Check that the program runs in this environment, or %s.\n\n%s", pr.Program.Where(), err, RunPlain, panicText)),
	}
}

func replaced(pr *Provider) error {
	return &protocol.Diagnostic{
		Summary: fmt.Sprintf("Provider %s was replaced", pr.Source),
		Detail: fmt.Sprintf("%q changed during this run, or now speaks another protocol. Run the command again, "+
			"and restart tfpool if this comes back.", pr.Program.Where()),
	}
}

func (b *Backend) crashed() error {
	end := "The process ended with " + b.Process.ExitStatus()
	if b.Process.Frozen() {
		end = fmt.Sprintf("The process was frozen for %s, so tfpool ended it (%s)", b.freezeTimeout, b.Process.ExitStatus())
	}
	return &protocol.Diagnostic{
		Summary: fmt.Sprintf("Provider %s exited during a call", b.provider.Source),
		Detail: strings.TrimSpace(fmt.Sprintf("%s. tfpool never repeats a write. If the call was one, "+
			"check the real object before you run the command again.\n\n%s", end, b.Process.Panic())),
	}
}

func (b *Backend) exitedEarlier() error {
	return &protocol.Diagnostic{
		Summary: fmt.Sprintf("Provider %s has exited", b.provider.Source),
		Detail: strings.TrimSpace(fmt.Sprintf("The process ended with %s between two calls, and this one was not sent. "+
			"Run the command again.\n\n%s", b.Process.ExitStatus(), b.Process.Panic())),
	}
}
