package catalog

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tfpool/tfpool/internal/cache"
)

// testSection is past the bytes that name a file's checkpoints, and is not a whole number of SHA-256's blocks.
const testSection = namingBytes + 100

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func sectionsOf(data []byte) sections {
	return sections{bytes.NewReader(data), int64(len(data)), testSection}
}

func wantSHA256(t *testing.T, what string, data []byte, disk *cache.Cache) {
	t.Helper()
	if got, err := sectionsOf(data).digest(disk); err != nil || got.sum != fmt.Sprintf("%x", sha256.Sum256(data)) {
		t.Errorf("%s: got %s, %v", what, got.sum, err)
	}
}

func TestSectionsAddUpToTheFilesSHA256(t *testing.T) {
	for _, size := range []int{0, 1, testSection - 1, testSection, testSection + 1, 3 * testSection, 20*testSection + 7} {
		disk := cache.Open(t.TempDir())
		wantSHA256(t, fmt.Sprint(size, " bytes"), randomBytes(size), disk)
		wantSHA256(t, fmt.Sprint(size, " bytes with checkpoints"), randomBytes(size), disk)
	}
}

func TestTheCheckpointsOfTheOriginalHideNoChange(t *testing.T) {
	const size = 5*testSection + 7
	original, random := randomBytes(size), rand.New(rand.NewPCG(1, 1))
	offsets := []int{0, testSection - 1, testSection, 5*testSection - 1, 5 * testSection, size - 1}
	for range 30 {
		offsets = append(offsets, random.IntN(size))
	}
	disk := cache.Open(t.TempDir())
	for _, offset := range offsets {
		wantSHA256(t, "the original", original, disk)
		changed := bytes.Clone(original)
		changed[offset] ^= 1
		wantSHA256(t, fmt.Sprint("changed at ", offset), changed, disk)
	}
}

func FuzzNoCheckpointsChangeADigest(f *testing.F) {
	data := randomBytes(3*testSection + 7)
	key, disk := sectionsOf(data).key(), cache.Open(f.TempDir())
	_, _ = sectionsOf(data).digest(disk)
	right, _ := disk.Get(key)
	f.Add(right[1:])
	f.Add(bytes.Repeat(beginning, 4))
	f.Add(make([]byte, len(right)))
	for i := 0; i < len(right); i += 9 {
		wrong := bytes.Clone(right)
		wrong[i] ^= 0x81
		f.Add(wrong)
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		disk.Put(key, stored)
		wantSHA256(t, "the file", data, disk)
		if now, _ := disk.Get(key); !bytes.Equal(now, right) {
			t.Error("the checkpoints were not corrected")
		}
	})
}

// slowReader counts the bytes, and the most reads at one time.
type slowReader struct {
	io.ReaderAt
	bytes, now, most atomic.Int64
}

func (r *slowReader) ReadAt(data []byte, offset int64) (int, error) {
	if now := r.now.Add(1); now > 1 {
		r.most.Store(now)
	}
	defer r.now.Add(-1)
	time.Sleep(time.Second)
	n, err := r.ReaderAt.ReadAt(data, offset)
	r.bytes.Add(int64(n))
	return n, err
}

func TestWithCheckpointsSectionsAreReadAtOnceAndOnlyOnce(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	data, disk := randomBytes(6*testSection), cache.Open(t.TempDir())
	wantSHA256(t, "the first time", data, disk)
	synctest.Test(t, func(t *testing.T) {
		file := &slowReader{ReaderAt: bytes.NewReader(data)}
		_, err := sections{file, int64(len(data)), testSection}.digest(disk)
		if read, most := file.bytes.Load(), file.most.Load(); err != nil || most != 2 || read != int64(namingBytes+len(data)) {
			t.Errorf("%d bytes of %d were read, by %d at once: %v", read, len(data), most, err)
		}
	})
}

func TestAFileOfAnotherSizeThanStatedGetsNoDigest(t *testing.T) {
	const stated = 3 * testSection
	data, disk := randomBytes(stated+1), cache.Open(t.TempDir())
	wantSHA256(t, "the stated size", data[:stated], disk)
	for _, disk := range []*cache.Cache{nil, disk} {
		for _, size := range []int{stated - 1, stated + 1} {
			if _, err := (sections{bytes.NewReader(data[:size]), stated, testSection}).digest(disk); !errors.Is(err, errChanging) {
				t.Errorf("%d bytes: got %v", size, err)
			}
		}
	}
}
