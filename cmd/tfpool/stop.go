package main

import (
	"github.com/spf13/cobra"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/settings"
)

func stopCommand(config *settings.Settings) *cobra.Command {
	var force bool
	command := &cobra.Command{
		Use:     "stop",
		Short:   "Let runs under way finish, then end the daemon and its backends",
		Example: "  tfpool stop",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return control.Client{Dir: config.Proxy.Dir}.Stop(force)
		},
	}
	command.Flags().BoolVar(&force, "force", false, "fail runs under way instead of waiting for them")
	return command
}

func recycleCommand(config *settings.Settings) *cobra.Command {
	return &cobra.Command{
		Use:     "recycle",
		Short:   "Replace every backend and forget every reply, without failing a run",
		Example: "  tfpool recycle",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return control.Client{Dir: config.Proxy.Dir}.Recycle() },
	}
}
