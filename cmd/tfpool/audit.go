package main

import (
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tfpool/tfpool/internal/app/audit"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/watch"
)

func auditCommand(config *settings.Settings) *cobra.Command {
	command := &cobra.Command{
		Use:   "audit -- CLI plan ARGS...",
		Short: "Run a plan with each provider watched, change nothing, and say which may be shared",
		Long: "Run a plan with each provider watched, and change nothing. For each provider, list the files, programs, ports\n" +
			"and locks that it used, and print a provider block for the settings file, or say why it should stay private.",
		Example: "  tfpool audit -- terraform plan -var-file=prod.tfvars",
		Args:    needsCLI,
		RunE: func(command *cobra.Command, args []string) error {
			signals := make(chan os.Signal, 2)
			signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
			defer signal.Stop(signals)
			findings, err := audit.Plan(signals, config, args[0], args[1:])
			if err == nil {
				_, err = io.WriteString(command.OutOrStdout(), audit.Report(findings))
			}
			return err
		},
	}
	command.Flags().SetInterspersed(false)
	command.Flags().AddFlag(config.Run.Lookup("trust-wrapper"))
	return command
}

func watchedCommand() *cobra.Command {
	return &cobra.Command{
		Use: watch.Command, Hidden: true, DisableFlagParsing: true,
		RunE: func(_ *cobra.Command, args []string) error { return watch.Become(args) },
	}
}
