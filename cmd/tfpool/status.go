package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/describe"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/store"
)

const (
	watchInterval = time.Second
	clearScreen   = "\x1b[H\x1b[2J"
)

func statusCommand(config *settings.Settings) *cobra.Command {
	var asJSON, watch bool
	show := func(out io.Writer, status control.Status) error {
		if asJSON {
			encoder := json.NewEncoder(out)
			if !watch {
				encoder.SetIndent("", "  ")
			}
			return encoder.Encode(status)
		}
		text := describe.Status(status)
		if watch && isatty.IsTerminal(os.Stdout.Fd()) {
			text = clearScreen + text
		} else if watch {
			text += "\n"
		}
		_, err := io.WriteString(out, text)
		return err
	}
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show what tfpool has saved, the avoidable costs, and the daemon's backends",
		Example: "  tfpool status --watch\n  tfpool status --json | jq '.backends[].pid'",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			for ; ; time.Sleep(watchInterval) {
				status, err := statusOf(config)
				if err == nil || errors.Is(err, control.ErrNotRunning) {
					err = cmp.Or(show(command.OutOrStdout(), status), err)
				}
				if err != nil || !watch {
					return err
				}
			}
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	command.Flags().BoolVar(&watch, "watch", false, "print it again each second; as JSON, one line each time")
	return command
}

// statusOf adds what is on disk to the daemon's status. If no daemon is running, there is only that.
func statusOf(config *settings.Settings) (control.Status, error) {
	status, err := control.Client{Dir: config.Proxy.Dir}.Status()
	ledger.Add(&status.Account, config.Book().Read(err == nil))
	status.Store = store.Own(config.Proxy.CacheDir, config.MaxStore, nil).Usage()
	return status, err
}
