package install

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfpool/tfpool/internal/cli"
)

// warning is one that a helper run has given, and the user's init would have.
type warning struct{ summary, detail string }

// isIncomplete reports the warning that lists providers whose hashes are for this platform only.
func (w warning) isIncomplete() bool {
	return strings.HasPrefix(w.summary, "Incomplete lock file information")
}

// repeated are the warnings with no place in the configuration that the user's init gives too.
var repeated = []string{
	"Dependency lock file entries automatically updated", "Potential provider misconfiguration",
	"Provider development overrides are in effect", "Unmanaged providers are in effect",
}

// warningsIn reads output that has no colours. It leaves out the warnings about the configuration, which the user's init reads too.
func warningsIn(output string) (found []warning) {
	if end := strings.LastIndex(output, " has been successfully initialized!"); end >= 0 {
		output = output[:strings.LastIndex(output[:end], "\n")+1]
	}
	for _, text := range strings.Split("\n"+output, "\nWarning: ")[1:] {
		summary, detail, _ := strings.Cut(text, "\n")
		detail = strings.Trim(detail, "\n")
		if !strings.HasPrefix(detail, "  on ") && !strings.HasPrefix(detail, "  with ") && !slices.Contains(repeated, summary) {
			found = append(found, warning{summary, detail})
		}
	}
	return found
}

// lists reports whether the warning names a provider as incomplete.
func (w warning) lists(address string) bool {
	return w.isIncomplete() && (strings.Contains(w.detail, listItem(address)) || strings.Contains(w.detail, listItem(displayName(address))))
}

func listItem(name string) string { return "  - " + name + "\n" }

// withoutComplete takes providers off the list of incomplete ones. The CLI puts every provider there that it took a stub for.
func withoutComplete(warnings []warning, complete []string) (kept []warning) {
	for _, w := range warnings {
		if w.isIncomplete() {
			for _, address := range complete {
				w.detail = strings.NewReplacer(listItem(address), "", listItem(displayName(address)), "").Replace(w.detail)
			}
			if !strings.Contains(w.detail, "\n  - ") {
				continue
			}
		}
		kept = append(kept, w)
	}
	return kept
}

// format follows the flags of the user's init.
func (w warning) format(cmd cli.Command, flavour cli.Flavour) string {
	switch {
	case cmd.Switch("json"):
		type diagnostic struct {
			Severity string `json:"severity"`
			Summary  string `json:"summary"`
			Detail   string `json:"detail"`
		}
		line, _ := json.Marshal(struct { // it holds only strings
			Level      string     `json:"@level"`
			Message    string     `json:"@message"`
			Module     string     `json:"@module"`
			Timestamp  string     `json:"@timestamp"`
			Diagnostic diagnostic `json:"diagnostic"`
			Type       string     `json:"type"`
		}{
			"warn", "Warning: " + w.summary, map[cli.Flavour]string{cli.Terraform: "terraform.ui", cli.OpenTofu: "tofu.ui"}[flavour],
			time.Now().Format("2006-01-02T15:04:05.000000Z07:00"), diagnostic{"warning", w.summary, w.detail}, "diagnostic",
		})
		return string(line) + "\n"
	case cmd.Switch("no-color"):
		return fmt.Sprintf("\nWarning: %s\n\n%s\n", w.summary, w.detail)
	}
	const yellow, bold, reset = "\x1b[33m", "\x1b[1m", "\x1b[0m"
	body := "\n" + bold + yellow + "Warning: " + reset + bold + w.summary + reset + "\n\n" + w.detail
	return yellow + "╷" + reset + strings.ReplaceAll(body, "\n", "\n"+yellow+"│"+reset+" ") + "\n" + yellow + "╵" + reset + "\n"
}
