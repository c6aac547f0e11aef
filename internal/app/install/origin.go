package install

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/workspace"
)

// trustedFor is how long a large package from any other source than a public registry stands for its version.
const trustedFor = 24 * time.Hour

// origin is what the CLI got when it fetched a package. It is remembered by CLI, sources, version and prior hashes.
type origin struct {
	// Hashes are those that the CLI wrote, and Hash is the package's own.
	Hashes []string
	Hash   string
	// Link is the directory in an unpacked mirror, if it came from one.
	Link       string
	Incomplete bool
	// Public is set for a public registry, which never changes a version that it has published.
	Public, Large bool
	At            time.Time
	Took          time.Duration
}

// lasts reports whether the origin can stand in for a download even if no lock entry pins the package.
func (o origin) lasts() bool { return o.Link != "" || o.Public || o.Large }

func (o origin) isFresh() bool {
	return o.Link != "" || o.Public || o.Large && time.Since(o.At).Abs() < trustedFor
}

// satisfies reports whether the CLI would surely accept the package under a lock entry's hashes.
// Of the hashes of zip files it is not known which is this package's, so all of them must be there.
func (o origin) satisfies(prior []string) bool {
	zips := zipHashes(o.Hashes)
	return len(prior) == 0 || slices.Contains(prior, o.Hash) || len(zips) > 0 && len(workspace.Union(prior, zips)) == len(workspace.Union(prior))
}

func zipHashes(hashes []string) []string {
	return slices.DeleteFunc(slices.Clone(hashes), func(hash string) bool { return !strings.HasPrefix(hash, "zh:") })
}

// originKey leaves out the host blocks for a link. They do not matter to a mirror, and Terragrunt's differ in each run.
func (in *Init) originKey(c *choice, asked []string, isLink bool) cache.Key {
	hosts := in.sources.Hosts
	if isLink {
		hosts = nil
	}
	from := fmt.Appendf(nil, "origin %q %q %q %q %q %t %q %q %q", in.program.id, c.Address, c.Version, workspace.Platform, workspace.Union(asked),
		isLink, hosts, in.sources.Rules, in.sources.Mirrored(c.Address))
	if strings.Contains(string(from), "://") { // a URL may hold a secret
		return cache.LocalKey(from)
	}
	return cache.PublicKey(from)
}

// recall returns what a fetch gave whose lock entry had the hashes asked.
func (in *Init) recall(c *choice, asked []string) (o origin, known bool) {
	for _, isLink := range []bool{true, false} {
		if stored, _ := in.Cache.Get(in.originKey(c, asked, isLink)); json.Unmarshal(stored, &o) == nil {
			return o, true
		}
	}
	return o, false
}

func (in *Init) remember(c *choice, asked []string, o origin) {
	stored, _ := json.Marshal(o) // only a year past 9999 is an error
	in.Cache.Put(in.originKey(c, asked, o.Link != ""), stored)
}

func (in *Init) isPublic(c *choice) bool {
	host, _, _ := strings.Cut(c.Address, "/")
	return (host == reattach.TerraformHost || host == reattach.OpenTofuHost) && !in.hasMirror(c) &&
		!slices.ContainsFunc(in.sources.Hosts, func(said string) bool { return strings.Contains(strings.ToLower(said), `["host" "`+host) })
}

// hasMirror reports whether the package may come from anywhere but its registry.
func (in *Init) hasMirror(c *choice) bool {
	return len(in.sources.Mirrored(c.Address)) > 0 || slices.Contains(in.sources.Rules, "network_mirror") || slices.Contains(in.sources.Rules, "oci_mirror")
}
