// Package install supplies the providers of an init, so that the CLI need not download, unpack or hash them.
//
// The CLI decides everything. tfpool runs it on the workspace's own configuration in a scratch directory:
//
//  1. "get" fetches the modules, since they bring constraints.
//  2. A scratch init chooses the versions. Its plugin cache holds a tiny stub for each version that it is likely
//     to choose, so it asks the real sources and obeys every rule, but has nothing large to fetch or hash.
//  3. For a package that the machine lacks, a scratch init without that stub fetches it and gives its hashes.
//     The package goes into the store, and the hashes into the cache.
//  4. tfpool puts the packages in place. The user's init then runs with a reattach entry for each, which
//     makes it skip them. If that succeeds, tfpool writes their entries into the lock file.
//
// Whenever a step fails, the user's init runs plain, and the CLI says in its own words what is wrong.
package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/caller"
	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/cli"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/safefile"
	"github.com/tfpool/tfpool/internal/store"
	"github.com/tfpool/tfpool/internal/workspace"
)

// Request is an init that has not started yet.
type Request struct {
	CLI     string
	Command cli.Command
	// Caller has the variables for the CLI's helper runs, and the directory before -chdir.
	Caller *caller.Caller
	// Forbidden, if set, is why the settings want a plain init.
	Forbidden error
	Cache     *cache.Cache
	// CacheDir and MaxStore shape the own store.
	CacheDir       string
	MaxStore       int64
	Advice         ledger.Settings
	Stdout, Stderr io.Writer
}

// Init is the part that tfpool has in one init.
type Init struct {
	Request
	// Entries are for the user's init. There are none if it has to run plain.
	Entries reattach.Entries
	// ExtraArgs go after the user's, also if init runs plain.
	ExtraArgs []string
	// Account says what was saved and spent.
	Account ledger.Account

	dir     workspace.Dir
	program program
	sources *workspace.Sources
	hasher  *catalog.Hasher
	store   *store.Store
	scratch *scratch
	habits  habits
	lock    lockFile
	// installed holds the locked packages that the workspace has already, by address.
	installed map[string]*catalog.Package
	warnings  []warning
}

// Prepare does all that comes before the user's init. An error says why that must run plain: see CureOf.
func Prepare(ctx context.Context, request Request) (*Init, error) {
	in := &Init{Request: request, hasher: catalog.NewHasher(request.Cache), installed: map[string]*catalog.Package{}}
	err := in.prepare(ctx)
	if err != nil {
		in.Entries, in.warnings, in.lock.chosen, in.Account.Saved = nil, nil, nil, nil
	}
	if err != nil && ctx.Err() == nil {
		in.unlinkUnpinned()
	}
	return in, err
}

func (in *Init) prepare(ctx context.Context) (err error) {
	here, err := in.Caller.In(cmp.Or(in.Command.Chdir, "."))
	if err != nil {
		return errRefused
	}
	in.dir = workspace.Dir{Caller: here}
	if err := cmp.Or(in.Forbidden, in.readLockFile(), checkCommand(in.Command, in.dir)); err != nil {
		return err
	}
	if files, _ := in.dir.Files(".", workspace.ModuleExtensions(cli.OpenTofu)); len(files) == 0 {
		return nil // there is nothing to install
	} else if slices.ContainsFunc(files, in.mayHaveStateStore) {
		return errStateStore
	}
	if in.program, err = in.identify(ctx); err != nil {
		return err
	}
	if in.sources, err = workspace.ReadSources(in.Caller, here, in.program.flavour, in.Command.Values("plugin-dir")); err != nil {
		return err
	}
	if in.store = store.Own(in.CacheDir, in.MaxStore, in.hasher); in.sources.PluginCache != "" {
		in.store = store.PluginCache(in.sources.PluginCache, in.hasher)
	}
	if in.scratch, err = in.newScratch(ctx); err != nil {
		return fmt.Errorf("no scratch directory: %w", err)
	}
	defer in.scratch.remove()
	if in.habits, err = in.learnHabits(ctx); err != nil {
		return err
	}
	for _, locked := range in.lock.entries {
		in.installed[locked.Address] = in.checkInstalled(locked)
	}
	choices, err := in.chooseVersions(ctx)
	if err == nil {
		err = in.fetchMissing(ctx, choices)
	}
	if err == nil {
		err = in.settle(ctx, choices)
	}
	return err
}

