package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/workspace"
)

// choice is a version that the CLI has chosen. Its Hashes are nil until it is known where the package comes from.
type choice struct {
	workspace.LockEntry
	// prior are the lock file's hashes for that version.
	prior []string
	// The workspace gets a link to link, or files like those of files. It has the package already if neither is set.
	link  string
	files *catalog.Package
	// incomplete is set if the CLI warns that the hashes are for this platform only.
	incomplete bool
}

// chooseVersions has the CLI choose a version of each provider that the configuration needs.
func (in *Init) chooseVersions(ctx context.Context) (map[string]*choice, error) {
	_, noManifest := os.Stat(in.dir.DataPath("modules/modules.json"))
	// With no manifest, a missed module only fails the next step. With one, that would read modules that -upgrade replaces.
	if in.mayGetModules() && (noManifest == nil && in.Command.Switch("upgrade") || noManifest != nil && in.guessRequirements().CallsModules()) {
		if err := in.getModules(ctx); err != nil {
			return nil, err
		}
	}
	choices, err := in.askForVersions(ctx)
	if errors.Is(err, errNoModules) && in.mayGetModules() && ctx.Err() == nil {
		if err = in.getModules(ctx); err == nil {
			choices, err = in.askForVersions(ctx)
		}
	}
	return choices, err
}

// guessRequirements reads the configuration only to choose stubs and locks, so a mistake costs time and nothing else.
func (in *Init) guessRequirements() *workspace.Requirements {
	if required, err := workspace.ReadRequirements(in.dir, in.program.flavour, true); err == nil {
		return required
	}
	return &workspace.Requirements{}
}

func (in *Init) askForVersions(ctx context.Context) (map[string]*choice, error) {
	named, upgrade := in.guessRequirements().Named(), in.Command.Switch("upgrade")
	unpinned := slices.DeleteFunc(slices.Collect(maps.Keys(named)), func(address string) bool {
		_, locked := find(in.lock.entries, address)
		return locked && !upgrade || displayName(address) == "" || in.usersOwn().Cover(address)
	})
	// If the CLI chooses a version that has no stub, it downloads that. So runs take turns, unless one has just asked the same.
	var progress io.Writer
	if uncertain := in.notAskedLately(unpinned, named); len(uncertain) > 0 {
		patience := maxTurnWait
		if !slices.ContainsFunc(uncertain, func(address string) bool { return len(in.chosenBefore(address)) == 0 }) {
			patience = maxTurnWaitWithStubs
		}
		unlock := in.takeTurn(ctx, uncertain, patience)
		defer unlock()
		if progress = in.downloadProgress(); len(in.notAskedLately(uncertain, named)) == 0 {
			unlock()
		}
	}

	r, stubs := in.roundWithStubs(unpinned)
	args := in.flagsOf(sharedFlags...)
	if upgrade {
		args = append(args, "-upgrade")
	}
	began := time.Now()
	o, err := r.run(ctx, progress, []string{workspace.MayBreakVariable + "=true"}, args...)
	if err != nil {
		return nil, err
	}
	took := time.Since(began)
	in.lock.header, in.warnings = o.header, append(in.warnings, o.warnings...)
	choices := map[string]*choice{}
	for _, entry := range o.entries {
		if !r.hasInstalled(entry) || in.usersOwn().Cover(entry.Address) {
			continue
		}
		c := &choice{LockEntry: workspace.LockEntry{Address: entry.Address, Version: entry.Version, Constraints: entry.Constraints}}
		if locked, _ := find(in.lock.entries, c.Address); locked.Version == c.Version {
			c.prior = locked.Hashes
		}
		stubbed := stubs[release{c.Address, c.Version}]
		if stubbed && !slices.Equal(entry.Hashes, []string{stubHash(c.Address)}) {
			return nil, errors.New("this CLI does not take a stub for a package")
		}
		if err = in.supply(c); err == nil && c.Hashes == nil && !stubbed {
			err = in.keep(ctx, c, download{r.packageOf(entry), nil, o, took})
		}
		if err != nil {
			return nil, err
		}
		choices[c.Address] = c
	}
	in.noteAsked(choices, unpinned, named)
	if in.habits.SkipsSourcesIfCached && !upgrade && len(in.lock.entries) > 0 {
		err = in.askSourcesAgain(ctx, choices)
	}
	return choices, err
}

