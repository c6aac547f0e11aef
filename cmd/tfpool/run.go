package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/app/shim"
)

func runCommand(config *settings.Settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "run -- CLI ARGS...",
		Short: "Run Terraform or OpenTofu with the workspace's providers pooled",
		Long: "Run Terraform or OpenTofu with the workspace's providers pooled. The daemon is started if need be.\n" +
			"tfpool does the same when it is linked or copied as terraform or tofu, ahead of the real one on PATH.",
		Example: "  tfpool run -- terraform plan\n  tfpool run --strict -- tofu -chdir=network apply",
		// Bad settings are a reason to fall back, and exit code 2 would read as "changes present".
		Run: func(command *cobra.Command, args []string) {
			if err := needsCLI(command, args); err != nil {
				exit(err, exitFailed)
			}
			exit(shim.Run(config, config.Load(), args[0], args[1:]), exitFailed)
		},
	}
	command.Flags().SetInterspersed(false)
	command.Flags().AddFlagSet(config.Run)
	command.SetFlagErrorFunc(failAsTheCLIWould)
	return command
}

func failAsTheCLIWould(command *cobra.Command, err error) error {
	exit(fmt.Errorf("%w: see \"%s --help\"", err, command.CommandPath()), exitFailed)
	return err
}

func needsCLI(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("no CLI is named: write %s -- terraform plan", command.CommandPath())
	}
	return nil
}

func launchCommand() *cobra.Command {
	return &cobra.Command{
		Use:    control.LaunchCommand,
		Hidden: true,
		RunE:   func(*cobra.Command, []string) error { return control.LaunchDaemon() },
	}
}
