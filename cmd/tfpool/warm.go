package main

import (
	"github.com/spf13/cobra"

	"github.com/tfpool/tfpool/internal/app/own"
	"github.com/tfpool/tfpool/internal/app/settings"
)

func warmCommand(config *settings.Settings) *cobra.Command {
	var cliName string
	var ifPresent bool
	command := &cobra.Command{
		Use:   "warm [DIR...]",
		Short: "Fill the cache for workspaces or providers, with no credentials",
		Long: "Fill the cache, so that the first run is fast too. Each DIR is a workspace after init, a plugin cache or an\n" +
			"unpacked mirror. The providers that the settings name are warmed too, and so is an upjet image's own.",
		Example: "  tfpool warm .\n  tfpool warm --cache-dir /opt/tfpool/cache /terraform/provider-mirror",
		RunE: func(command *cobra.Command, dirs []string) error {
			if err := config.AddUpjetProvider(); err != nil {
				return err
			}
			if ifPresent && len(dirs) > 0 {
				dirs = own.Present(dirs, command.OutOrStdout())
				if len(dirs)+len(config.Providers()) == 0 {
					return nil
				}
			}
			return own.Warm(command.Context(), config, cliName, dirs, command.OutOrStdout())
		},
	}
	command.Flags().AddFlag(config.Serve.Lookup("provider"))
	command.Flags().StringVar(&cliName, "cli", "", "the `program` that validates workspaces (default: terraform or tofu, on PATH)")
	command.Flags().BoolVar(&ifPresent, "if-present", false, "skip each DIR that does not exist")
	return command
}

func ownProxyCommand(config *settings.Settings) *cobra.Command {
	return &cobra.Command{Use: own.Command, Hidden: true, RunE: func(*cobra.Command, []string) error { return own.Serve(config) }}
}
