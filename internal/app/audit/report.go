package audit

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tfpool/tfpool/internal/app/describe"
)

const unseen = `What watching cannot see:
  - How long the provider's tokens last. If it never renews one, set token-lifetime.
  - What it caches in memory. A shared process can answer from that until max-age.
  - Which variables it reads. The key holds them all, but a portable provider does not get those that change with each run.
  - Whether a server that it asks over TCP is an agent that hands out logins.
  - What it does for other types and other logins. Without a variable that this plan had, it may read other files.
    Audit each kind of workspace.
`

// Report puts findings into words.
func Report(findings []Finding) string {
	var out strings.Builder
	for _, f := range findings {
		out.WriteString(f.evidence() + f.verdict() + "\n")
	}
	return out.String() + unseen
}

func (f Finding) evidence() string {
	var out strings.Builder
	list := func(title string, names []string) {
		if len(names) == 0 {
			fmt.Fprintf(&out, "  %s: none\n", title)
			return
		}
		fmt.Fprintf(&out, "  %s:\n", title)
		for _, name := range names {
			fmt.Fprintf(&out, "    %s\n", describe.Printable(name))
		}
	}
	var files []string
	for _, file := range f.Files {
		files = append(files, file.Name+" ("+file.use()+")")
	}
	if f.Withheld > 0 {
		files = append(files, fmt.Sprintf("%d absent, whose names are not shown since they may be secrets", f.Withheld))
	}
	fmt.Fprintln(&out, f.Source)
	list("Files that the key does not hold", files)
	list("Programs that it ran", f.Programs)
	if len(f.Sought) > 0 {
		list("Programs that it only looked for", f.Sought)
	}
	list("Agents and metadata servers that it asked", f.Agents)
	list("Ports that it held", f.Ports)
	list("Locks that it held", f.Locks)
	if f.UsedDirectory {
		return out.String() + "  It used the working directory.\n"
	}
	return out.String() + "  It did not use the working directory.\n"
}

func (f File) use() string {
	switch {
	case f.Written:
		return "written"
	case !f.Found:
		return "absent"
	case f.Listed:
		return "listed"
	}
	return "read"
}

func (f Finding) verdict() string {
	paste := "Add this to " + describe.Printable(cmp.Or(f.SettingsFile, "a file that you name with --config")) + ":\n\n"
	switch objections := strings.Join(f.Objections, "; "); {
	case objections != "" && f.Shared:
		return "  It should be private: " + objections + ".\n  Your settings share it. " + paste + f.block("  private = true\n")
	case objections != "" && !f.Vouched:
		return "  It should stay private: " + objections + ".\n  If you set private = true for it, status stops asking for an audit.\n"
	case objections != "":
		return "  It should stay private: " + objections + ".\n"
	case f.Shared && len(f.IdentityFiles) == 0 && f.Portable:
		return "  It is shared already, and could be shared across directories too. " + paste + f.block(f.attributes())
	case f.Shared && len(f.IdentityFiles) == 0:
		return "  It is shared already, and its key holds all that it read.\n"
	case f.Shared:
		return "  It is shared already, but its key lacks files. " + paste + f.block(f.attributes())
	}
	return "  Nothing that was seen stands against sharing it. " + paste + f.block(f.attributes())
}

func (f Finding) block(attributes string) string {
	return fmt.Sprintf("provider %q {\n%s}\n", f.Source, attributes)
}

func (f Finding) attributes() string {
	var out strings.Builder
	if f.Portable {
		out.WriteString("  portable = true\n")
	}
	list := func(attribute string, names []string) {
		if len(names) > 0 {
			fmt.Fprintf(&out, "  %s = [\n", attribute)
			for _, name := range names {
				fmt.Fprintf(&out, "    %q,\n", name)
			}
			out.WriteString("  ]\n")
		}
	}
	list("identity-files", f.IdentityFiles)
	if len(f.RequiredFiles)+len(f.LoginSettings) > 0 {
		out.WriteString("  # Without these it may look elsewhere, which the audit has not seen. Such a session stays private.\n")
	}
	list("required-files", f.RequiredFiles)
	list("login-settings", f.LoginSettings)
	return out.String()
}
