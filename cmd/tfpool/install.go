package main

import (
	"github.com/spf13/cobra"

	"github.com/tfpool/tfpool/internal/app/shim"
)

func installCommand(accepted func()) *cobra.Command {
	var names []string
	command := &cobra.Command{
		Use:     "install DIR",
		Short:   "Copy tfpool into a directory, with the names terraform and tofu",
		Example: "  tfpool install /opt/tfpool && export PATH=/opt/tfpool:$PATH\n  tfpool install --as terraform,terraform1.5.7 /opt/tfpool",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			accepted()
			return shim.Install(args[0], names)
		},
	}
	command.Flags().StringSliceVar(&names, "as", []string{"terraform", "tofu"}, "the CLIs' `names`")
	return command
}
