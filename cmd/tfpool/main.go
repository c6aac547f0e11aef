// Command tfpool keeps Terraform providers warm behind one reattach address.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tfpool/tfpool/internal/cliprogram"
	"github.com/tfpool/tfpool/internal/settings"
	"github.com/tfpool/tfpool/internal/shim"
)

const (
	exitFailed    = 1
	exitUsage     = 2
	exitDifferent = 3
	exitNoCLI     = 127
)

func main() {
	config := settings.New()
	if cliprogram.FlavourOfName(os.Args[0]) != cliprogram.Other {
		exit(shim.Run(config, config.Load(), os.Args[0], os.Args[1:]), exitFailed)
	}

	code := exitUsage
	root := &cobra.Command{
		Use:           "tfpool",
		Short:         "Keep Terraform providers warm, and never mix up their configurations",
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			err := config.Load()
			if err == nil {
				code = exitFailed
			}
			return err
		},
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return errors.Join(err, fmt.Errorf("see \"%s --help\"", command.CommandPath()))
	})
	root.PersistentFlags().AddFlagSet(config.Common)
	root.AddCommand(runCommand(config), verifyCommand(config), serveCommand(config), envCommand(config), statusCommand(config),
		recycleCommand(config), stopCommand(config), launchCommand())
	if err := root.Execute(); err != nil {
		exit(err, code)
	}
}

func exit(err error, code int) {
	fmt.Fprintln(os.Stderr, "tfpool:", err)
	switch {
	case errors.Is(err, shim.ErrNoCLI):
		code = exitNoCLI
	case errors.Is(err, errPlansDiffer):
		code = exitDifferent
	}
	os.Exit(code)
}
