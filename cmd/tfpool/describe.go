package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/proxy"
)

const shortKey = 8

func describe(status control.Status) string {
	var out strings.Builder
	verb := "serving"
	if status.Stopping {
		verb = "stopping"
	}
	fmt.Fprintf(&out, "tfpool (pid %d) is %s in %s, share = %s\n", status.Pid, verb, printable(status.Dir), status.Share)
	for _, provider := range status.Providers {
		fmt.Fprintf(&out, "  %s %s, protocol %d\n", provider.Source, printable(cmp.Or(provider.Version, "at "+provider.Path)), provider.Protocol)
	}
	out.WriteString(backendTable(status.Backends) + waitingTable(status.Waiting))

	misses := 0
	for _, count := range status.Sessions.Misses {
		misses += count
	}
	fmt.Fprintf(&out, "\nBackends:  %d of %d, in %s of %s\n", len(status.Backends), status.MaxBackends, size(status.Memory), size(status.MaxMemory))
	fmt.Fprintf(&out, "Runs:      %d connected, %d calls waiting\n", status.Runs, len(status.Waiting))
	fmt.Fprintf(&out, "Sessions:  %s\n", hitRate(status.Sessions.Hits, misses))
	for _, d := range status.Sessions.Decisions {
		fmt.Fprintf(&out, "  %s, %d %s: %s\n", d.Provider, d.Count, d.Sharing, d.Reason)
	}
	for _, miss := range status.Sessions.Reasons {
		if miss.Reason == "private" {
			continue // it is among the decisions
		}
		fmt.Fprintf(&out, "  %s needed a new process: %s\n    cure: %s\n", miss.Provider, printable(miss.Detail), miss.Cure)
	}
	fmt.Fprintf(&out, "Replies:   %s, in %s\n", hitRate(status.Replies.Hits, status.Replies.Misses), size(int64(status.Replies.Bytes)))
	fmt.Fprintf(&out, "Schemas:   %d trimmed, %d whole\n", status.Schemas.Trimmed, status.Schemas.Whole)
	for _, whole := range status.Schemas.Reasons {
		fmt.Fprintf(&out, "  %s, full schema sent: %s\n    cure: %s\n", whole.Provider, printable(whole.Reason), whole.Cure)
	}
	fmt.Fprintf(&out, "Fallbacks: %d\n", status.Fallbacks.Count)
	for _, reason := range status.Fallbacks.Reasons {
		fmt.Fprintf(&out, "  %s\n", printable(reason))
	}
	return out.String()
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func hitRate(hits, misses int) string {
	return fmt.Sprintf("%d%% warm (%d hits, %d misses)", 100*hits/max(hits+misses, 1), hits, misses)
}

func backendTable(backends []proxy.BackendStatus) string {
	var rows []string
	for _, b := range backends {
		state := []string{b.State}
		for _, note := range []struct {
			applies bool
			word    string
		}{{!b.Configured, "blank"}, {b.Sharing == "private", "private"}, {b.Retired && !b.Exclusive, "retired"}} {
			if note.applies {
				state = append(state, note.word)
			}
		}
		rows = append(rows, fmt.Sprintf("%d\t%s\t%.*s\t%s\t%s\t%s\t%d\t%s",
			b.Pid, b.Provider, shortKey, b.Key, b.Width, strings.Join(state, ", "), time.Duration(b.AgeSeconds)*time.Second, b.Runs, size(b.Memory)))
	}
	return table("PID\tPROVIDER\tKEY\tWIDTH\tSTATE\tAGE\tRUNS\tMEMORY", rows)
}

func waitingTable(calls []proxy.WaitingCall) string {
	var rows []string
	for _, c := range calls {
		what := "room"
		if c.Starting {
			what = "a start"
		}
		rows = append(rows, fmt.Sprintf("%d\t%s\t%s\t%s\t%s", c.Pid, cmp.Or(c.Command, "-"), c.Provider, time.Duration(c.Seconds)*time.Second, what))
	}
	return table("WAITING PID\tCOMMAND\tPROVIDER\tSINCE\tFOR", rows)
}

func table(header string, rows []string) string {
	if len(rows) == 0 {
		return ""
	}
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(columns, header+"\n"+strings.Join(rows, "\n")+"\n") // a Builder does not fail
	_ = columns.Flush()
	return "\n" + out.String()
}

// printable quotes text that could otherwise forge a line or steer the terminal.
func printable(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}
