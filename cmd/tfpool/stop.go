package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/describe"
	"github.com/tfpool/tfpool/internal/app/settings"
)

func stopCommand(config *settings.Settings) *cobra.Command {
	var force bool
	command := &cobra.Command{
		Use:     "stop",
		Short:   "Let runs under way finish, then end the daemon and its backends",
		Example: "  tfpool stop",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			client := control.Client{Dir: config.Proxy.Dir}
			defer time.AfterFunc(time.Second, func() {
				if status, err := client.Status(); err == nil && !force {
					fmt.Fprint(os.Stderr, describe.Draining(status))
				}
			}).Stop()
			report, err := client.Stop(force)
			if err != nil || len(report.Interrupted) == 0 {
				return err
			}
			var text strings.Builder
			for _, r := range report.Interrupted {
				fmt.Fprintf(&text, "\n  pid %d: %s in %s", r.Pid, cmp.Or(r.Command, "a command"), describe.Printable(r.Dir))
			}
			return fmt.Errorf("the daemon has stopped, but had to interrupt runs that may write. Each saves its state and fails: run them again.%s", &text)
		},
	}
	command.Flags().BoolVar(&force, "force", false, "interrupt the runs that depend on the daemon, instead of waiting for them")
	return command
}

func recycleCommand(config *settings.Settings) *cobra.Command {
	return &cobra.Command{
		Use:     "recycle",
		Short:   "Replace every backend and empty the cache, without failing a run",
		Example: "  tfpool recycle",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			// The daemon may have another cache, or not be running. It comes second, since it may leave a mark in dir.
			config.Cache().Clear()
			err := control.Client{Dir: config.Proxy.Dir}.Recycle()
			if errors.Is(err, control.ErrNotRunning) {
				return nil
			}
			return err
		},
	}
}