func (in *Init) readLockFile() (err error) {
	in.lock.path = in.dir.Path(workspace.LockFileName)
	if in.lock.original, err = safefile.Read(in.lock.path, workspace.MaxLockFileSize); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil {
		in.lock.entries, err = workspace.ParseLockFile(in.lock.path, in.lock.original)
	}
	if err != nil || slices.ContainsFunc(in.lock.entries, func(e workspace.LockEntry) bool { return !isWellFormed(e) }) {
		in.lock.entries = nil
		return errors.New("the lock file cannot be read")
	}
	return nil
}

// checkInstalled returns nil unless the workspace has the package that an entry pins.
func (in *Init) checkInstalled(locked workspace.LockEntry) *catalog.Package {
	if p := store.Check(in.hasher, in.dir.PackagePath(locked), store.ID{Address: locked.Address}); p != nil && slices.Contains(locked.Hashes, p.Hash) {
		return p
	}
	return nil
}

// settle puts the packages in place, and decides what is left for after the user's init.
func (in *Init) settle(ctx context.Context, choices map[string]*choice) error {
	in.Entries = reattach.Entries{}
	var complete []string
	for _, address := range slices.Sorted(maps.Keys(choices)) {
		c := choices[address]
		in.lock.chosen, in.Entries[address] = append(in.lock.chosen, c.LockEntry), reattach.Unserved()
		if !c.incomplete {
			complete = append(complete, address)
		}
	}
	if in.lock.changes() && in.Command.Flag("lockfile") == "readonly" {
		return errReadOnly
	}
	in.warnings = withoutComplete(in.warnings, complete)
	for _, entry := range in.lock.chosen {
		if err := in.place(ctx, choices[entry.Address]); err != nil {
			return fmt.Errorf("%s cannot be put in place: %w", entry.Address, err)
		}
		in.tell(fmt.Sprintf("- Using %s v%s, supplied by tfpool\n", displayName(entry.Address), entry.Version))
	}
	return nil
}

func (in *Init) place(ctx context.Context, c *choice) error {
	switch dir := in.dir.PackagePath(c.LockEntry); {
	case c.link != "":
		return store.Place(dir, func(staged string) error { return os.Symlink(c.link, staged) })
	case c.files != nil:
		return store.Place(dir, func(staged string) error { return in.hasher.Duplicate(ctx, c.files, staged) })
	}
	return nil
}

// unlinkUnpinned gives the workspace a copy of each package that a plain init might unpack over, if that would reach other workspaces.
func (in *Init) unlinkUnpinned() {
	if in.dir.Caller == nil {
		return
	}
	for _, dir := range in.dir.Packages() {
		pins := func(locked workspace.LockEntry) bool {
			return in.dir.PackagePath(locked) == dir && in.checkInstalled(locked) != nil
		}
		if info, err := os.Lstat(dir); err == nil && info.IsDir() && catalog.Linked(dir) && !slices.ContainsFunc(in.lock.entries, pins) {
			if store.Place(dir, func(staged string) error { return os.CopyFS(staged, os.DirFS(dir)) }) != nil {
				_ = os.RemoveAll(dir) // the CLI reports what it cannot replace
			}
		}
	}
}

// tell adds a line about installing to init's output, unless a program reads that as JSON.
func (in *Init) tell(line string) {
	if !in.Command.Switch("json") {
		_, _ = io.WriteString(in.Stdout, line) // the CLI finds out if nobody reads
	}
}

// Pending reports whether Finish has anything to do. If not, this process can become the user's init.
func (in *Init) Pending() bool { return len(in.warnings) > 0 || in.lock.differs() }

// Finish follows a user's init that has succeeded.
func (in *Init) Finish() error {
	written, err := in.lock.write(func(address string) bool {
		return in.installed[address] != nil && !in.habits.UpdatesInstalled || in.usersOwn().Cover(address)
	})
	for _, w := range in.warnings {
		if written || !w.isIncomplete() { // the CLI gives that one only when it writes the file
			_, _ = io.WriteString(in.Stdout, w.format(in.Command, in.program.flavour))
		}
	}
	return err
}

// usersOwn are the providers that the user has reattached. Init leaves them alone.
func (in *Init) usersOwn() reattach.Entries {
	return reattach.Parse(in.Caller.Env.Get(reattach.Variable))
}

func displayName(address string) string {
	source, _ := reattach.ParseSource(address) // it is from a lock file that was checked
	return string(source)
}
