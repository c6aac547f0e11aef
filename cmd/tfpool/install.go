package main

import (
	"github.com/spf13/cobra"

	"github.com/tfpool/tfpool/internal/app/shim"
)

func installCommand(accepted func()) *cobra.Command {
	var names []string
	var all bool
	command := &cobra.Command{
		Use:     "install DIR",
		Short:   "Copy tfpool into a directory, with the names terraform and tofu",
		Example: "  tfpool install /opt/tfpool && export PATH=/opt/tfpool:$PATH\n  tfpool install --as terraform,terraform1.5.7 /opt/tfpool\n  tfpool install --all /opt/tfpool",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) (err error) {
			accepted()
			if all {
				if names, err = shim.NamesOnPath(); err != nil {
					return err
				}
			}
			return shim.Install(args[0], names)
		},
	}
	command.Flags().StringSliceVar(&names, "as", []string{"terraform", "tofu"}, "the CLIs' `names`")
	command.Flags().BoolVar(&all, "all", false, "use the name of each CLI on PATH, such as tofu and terraform1.5.7")
	command.MarkFlagsMutuallyExclusive("as", "all")
	return command
}
