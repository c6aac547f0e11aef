package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tfpool/tfpool/internal/app/describe"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/app/verify"
)

const pathsListed = 20

var errPlansDiffer = errors.New("the plans differ: leave this workspace unpooled, and report the paths above")

func verifyCommand(config *settings.Settings) *cobra.Command {
	command := &cobra.Command{
		Use:     "verify -- CLI plan ARGS...",
		Short:   "Run a plan plain and pooled, change nothing, and say whether the two are equal",
		Example: "  tfpool verify -- terraform plan -var-file=prod.tfvars",
		Args:    needsCLI,
		RunE: func(command *cobra.Command, args []string) error {
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			result, err := verify.Plan(ctx, config, args[0], args[1:])
			if err != nil {
				return err
			}
			if _, err := io.WriteString(command.OutOrStdout(), describeResult(result)); err != nil || len(result.Different) == 0 {
				return err
			}
			return errPlansDiffer
		},
	}
	command.Flags().SetInterspersed(false)
	return command
}

func describeResult(result verify.Result) string {
	var out strings.Builder
	fmt.Fprintf(&out, "Pooled providers: %s\n", strings.Join(result.Pooled, ", "))
	fmt.Fprintf(&out, "Plain:         %7.2f s\nPooled, first: %7.2f s\nPooled, warm:  %7.2f s (%.1f times as fast)\n",
		result.Plain.Seconds(), result.First.Seconds(), result.Warm.Seconds(), result.Plain.Seconds()/result.Warm.Seconds())
	list := func(title string, paths []string) {
		fmt.Fprintln(&out, title)
		for _, path := range paths[:min(len(paths), pathsListed)] {
			fmt.Fprintln(&out, " ", describe.Printable(path))
		}
		if len(paths) > pathsListed {
			fmt.Fprintf(&out, "  and %d more\n", len(paths)-pathsListed)
		}
	}
	if len(result.Unsteady) > 0 {
		list("Not compared, since two plain plans differ there too:", result.Unsteady)
	}
	if len(result.Different) > 0 {
		list("The plans differ at:", result.Different)
	} else {
		fmt.Fprintln(&out, "The plans are equal.")
	}
	return out.String()
}
