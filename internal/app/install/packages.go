package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/store"
	"github.com/tfpool/tfpool/internal/workspace"
)

// supply looks for a chosen package on the machine, in the CLI's order. It sets the choice's Hashes if it finds it.
func (in *Init) supply(c *choice) error {
	if p := in.installed[c.Address]; p != nil && len(c.prior) > 0 {
		c.Hashes = c.prior
		in.noteSaved("hash", p.Spared)
		return nil
	}
	if id := c.id(""); in.store.IsPluginCache() && (len(c.prior) > 0 || in.habits.TrustsCache) {
		switch p := in.store.Find(id); {
		case p == nil:
		case slices.Contains(c.prior, p.Hash), in.habits.TrustsCache && len(c.prior) == 0:
			c.Hashes, c.link = workspace.Union(c.prior, []string{p.Hash}), in.store.Path(id)
			c.incomplete = len(c.prior) == 0 || len(c.prior) == 1 && in.habits.WarnsOfCached
			in.noteSaved("hash", p.Spared)
			return nil
		case in.habits.TrustsCache:
			return Curable{
				"the CLI trusts the plugin cache, whose package has none of the lock file's hashes",
				"run this in the workspace, and commit the lock file: " + in.program.flavour.Command() + " providers lock -platform=" + workspace.Platform,
			}
		}
	}
	o, known := in.recall(c, nil)
	if !known || !o.satisfies(c.prior) {
		o, known = in.recall(c, c.prior)
	}
	if !known || len(c.prior) == 0 && !o.isFresh() {
		return nil
	}
	p := in.store.Find(c.id(o.Hash))
	if o.Link != "" {
		p = store.Check(in.hasher, o.Link, c.id(o.Hash))
	}
	if p == nil {
		return nil
	}
	in.noteSaved("download", o.Took)
	return in.take(c, o, p)
}

func (c *choice) id(hash string) store.ID {
	return store.ID{Address: c.Address, Version: c.Version, Hash: hash}
}

// take settles a choice on a package that its prior hashes allow.
func (in *Init) take(c *choice, o origin, p *catalog.Package) (err error) {
	c.Hashes = workspace.Union(c.prior, o.Hashes)
	c.incomplete = o.Incomplete && (len(c.prior) == 0 || slices.Equal(workspace.Union(c.prior), workspace.Union(o.Hashes)))
	switch {
	case in.store.IsPluginCache():
		if c.link = in.store.Path(c.id("")); o.Link != "" {
			if parent, _ := filepath.EvalSymlinks(filepath.Dir(c.link)); parent == filepath.Dir(o.Link) {
				return Curable{"the plugin cache is also a mirror, and the CLI may refuse to install a package over itself", "commit the lock file"}
			}
			err = in.store.AddLink(c.id(o.Hash), o.Link)
		}
	case o.Link != "":
		c.link = o.Link
	default:
		c.files = p
	}
	return err
}

// After these waits for another init, a run downloads for itself. The first is more than the slowest download
// takes. The second is for a run that probably has nothing to download.
const (
	maxTurnWait          = 10 * time.Minute
	maxTurnWaitWithStubs = 15 * time.Second
)

// takeTurn keeps other runs from fetching some providers, until unlock is called.
func (in *Init) takeTurn(ctx context.Context, addresses []string, patience time.Duration) (unlock func()) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer time.AfterFunc(2*time.Second, func() {
		in.tell("- Using tfpool's store: waiting for another init that is fetching the same provider\n")
	}).Stop()
	return in.store.Lock(ctx, addresses)
}

// fetchMissing has the CLI fetch the packages that the machine lacks, while other runs that want them wait.
func (in *Init) fetchMissing(ctx context.Context, choices map[string]*choice) error {
	missing := func() []string {
		return slices.DeleteFunc(slices.Collect(maps.Keys(choices)), func(address string) bool { return choices[address].Hashes != nil })
	}
	if len(missing()) == 0 {
		return nil
	}
	defer in.takeTurn(ctx, missing(), maxTurnWait)()
	for _, address := range missing() {
		if err := in.supply(choices[address]); err != nil {
			return err
		}
	}
	for _, exactly := range []bool{false, true} {
		if len(missing()) == 0 {
			break
		}
		if err := in.fetch(ctx, choices, exactly); err != nil {
			return err
		}
	}
	return nil
}

