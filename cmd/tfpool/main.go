// Command tfpool keeps Terraform providers warm behind one reattach address.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/daemon"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/app/shim"
	"github.com/tfpool/tfpool/internal/cli"
)

const (
	exitFailed    = 1
	exitUsage     = 2
	exitDifferent = 3
	exitNoProgram = 127
)

func main() {
	config := settings.New()
	if cli.FlavourOfName(os.Args[0]) != cli.Other {
		exit(shim.Run(config, config.Load(), os.Args[0], os.Args[1:]), exitFailed)
	}
	code := exitUsage
	if err := rootCommand(config, func() { code = exitFailed }).Execute(); err != nil {
		exit(err, code)
	}
}

// rootCommand calls accepted once the command line and the settings are known to be sound.
func rootCommand(config *settings.Settings, accepted func()) *cobra.Command {
	root := &cobra.Command{
		Use:     "tfpool",
		Short:   "Keep Terraform providers warm, and never mix up their configurations",
		Example: "  tfpool verify -- terraform plan\n  tfpool run -- terraform apply\n  tfpool status",
		Version: control.Version(), SilenceErrors: true, SilenceUsage: true,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return errors.Join(err, fmt.Errorf("see \"%s --help\"", command.CommandPath()))
	})
	root.PersistentFlags().AddFlagSet(config.Common)
	for _, command := range []*cobra.Command{
		verifyCommand(config), auditCommand(config), serveCommand(config), envCommand(config), statusCommand(config), recycleCommand(config), stopCommand(config),
		warmCommand(config), ownProxyCommand(config),
	} {
		command.PreRunE = func(*cobra.Command, []string) error {
			err := config.Load()
			if err == nil {
				accepted()
			}
			return err
		}
		root.AddCommand(command)
	}
	root.AddCommand(runCommand(config), timeCommand(config), witnessCommand(), installCommand(accepted), launchCommand(), watchedCommand(), &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  tfpool version", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(command.OutOrStdout(), "tfpool version", control.Version())
			return err
		},
	})
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(tfpool completion bash)"
	}
	return root
}

func exit(err error, code int) {
	if controllers, ok := errors.AsType[daemon.ExitCode](err); ok {
		os.Exit(int(controllers))
	}
	fmt.Fprintln(os.Stderr, "tfpool:", err)
	switch {
	case errors.Is(err, shim.ErrNoCLI), errors.Is(err, daemon.ErrNoController):
		code = exitNoProgram
	case errors.Is(err, errPlansDiffer):
		code = exitDifferent
	}
	os.Exit(code)
}
