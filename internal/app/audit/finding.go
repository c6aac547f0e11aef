package audit

import (
	"cmp"
	"maps"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/sharing"
	"github.com/tfpool/tfpool/internal/watch"
	"github.com/tfpool/tfpool/proxy"
)

// Finding is the evidence on one provider, and what follows from it. It holds names, and no contents.
type Finding struct {
	Source reattach.Source
	// Files are those that it used and that no key holds, but for the system's and those that a call names.
	Files []File
	// Sought are the programs that it looked for on PATH and did not run.
	Programs, Sought, Ports, Locks, Agents []string
	// UsedDirectory is set if it used a file in the working directory, whether or not a call named that.
	UsedDirectory bool

	// Objections say why the provider should stay private.
	Objections []string
	// Shared is set if the settings share sessions like these as they are.
	Shared bool
	// Portable and IdentityFiles are what a provider block should add to the profile.
	Portable      bool
	IdentityFiles []string
}

// File is one path, under the name that a provider block would give it.
type File struct {
	Name string
	watch.File
}

func judge(source reattach.Source, p *profile.Profile, r *record, here *caller.Caller, decisions []proxy.Decision) Finding {
	e := r.evidence
	f := Finding{Source: source, Programs: e.Programs, Ports: e.Ports, Locks: e.Locks, Agents: slices.DeleteFunc(e.Agents, isSystemFile)}
	paths, callUsedDirectory := f.sortFiles(r, here)
	names := namer{dir: here.Dir, home: here.Home(), env: here.Env, seen: e.Files}
	if _, looked := e.Files[passwd]; looked {
		if account, err := user.Current(); err == nil {
			names.accountHome = account.HomeDir
		}
	}
	for _, path := range paths {
		f.Files = append(f.Files, File{names.of(path)[0], e.Files[path]})
	}
	f.IdentityFiles = slices.DeleteFunc(names.identityFiles(paths), func(name string) bool { return slices.Contains(p.IdentityFiles, name) })
	// A portable backend gets copies of the identity files in the directory, but not of those above it, and no listing.
	f.Portable = !p.Portable && !callUsedDirectory && !slices.ContainsFunc(slices.Concat(p.IdentityFiles, f.IdentityFiles), func(name string) bool {
		return strings.HasPrefix(name, "../") || strings.HasSuffix(name, "*") && !strings.ContainsAny(name[:1], "/~$")
	})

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
	object(slices.ContainsFunc(paths, cannotBeListed), "it used a file whose name cannot be written in identity-files")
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

// sortFiles returns the paths that a provider block would have to list, and notes what else the files show.
func (f *Finding) sortFiles(r *record, here *caller.Caller) (unheld []string, callUsedDirectory bool) {
	temp := filepath.Clean(cmp.Or(here.Env.Get("TMPDIR"), "/tmp"))
	onPath := func(path string) bool {
		return slices.ContainsFunc(filepath.SplitList(here.Env.Get("PATH")), func(dir string) bool { return filepath.Clean(dir) == filepath.Dir(path) })
	}
	for _, path := range slices.Sorted(maps.Keys(r.evidence.Files)) {
		file := r.evidence.Files[path]
		if isSystemFile(path) && !isWithin(path, here.Dir) || isInPackage(path, r.program) || file.Temporary && filepath.Dir(path) == temp {
			continue
		}
		f.UsedDirectory = f.UsedDirectory || isWithin(path, here.Dir)
		switch name := filepath.Base(path); {
		case r.holds(path):
		case r.isNamed(path, here.Dir):
			callUsedDirectory = callUsedDirectory || isWithin(path, here.Dir)
		case onPath(path) && !isWithin(path, here.Dir):
			ran := slices.ContainsFunc(f.Programs, func(program string) bool { return filepath.Base(program) == name })
			if !ran && !slices.Contains(f.Sought, name) {
				f.Sought = append(f.Sought, name)
			}
		default:
			unheld = append(unheld, path)
		}
	}
	return unheld, callUsedDirectory
}

// isNamed reports a file that a call names, so that it is read again for each call. A directory
// counts only inside the working one, since a string such as "/" is seldom meant as a directory.
func (r *record) isNamed(path, dir string) bool {
	for named := r.named[path]; !named; named = r.named[path] {
		if path = filepath.Dir(path); path == dir || !isWithin(path, dir) {
			return false
		}
	}
	return true
}

// isInPackage reports a file of the provider's own package, whose hash is in the key.
func isInPackage(path, program string) bool {
	resolved, err := filepath.EvalSymlinks(program)
	return isWithin(path, filepath.Dir(program)) || err == nil && isWithin(path, filepath.Dir(resolved))
}

func isWithin(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
