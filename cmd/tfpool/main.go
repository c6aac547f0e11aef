// Command tfpool keeps Terraform providers warm behind one reattach address.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tfpool/tfpool/internal/settings"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

func main() {
	config := settings.New()
	started := false
	root := &cobra.Command{
		Use:           "tfpool",
		Short:         "Keep Terraform providers warm, and never mix up their configurations",
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			err := config.Load()
			started = err == nil
			return err
		},
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return errors.Join(err, fmt.Errorf("see \"%s --help\"", command.CommandPath()))
	})
	root.PersistentFlags().AddFlagSet(config.Common)
	root.AddCommand(serveCommand(config), envCommand(config), statusCommand(config), stopCommand(config))
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "tfpool:", err)
		if started {
			os.Exit(exitFailed)
		}
		os.Exit(exitUsage)
	}
}
