// Package describe puts a status and an account into words for a person.
package describe

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/ledger"
)

const shortKey = 8

// Status begins with the account, and goes on to what the daemon holds, if there is one.
func Status(status control.Status) string {
	var out strings.Builder
	verb := "serving"
	if status.Stopping {
		verb = "stopping"
	}
	out.WriteString(Account(status.Account))
	fmt.Fprintf(&out, "\nStore:     %d packages, in %s of %s, in %s\n", status.Store.Packages, size(status.Store.Bytes), size(status.Store.MaxBytes), Printable(status.Store.Dir))
	if status.Pid == 0 {
		return out.String()
	}
	fmt.Fprintf(&out, "\ntfpool (pid %d) is %s in %s, share = %s\n", status.Pid, verb, Printable(status.Dir), status.Share)
	for _, provider := range status.Providers {
		fmt.Fprintf(&out, "  %s %s, protocol %d\n", provider.Source, Printable(cmp.Or(provider.Version, "at "+provider.Path)), provider.Protocol)
	}
	out.WriteString(backendTable(status.Backends) + waitingTable(status.Waiting))
	if slices.ContainsFunc(status.Waiting, func(c ledger.WaitingCall) bool { return c.For != "" }) {
		out.WriteString(holderTable(status.Holders))
	}

	fmt.Fprintf(&out, "\nBackends:  %d of %d, in %s of %s; tfpool itself holds %s\n",
		len(status.Backends), status.MaxBackends, size(status.Memory), size(status.MaxMemory), size(status.OwnMemory))
	fmt.Fprintf(&out, "Runs:      %d connected, %d calls waiting\n", status.Runs, len(status.Waiting))
	fmt.Fprintf(&out, "Sessions:  %d on a warm backend, %d on a new one as expected, %d missed\n",
		status.Sessions.Hits, total(status.Sessions.Expected), total(status.Sessions.Misses))
	for _, d := range status.Sessions.Decisions {
		fmt.Fprintf(&out, "  %s, %d %s: %s\n", d.Provider, d.Count, d.Sharing, d.Reason)
	}
	fmt.Fprintf(&out, "Replies:   %d remembered, %d fetched, in %s\n", status.Replies.Hits, status.Replies.Misses, size(int64(status.Replies.Bytes)))
	fmt.Fprintf(&out, "Schemas:   %d trimmed, %d whole\n", status.Schemas.Trimmed, status.Schemas.Whole)
	for _, whole := range status.Schemas.Reasons {
		fmt.Fprintf(&out, "  %s, whole: %s\n", whole.Provider, Printable(whole.Reason))
	}
	fmt.Fprintf(&out, "Fallbacks: %d\n", status.Fallbacks.Count)
	for _, reason := range status.Fallbacks.Reasons {
		fmt.Fprintf(&out, "  %s\n", Printable(reason))
	}
	return out.String()
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func total[N int | float64](amounts map[string]N) (sum N) {
	for _, amount := range amounts {
		sum += amount
	}
	return sum
}

func backendTable(backends []ledger.BackendStatus) string {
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

func waitingTable(calls []ledger.WaitingCall) string {
	var rows []string
	for _, c := range calls {
		what := cmp.Or(c.For, "a start")
		rows = append(rows, fmt.Sprintf("%d\t%s\t%s\t%s\t%s", c.Pid, cmp.Or(c.Command, "-"), c.Provider, time.Duration(c.Seconds)*time.Second, what))
	}
	return table("WAITING PID\tCOMMAND\tPROVIDER\tSINCE\tFOR", rows)
}

func holderTable(holders []ledger.Holder) string {
	var rows []string
	for _, h := range holders {
		rows = append(rows, fmt.Sprintf("%d\t%s\t%d", h.Pid, cmp.Or(h.Command, "-"), h.Backends))
	}
	return table("HOLDING PID\tCOMMAND\tBACKENDS", rows)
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

// Printable quotes text that could otherwise forge a line or steer the terminal.
func Printable(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// Draining says which runs a stop is waiting for.
func Draining(status control.Status) string {
	var out strings.Builder
	for _, pid := range status.UnderWay {
		if _, run, err := caller.OfPid(pid); err == nil && len(run.Args) > 0 {
			fmt.Fprintf(&out, "  pid %d: %s in %s\n", pid, cmp.Or(cli.ParseCommand(run.Args[1:], run.Env).Name, "a command"), Printable(run.Dir))
		}
	}
	if out.Len() == 0 {
		return ""
	}
	return fmt.Sprintf("tfpool: waiting up to %s for these runs to end; \"tfpool stop --force\" does not wait\n%s", seconds(status.DrainSeconds), &out)
}
