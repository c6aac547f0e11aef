package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/reattach"
)

// dialTimeout lets "tfpool env" directly follow "tfpool serve &".
const dialTimeout = 2 * time.Second

func envCommand(config *settings.Settings) *cobra.Command {
	return &cobra.Command{
		Use:   "env",
		Short: "Print the shell command that sends the CLI to the daemon",
		Long: "Print the shell command that sends the CLI to the daemon. Prefer the shim (see \"tfpool install\"): with this\n" +
			"variable set, init installs and locks none of these providers, and it must be unset when the daemon stops.",
		Example: `  eval "$(tfpool env)"`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			value, err := control.Client{Dir: config.Proxy.Dir, DialTimeout: dialTimeout}.Reattach()
			if err != nil {
				return err
			}
			// The user's own entries stay, even for a provider that the daemon serves.
			inherited, served := reattach.Rewrite(os.Getenv(reattach.Variable), config.Serves, ""), reattach.Parse(value)
			maps.DeleteFunc(served, func(address string, _ reattach.Entry) bool { return reattach.Parse(inherited).Cover(address) })
			value = cmp.Or(reattach.Rewrite(inherited, config.Serves, served.String()), value)
			_, err = fmt.Fprintf(command.OutOrStdout(), "export %s='%s'\n", reattach.Variable, strings.ReplaceAll(value, `'`, `'\''`))
			return err
		},
	}
}
