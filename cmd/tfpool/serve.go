package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/daemon"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/rundir"
)

func serveCommand(config *settings.Settings) *cobra.Command {
	var onDemand bool
	command := &cobra.Command{
		Use:   "serve [flags] [-- COMMAND ARGS...]",
		Short: "Run the daemon in the foreground, or around a command as an image's entrypoint",
		Example: "  tfpool serve --provider hashicorp/aws=/path/to/terraform-provider-aws &\n" +
			"  tfpool serve --max-memory 2GiB -- crossplane-terraform-provider --debug",
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 0 && command.ArgsLenAtDash() != 0 {
				return fmt.Errorf("%q is not a flag: put -- before a command to run", args[0])
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			options := daemon.Options{Log: config.Logger(os.Stderr), Signals: daemon.Notify(len(args) > 0), OnDemand: onDemand}
			if len(args) > 0 {
				options.Controller = args
			}
			if onDemand {
				log := rundir.LogIn(config.Proxy.Dir)
				options.Log, options.Ready = config.Logger(log), func() { control.ReportReady(log) }
			}
			if err := config.AddUpjetProvider(); err != nil { // an image may work without, and never have noticed
				options.Log.Warn("not serving the image's provider", "error", err)
			}
			control.CloseInheritedOnExec()
			return daemon.Serve(config, options)
		},
	}
	command.Flags().BoolVar(&onDemand, control.OnDemandFlag, false, "")
	command.Flag(control.OnDemandFlag).Hidden = true
	command.Flags().AddFlagSet(config.Serve)
	config.Serve.VisitAll(func(flag *pflag.Flag) {
		if choices := settings.Choices(flag); choices != nil {
			_ = command.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
		}
	})
	return command
}
