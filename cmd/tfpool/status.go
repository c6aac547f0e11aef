package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tfpool/tfpool/internal/daemon"
	"github.com/tfpool/tfpool/internal/settings"
	"github.com/tfpool/tfpool/proxy"
)

const shortKey = 8

func statusCommand(config *settings.Settings) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "status",
		Short:   "Show the daemon's backends",
		Example: "  tfpool status\n  tfpool status --json | jq '.backends[].pid'",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			status, err := daemon.Client{Dir: config.Proxy.Dir}.Status()
			if err != nil {
				return err
			}
			if !asJSON {
				_, err := io.WriteString(command.OutOrStdout(), describe(status))
				return err
			}
			encoder := json.NewEncoder(command.OutOrStdout())
			encoder.SetIndent("", "  ")
			return encoder.Encode(status)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func describe(status daemon.Status) string {
	var out strings.Builder
	verb := "serving"
	if status.Stopping {
		verb = "stopping"
	}
	fmt.Fprintf(&out, "tfpool (pid %d) is %s in %s, share = %s\n", status.Pid, verb, printable(status.Dir), status.Share)
	for _, provider := range status.Providers {
		fmt.Fprintf(&out, "  %s (protocol %d): %s\n", provider.Source, provider.Protocol, printable(provider.Path))
	}
	if len(status.Backends) > 0 {
		out.WriteString("\n" + backendTable(status.Backends))
	}
	fmt.Fprintf(&out, "\nBackends: %d of %d; %d started, %d reuses\n", len(status.Backends), status.MaxBackends, status.Pool.Started, status.Pool.Hits)
	fmt.Fprintf(&out, "Runs:     %d connected, %d calls waiting\n", status.Runs, status.Waiting)
	fmt.Fprintf(&out, "Replies:  %d remembered in %s; %d hits, %d misses\n",
		status.Replies.Entries, humanize.IBytes(uint64(status.Replies.Bytes)), status.Replies.Hits, status.Replies.Misses)
	fmt.Fprintf(&out, "Schemas:  %d trimmed, %d whole\n", status.Schemas.Trimmed, status.Schemas.Whole)
	for _, whole := range status.Schemas.Reasons {
		fmt.Fprintf(&out, "  %s was whole: %s\n", whole.Provider, printable(whole.Reason))
	}
	fmt.Fprintf(&out, "Plain:    %d fallbacks\n", status.Fallbacks.Count)
	for _, reason := range status.Fallbacks.Reasons {
		fmt.Fprintf(&out, "  %s\n", printable(reason))
	}
	return out.String()
}

func backendTable(backends []proxy.BackendStatus) string {
	rows := []string{"PID\tPROVIDER\tKEY\tWIDTH\tSTATE\tAGE\tRUNS"}
	for _, b := range backends {
		state := []string{b.State}
		for _, note := range []struct {
			applies bool
			word    string
		}{{!b.Configured, "blank"}, {b.Exclusive, "exclusive"}, {b.Retired, "retired"}} {
			if note.applies {
				state = append(state, note.word)
			}
		}
		age := time.Duration(b.AgeSeconds) * time.Second
		rows = append(rows, fmt.Sprintf("%d\t%s\t%.*s\t%s\t%s\t%s\t%d", b.Pid, b.Provider, shortKey, b.Key, b.Width, strings.Join(state, ", "), age, b.Runs))
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(table, strings.Join(rows, "\n")+"\n") // a Builder does not fail
	_ = table.Flush()
	return out.String()
}

// printable quotes text that could otherwise forge a line or steer the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