// askSourcesAgain is for a CLI that took the stubs in its plugin cache as a reason to ask no source. The user's init would
// ask about each package that is not in the real one, and so hear of a withdrawn version. Installed stubs make it ask.
func (in *Init) askSourcesAgain(ctx context.Context, choices map[string]*choice) error {
	r := in.newRound()
	r.linkWorkspace()
	for address, c := range choices {
		if in.store.IsPluginCache() && in.store.Has(c.id("")) {
			r.skipped = append(r.skipped, address)
		} else {
			r.putStub(r.data+"/providers", address, c.Version)
			r.lock = append(r.lock, workspace.LockEntry{Address: address, Version: c.Version, Constraints: c.Constraints, Hashes: []string{stubHash(address)}})
		}
	}
	if len(r.lock) == 0 {
		return nil
	}
	o, err := r.run(ctx, nil, nil, in.flagsOf(sharedFlags...)...)
	for _, w := range o.warnings {
		if !slices.Contains(in.warnings, w) {
			in.warnings = append(in.warnings, w)
		}
	}
	return err
}

// release is one version of a provider.
type release struct{ address, version string }

// roundWithStubs returns a round that is like the workspace, but has stubs for its packages and for the likely others.
func (in *Init) roundWithStubs(unpinned []string) (*round, map[release]bool) {
	r, stubs := in.newRound(), map[release]bool{}
	r.linkWorkspace()
	for _, locked := range in.lock.entries {
		source, _ := reattach.ParseSource(locked.Address)
		for _, address := range append(source.Addresses(), locked.Address) { // OpenTofu moves entries to its own registry
			stubs[release{address, locked.Version}] = true
		}
		if locked.Hashes = nil; in.installed[locked.Address] != nil {
			locked.Hashes = []string{stubHash(locked.Address)}
			r.putStub(r.data+"/providers", locked.Address, locked.Version)
		}
		r.lock = append(r.lock, locked)
	}
	for _, address := range append(slices.Clone(unpinned), implied) {
		for _, likely := range in.chosenBefore(address) {
			stubs[likely] = true
		}
		if in.store.IsPluginCache() && in.habits.TrustsCache && address != implied {
			for _, version := range in.store.Versions(address) {
				stubs[release{address, version}] = true
			}
		}
	}
	for stub := range stubs {
		r.putStub(r.cache, stub.address, stub.version)
	}
	return r, stubs
}

func (in *Init) downloadProgress() io.Writer {
	return &lines{each: func(line string) {
		if strings.HasPrefix(line, "- Installing ") {
			in.tell(line)
		}
	}}
}

const (
	// implied stands for all the providers that only a resource's type names.
	implied = ""
	// releasesNoted is how many of a provider's versions get a stub.
	releasesNoted = 16
	// askedLately is how long the same constraints are expected to give the same version.
	askedLately = time.Minute
)

func (in *Init) askedKey(address string, constraints []string) cache.Key {
	return cache.LocalKey(fmt.Appendf(nil, "asked for %q %q %q", in.store.Dir(), address, workspace.Union(constraints)))
}

func (in *Init) notAskedLately(addresses []string, named map[string][]string) []string {
	return slices.DeleteFunc(slices.Clone(addresses), func(address string) bool {
		var at time.Time
		noted, _ := in.Cache.Get(in.askedKey(address, named[address]))
		return at.UnmarshalText(noted) == nil && time.Since(at).Abs() < askedLately
	})
}

func chosenKey(address string) cache.Key {
	return cache.PublicKey([]byte("versions chosen of " + address))
}

// chosenBefore has the latest first.
func (in *Init) chosenBefore(address string) (releases []release) {
	noted, _ := in.Cache.Get(chosenKey(address))
	for line := range strings.Lines(string(noted)) {
		if fields := strings.Fields(line); len(fields) == 2 {
			releases = append(releases, release{fields[0], fields[1]})
		}
	}
	return releases
}

// noteAsked tells later runs which stubs to make, and that they need not take turns for now.
func (in *Init) noteAsked(choices map[string]*choice, unpinned []string, named map[string][]string) {
	for address, c := range choices {
		if _, isNamed := named[address]; !isNamed {
			address = implied
		}
		chosen, before := release{c.Address, c.Version}, in.chosenBefore(address)
		// A stub for a package that has to be fetched anew would only cost another round.
		if o, known := in.recall(c, nil); !slices.Contains(before, chosen) && (!known || o.lasts()) {
			var text []byte
			for _, r := range append([]release{chosen}, before[:min(len(before), releasesNoted-1)]...) {
				text = fmt.Appendln(text, r.address, r.version)
			}
			in.Cache.Put(chosenKey(address), text)
		}
	}
	now, _ := time.Now().MarshalText() // only a year past 9999 is an error
	for _, address := range in.notAskedLately(unpinned, named) {
		in.Cache.Put(in.askedKey(address, named[address]), now)
	}
}
