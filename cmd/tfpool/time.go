package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfpool/tfpool/internal/app/describe"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/internal/app/shim"
	"github.com/tfpool/tfpool/internal/ledger"
)

// timeReport is what --json prints.
type timeReport struct {
	ledger.Timing
	Account ledger.Account `json:"account"`
}

func timeCommand(config *settings.Settings) *cobra.Command {
	var asJSON bool
	var output string
	command := &cobra.Command{
		Use:   "time [flags] -- CLI ARGS...",
		Short: "Run Terraform or OpenTofu as run does, and then show where the time went",
		Long: "Run Terraform or OpenTofu as run does, and then show on standard error where the time went.\n" +
			"The output and the exit code are the CLI's. The report holds no value from a configuration or a state.",
		Example: "  tfpool time -- terraform plan\n  tfpool time --json --output report.json -- tofu apply",
		// Exit code 2 would read as "changes present".
		Run: func(command *cobra.Command, args []string) {
			if err := errors.Join(needsCLI(command, args), config.Load()); err != nil {
				exit(err, exitFailed)
			}
			exit(timeRun(config, args, asJSON, output), exitFailed)
		},
	}
	command.Flags().SetInterspersed(false)
	command.Flags().BoolVar(&asJSON, "json", false, "write the report as one line of JSON")
	command.Flags().StringVar(&output, "output", "", "write the report to this `file`, in place of standard error")
	command.SetFlagErrorFunc(failAsTheCLIWould)
	return command
}

// timeRun returns only with an error.
func timeRun(config *settings.Settings, args []string, asJSON bool, output string) (err error) {
	out := os.Stderr
	if output != "" { // before the run, whose time would be lost on a mistake
		if out, err = os.Create(output); err != nil {
			return fmt.Errorf("%w: name a file that can be written with --output", err)
		}
	}
	journal, err := shim.NewJournal("tfpool-time-")
	if err != nil {
		return fmt.Errorf("%w: set TMPDIR to a directory that can be written", err)
	}
	began := time.Now()
	run := &exec.Cmd{Path: shim.Self, Args: append([]string{"tfpool", "run", "--"}, args...)}
	ended, err := shim.Supervise(run, append(append(os.Environ(), config.ForDaemon()...), ledger.JournalVariable+"="+journal), true)
	took := time.Since(began)
	var read ledger.Reading
	read.Update(journal)
	if _ = os.Remove(journal); err != nil {
		return err
	}
	report := timeReport{read.Timing(began, began.Add(took)), read.Account(took)}
	if asJSON {
		err = json.NewEncoder(out).Encode(report)
	} else {
		_, err = fmt.Fprint(out, "\n", describe.Timing(report.Timing), describe.Account(report.Account))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "tfpool: the report cannot be written:", err)
	}
	shim.ExitAs(ended)
	return nil
}

func witnessCommand() *cobra.Command {
	return &cobra.Command{Use: shim.WitnessCommand, Hidden: true, DisableFlagParsing: true, Run: func(*cobra.Command, []string) { shim.Witness() }}
}
