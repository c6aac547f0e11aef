package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/workspace"
)

// habits are the ways in which CLIs differ. tfpool tries each CLI once, so it needs no list of versions.
type habits struct {
	// SkipsReattached is set if init neither installs a reattached provider nor touches its lock entry.
	SkipsReattached bool
	// TrustsCache is set if init takes a package from the plugin cache with no lock entry to check it by.
	TrustsCache bool
	// UpdatesInstalled is set if init records new constraints for a provider that is installed already.
	UpdatesInstalled bool
	// WarnsOfCached is set if init calls a lock entry incomplete whose only hash is that of a package in the plugin cache.
	WarnsOfCached bool
	// SkipsSourcesIfCached is set if init asks no source about a locked version that is in the plugin cache.
	SkipsSourcesIfCached bool
}

func (in *Init) learnHabits(ctx context.Context) (h habits, err error) {
	key := cache.PublicKey(fmt.Appendf(nil, "habits of init %q %q", in.program.id, in.sources.CacheSettings))
	if known, _ := in.Cache.Get(key); json.Unmarshal(known, &h) != nil {
		if h, err = in.tryCLI(ctx); err != nil || ctx.Err() != nil {
			return h, errors.New("the CLI failed when tfpool tried its init on stubs")
		}
		known, _ = json.Marshal(h) // it holds only booleans
		in.Cache.Put(key, known)
	}
	if !h.SkipsReattached {
		return h, errors.New("this CLI does not leave a reattached provider alone in init")
	}
	return h, nil
}

// tryCLI runs init on five stubs, with a directory of its own as the only source.
func (in *Init) tryCLI(ctx context.Context) (habits, error) {
	const version, prefix = "1.0.0", "tfpool.invalid/scratch/"
	const locked, unlocked, installed = prefix + "locked", prefix + "unlocked", prefix + "installed"
	const cached, pinned = prefix + "cached", prefix + "pinned"
	r := in.newRound()
	mirror, all := filepath.Join(r.root, "mirror"), []string{locked, unlocked, installed, cached, pinned}
	for _, address := range all {
		r.write(filepath.Join(mirror, address, version, workspace.Platform, stubName(address)), "not the stub", 0o755)
	}
	r.write(r.root+"/main.tf", requiring(all...), 0o644)
	r.putStub(r.cache, cached, version)
	r.putStub(r.cache, pinned, version)
	r.putStub(r.data+"/providers", installed, version)
	r.skipped = []string{locked, unlocked}
	for _, address := range []string{locked, installed, pinned} {
		r.lock = append(r.lock, workspace.LockEntry{Address: address, Version: version, Constraints: version, Hashes: []string{stubHash(address)}})
	}
	o, err := r.run(ctx, nil, nil, "-plugin-dir="+mirror)
	after := func(address string) workspace.LockEntry {
		e, _ := find(o.entries, address)
		return e
	}
	return habits{
		SkipsReattached:  after(locked).Pins(r.lock[0]) && after(unlocked).Version == "" && !r.hasInstalled(r.lock[0]),
		TrustsCache:      slices.Contains(after(cached).Hashes, stubHash(cached)),
		UpdatesInstalled: after(installed).Constraints == "",
		WarnsOfCached:    slices.ContainsFunc(o.warnings, func(w warning) bool { return w.lists(pinned) }),

		SkipsSourcesIfCached: err == nil && in.installsWithNoSource(ctx, r.lock[2]),
	}, err
}

// installsWithNoSource reports whether init succeeds for a locked stub that only the plugin cache has.
func (in *Init) installsWithNoSource(ctx context.Context, locked workspace.LockEntry) bool {
	r := in.newRound()
	r.write(r.root+"/main.tf", requiring(locked.Address), 0o644)
	r.putStub(r.cache, locked.Address, locked.Version)
	r.lock = append(r.lock, locked)
	_, err := r.run(ctx, nil, nil, "-plugin-dir="+r.root)
	return err == nil
}

func requiring(addresses ...string) string {
	var entries []byte
	for _, address := range addresses {
		entries = fmt.Appendf(entries, "    %s = { source = %q }\n", filepath.Base(address), address)
	}
	return fmt.Sprintf("terraform {\n  required_providers {\n%s  }\n}\n", entries)
}
