package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfpool/tfpool/internal/daemon"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/settings"
)

// launchPatience lets "tfpool env" directly follow "tfpool serve &".
const launchPatience = 2 * time.Second

func envCommand(config *settings.Settings) *cobra.Command {
	return &cobra.Command{
		Use:     "env",
		Short:   "Print the shell command that sends the CLI to the daemon",
		Example: `  eval "$(tfpool env)"`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			value, err := daemon.Client{Dir: config.Proxy.Dir, Patience: launchPatience}.Reattach()
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "export %s='%s'\n", reattach.Variable, strings.ReplaceAll(value, `'`, `'\''`))
			return err
		},
	}
}
