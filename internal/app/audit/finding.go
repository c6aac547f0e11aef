package audit

import (
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/watch"
)

// Finding is the evidence on one provider, and what follows from it. It holds names, and no contents.
type Finding struct {
	// SettingsFile is where a provider block would go.
	SettingsFile string
	Source       reattach.Source
	// Files are those that it used and that no key holds, but for the system's and those that a call names.
	Files []File
	// Withheld counts the absent ones whose names may be secrets, which Files leaves out.
	Withheld int
	// Sought are the programs that it looked for on PATH and did not run.
	Programs, Sought, Ports, Locks, Agents []string
	// UsedDirectory is set if it used a file in the working directory, whether or not a call named that.
	UsedDirectory bool

	// Objections say why the provider should stay private.
	Objections []string
	// Shared is set if the settings share sessions like these as they are. Vouched is set if they vouch for the provider.
	Shared, Vouched bool
	// The rest is what a provider block should add to the profile.
	Portable                                    bool
	IdentityFiles, RequiredFiles, LoginSettings []string
}

// File is one path, under the name that a provider block would give it.
type File struct {
	Name string
	watch.File
}

func judge(source reattach.Source, p *profile.Profile, r *record, here *caller.Caller, decisions []ledger.Decision) Finding {
	e := r.evidence
	f := Finding{Source: source, Programs: e.Programs, Ports: e.Ports, Locks: e.Locks, Agents: slices.DeleteFunc(e.Agents, isSystemFile)}
	files := sortFiles(r, here)
	f.Sought, f.UsedDirectory, f.Withheld, f.Vouched = files.sought, files.usedDirectory, files.withheld, p.Vouched
	f.proposeBlock(p, r, files, newNamer(here, e.Files))

	object := func(applies bool, objection string) {
		if applies && !slices.Contains(f.Objections, objection) {
			f.Objections = append(f.Objections, objection)
		}
	}
	object(len(f.Programs) > 0, "it ran a program, whose answer no key can hold")
	object(len(f.Agents) > 0, "it asked an agent or a metadata server, whose answer no key can hold")
	object(len(f.Ports) > 0, "it listened on a port, which a warm process would keep")
	object(len(f.Locks) > 0, "it locked a file, which a warm process might keep locked")
	object(slices.ContainsFunc(f.Files, func(file File) bool { return file.Written }), "it wrote a file that no call names")
	object(f.Withheld > 0 || slices.ContainsFunc(files.unheld, cannotBeListed), "it used or looked for a file whose name cannot be written in identity-files")
	object(e.Incomplete, "some of its system calls could not be read")
	object(len(r.configured) == 0, "this plan did not configure it, so its login was not seen")
	object(p.Unpooled, string(sharing.Unpooled))
	for _, d := range decisions {
		switch reason := sharing.Reason(d.Reason); {
		case d.Provider != string(source) || reason == sharing.NotVouched:
		case reason == sharing.NoDaemon: // nothing else stood in the way
			f.Shared = !p.Unpooled
		default:
			object(true, d.Reason)
		}
	}
	return f
}

func (f *Finding) proposeBlock(p *profile.Profile, r *record, files sortedFiles, names namer) {
	// A search stops at its first find, so nobody has seen where it would go on. The block
	// therefore shares only the sessions that get their files as this plan did.
	for _, path := range files.unheld {
		file := r.evidence.Files[path]
		f.Files, f.IdentityFiles = append(f.Files, File{names.of(path)[0], file}), append(f.IdentityFiles, names.of(path)...)
		if file.Found && !file.Listed && !p.Vouched {
			f.RequiredFiles = append(f.RequiredFiles, names.of(path)...)
		}
	}
	for _, path := range files.held {
		for _, in := range r.configured {
			if variables, attributes := in.SettingsThatName(path); !p.Vouched && !isTrusted(variables) {
				f.LoginSettings = append(f.LoginSettings, attributes...)
				for _, variable := range slices.DeleteFunc(variables, func(name string) bool { return !isPlainName(name) }) {
					f.RequiredFiles = append(f.RequiredFiles, "$"+variable)
				}
			}
		}
	}
	for _, list := range []*[]string{&f.IdentityFiles, &f.RequiredFiles, &f.LoginSettings} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	// A portable backend gets copies of the identity files in the directory, but not of those above it, and no listing.
	f.Portable = !p.Portable && !files.callUsedDirectory && !slices.ContainsFunc(slices.Concat(p.IdentityFiles, f.IdentityFiles), func(name string) bool {
		return strings.HasPrefix(name, "../") || strings.HasSuffix(name, "*") && !strings.ContainsAny(name[:1], "/~$")
	})
}

// isTrusted reports the bundle of certificate authorities, which is no login.
func isTrusted(namedBy []string) bool { return slices.Contains(namedBy, "SSL_CERT_FILE") }
