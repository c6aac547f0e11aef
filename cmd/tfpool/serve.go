package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tfpool/tfpool/internal/autostart"
	"github.com/tfpool/tfpool/internal/daemon"
	"github.com/tfpool/tfpool/internal/logfile"
	"github.com/tfpool/tfpool/internal/settings"
)

func serveCommand(config *settings.Settings) *cobra.Command {
	var onDemand bool
	command := &cobra.Command{
		Use:     "serve",
		Short:   "Run the daemon, in the foreground",
		Example: "  tfpool serve --provider hashicorp/aws=/path/to/terraform-provider-aws &",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			signals := make(chan os.Signal, 2)
			signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
			if !signal.Ignored(syscall.SIGHUP) { // as under nohup
				signal.Notify(signals, syscall.SIGHUP)
			}
			// A log reader that goes away must not take running applies with it.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			autostart.KeepDescriptors()
			options := daemon.Options{Log: config.Logger(os.Stderr), Signals: signals, OnDemand: onDemand}
			if onDemand {
				log := logfile.In(config.Proxy.Dir)
				options.Log, options.Ready = config.Logger(log), func() { autostart.Ready(log) }
			}
			return daemon.Serve(config, options)
		},
	}
	command.Flags().BoolVar(&onDemand, autostart.OnDemandFlag, false, "")
	command.Flag(autostart.OnDemandFlag).Hidden = true
	command.Flags().AddFlagSet(config.Serve)
	config.Serve.VisitAll(func(flag *pflag.Flag) {
		if choices := settings.Choices(flag); choices != nil {
			_ = command.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
		}
	})
	return command
}
