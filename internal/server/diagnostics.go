package server

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/tfpool/tfpool/internal/backend"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/pool"
)

// What tfpool says when it cannot serve a run. Each gives the cause, then the cure.

var (
	errDeadPid = &protocol.Diagnostic{
		Summary: "TF_REATTACH_PROVIDERS is from an earlier tfpool",
		Detail:  `Its Pid no longer exists, so the CLI would cancel its calls after a second. Run eval "$(tfpool env)" again.`,
	}
	errUnsignalablePid = &protocol.Diagnostic{
		Summary: "This caller cannot signal the Pid that tfpool advertises",
		Detail: `It would cancel its calls after a second. Set advertised-pid to "own" if the two share a pid namespace, ` +
			"and otherwise to a process that the caller may signal, such as 1.",
	}
)

func wrongVersion(pr *provider, cause error) error {
	return &protocol.Diagnostic{
		Summary: fmt.Sprintf("tfpool's %s does not suit this workspace", pr.Source),
		Detail: fmt.Sprintf(`tfpool serves version %s, but %v. Use "tfpool run --", which serves each workspace its own version, or %s.`,
			cmp.Or(pr.Version, "(unknown)"), cause, backend.RunPlain),
	}
}

func roomTimedOut(config pool.Options) error {
	return fmt.Errorf("%w: tfpool had no backend free in time, and the CLI was not started. It waited %s for room among %d backends in %s. "+
		"Raise max-backends, max-memory or queue-timeout, or start fewer runs at once",
		pool.ErrQueueTimeout, config.QueueTimeout, config.MaxBackends, humanize.IBytes(uint64(config.MaxMemory)))
}
