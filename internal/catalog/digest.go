package catalog

import (
	"cmp"
	"fmt"
	"math"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/safefile"
)

const (
	// stampTick is how long two writes can share a time stamp.
	stampTick = 20 * time.Millisecond
	// worthStoring is the size from which a digest is quicker to look up on disk than to compute.
	worthStoring = 256 << 10
)

// Hasher reads each unchanged file once.
type Hasher struct {
	disk    *cache.Cache
	known   *lru.Cache[safefile.Stamp, digest]
	flights singleflight.Group
}

// NewHasher returns a Hasher that keeps its digests on disk too. The cache may be nil.
func NewHasher(disk *cache.Cache) *Hasher {
	known, _ := lru.New[safefile.Stamp, digest](1 << 15) // only a size below one is an error
	return &Hasher{disk: disk, known: known}
}

// Forget drops the digests that are in memory.
func (h *Hasher) Forget() { h.known.Purge() }

// digest is a file's SHA-256, and how long it takes one core to compute.
type digest struct {
	sum  string
	took time.Duration
}

// digestOf returns the SHA-256 of a file, which must still have the given stamp, and the time that was spared or spent on it.
// A caller that waits for another to hash the file has neither, so that the cost is counted once.
//
// A stamp holds the inode and the time of the last change, which no copy or restore can
// keep, and the entry on disk is a local one. So a digest is trusted for the very same file only.
func (h *Hasher) digestOf(path string, stamp safefile.Stamp) (sum string, spared, spent time.Duration, err error) {
	if known, ok := h.known.Get(stamp); ok {
		return known.sum, known.took, 0, nil
	}
	var found digest
	began := time.Now()
	_, err, _ = h.flights.Do(fmt.Sprint(stamp), func() (_ any, err error) {
		if h.known.Contains(stamp) {
			return nil, nil
		}
		stored, _ := h.disk.Get(digestKey(stamp))
		if _, unreadable := fmt.Sscan(string(stored), &found.sum, &found.took); unreadable == nil {
			spared = found.took
		} else if found, err = h.hashFile(path, stamp); err != nil {
			return nil, err
		} else {
			h.store(stamp, found)
			spent = time.Since(began)
		}
		h.known.Add(stamp, found)
		return nil, nil
	})
	if known, ok := h.known.Get(stamp); ok || err != nil || found.sum != "" {
		return cmp.Or(found.sum, known.sum), spared, spent, err
	}
	found, err = h.hashFile(path, stamp) // it was forgotten in between
	return found.sum, 0, time.Since(began), err
}

func digestKey(stamp safefile.Stamp) cache.Key {
	return cache.LocalKey(fmt.Append(nil, "digest ", stamp))
}

func (h *Hasher) store(stamp safefile.Stamp, known digest) {
	// Image file systems with made-up times could give two files one stamp.
	if stamp.Size >= worthStoring && stamp.Changed%int64(time.Second) != 0 {
		h.disk.Put(digestKey(stamp), fmt.Appendf(nil, "%s %d", known.sum, known.took))
	}
}

func (h *Hasher) hashFile(path string, stamp safefile.Stamp) (digest, error) {
	time.Sleep(min(stampTick, stampTick-time.Since(time.Unix(0, stamp.Changed)))) // so that any later write changes the stamp
	file, _, err := safefile.Open(path, math.MaxInt64)
	if err != nil {
		return digest{}, err
	}
	defer func() { _ = file.Close() }()
	found, err := sections{file, stamp.Size, sectionSize}.digest(h.disk)
	if info, statErr := file.Stat(); statErr != nil || safefile.StampOf(info) != stamp {
		return digest{}, errChanging
	}
	return found, err
}