// fetch runs one round. What a fetch gives with no prior hashes serves most other lock files too, so
// it asks with the user's hashes only if exactly is set, or if the other answer is unlikely to do.
func (in *Init) fetch(ctx context.Context, choices map[string]*choice, exactly bool) error {
	r := in.newRound()
	r.linkWorkspace()
	for address, c := range choices {
		if c.Hashes != nil {
			r.skipped = append(r.skipped, address)
			continue
		}
		entry := c.LockEntry
		// Several hashes of zip files are from a registry, and a mirror gives none of those.
		if o, known := in.recall(c, nil); exactly || known && !o.satisfies(c.prior) || !known && in.hasMirror(c) && len(zipHashes(c.prior)) > 1 {
			entry.Hashes = c.prior
		}
		r.lock = append(r.lock, entry)
	}
	began := time.Now()
	o, err := r.run(ctx, in.downloadProgress(), nil, in.flagsOf(sharedFlags...)...)
	took := time.Since(began) / time.Duration(len(r.lock))
	for _, asked := range r.lock {
		if err == nil {
			err = in.keep(ctx, choices[asked.Address], download{r.packageOf(asked), asked.Hashes, o, took})
		}
	}
	return err
}

// download is a package that a round has fetched, under a lock entry with the hashes asked.
type download struct {
	dir   string
	asked []string
	round outcome
	took  time.Duration
}

// keep remembers a download, and settles the choice on it if the prior hashes are sure to allow it.
func (in *Init) keep(ctx context.Context, c *choice, d download) (err error) {
	entry, _ := find(d.round.entries, c.Address)
	o := origin{Hashes: entry.Hashes, Public: in.isPublic(c), At: time.Now(), Took: d.took}
	o.Incomplete = slices.ContainsFunc(d.round.warnings, func(w warning) bool { return w.lists(c.Address) })
	if _, notLink := os.Readlink(d.dir); notLink == nil {
		o.Link, _ = filepath.EvalSymlinks(d.dir) // Check fails too
		d.dir = o.Link
	} else if !in.store.IsPluginCache() {
		catalog.Seal(d.dir)
	}
	p := store.Check(in.hasher, d.dir, c.id(""))
	if p == nil || entry.Version != c.Version || !slices.Contains(entry.Hashes, p.Hash) {
		return fmt.Errorf("the package of %s is not what the CLI's hashes say, or is over the size limit", c.Address)
	}
	o.Hash, o.Large = p.Hash, p.Large()
	allowed := len(d.asked) > 0 || o.satisfies(c.prior)
	cost := ledger.Cost{Provider: displayName(c.Address), Work: "download", Reason: "cold", Cause: "this package had not been fetched from these sources", Seconds: d.took.Seconds()}
	if _, before := in.recall(c, d.asked); before && !o.lasts() && len(c.prior) == 0 {
		cost.Cause, cost.Cure = "no lock entry pins it, and its source may have changed it", "commit the lock file"
	} else if before {
		cost.Cause = "it had left the store, or was a day old with no lock entry to pin it"
	}
	in.remember(c, d.asked, o)

	// Workspaces link to a plugin cache, so a package that may be refused must not replace one there.
	if o.Link == "" && (allowed || !in.store.IsPluginCache()) {
		err = in.store.Add(ctx, c.id(o.Hash), p, d.dir)
	}
	switch {
	case err == nil:
	case in.store.IsPluginCache():
		return Curable{"the plugin cache cannot be written: " + err.Error(), "make it writable, with room for the package"}
	case errors.Is(err, store.ErrTooLarge):
		cost.Reason, cost.Cause, cost.Cure = "dropped", err.Error(), in.Advice.Set(fmt.Sprintf(`max-store = "%dGiB"`, 4*(p.Size()>>30+1)))
	default:
		cost.Reason, cost.Cause, cost.Cure = "dropped", "the store cannot be written", "set cache-dir to a writable directory with room for the package"
	}
	ledger.Add(&in.Account, ledger.AccountOf(cost))
	if !allowed {
		return nil
	}
	return in.take(c, o, p)
}

func (in *Init) noteSaved(work string, saved time.Duration) {
	ledger.Add(&in.Account, ledger.Account{Saved: map[string]float64{work: saved.Seconds()}})
}
