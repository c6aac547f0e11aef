package catalog

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/tfpool/tfpool/internal/cache"
	"github.com/tfpool/tfpool/internal/safefile"
)

func TestAPackageIsReadOncePerChangeAndCopiedAsHashed(t *testing.T) {
	dir, hasher := t.TempDir(), NewHasher(nil)
	write := func(contents string) string {
		if err := os.WriteFile(filepath.Join(dir, "terraform-provider-x"), []byte(contents), 0o755); err != nil {
			t.Fatal(err)
		}
		hash, err := dirhash.HashDir(dir, "", dirhash.Hash1)
		if err != nil {
			t.Fatal(err)
		}
		return hash
	}
	locked := []string{"zh:00", write("one")}
	verified, err := hasher.Verify(dir, locked)
	if err != nil {
		t.Fatal(err)
	}
	// Only a Hasher that did not read the file again can believe this.
	hasher.known.Add(hasher.known.Keys()[0], digest{sum: "planted"})
	if again, err := hasher.Verify(dir, nil); err != nil || again.Hash == verified.Hash {
		t.Errorf("an unchanged package was read again: %v", err)
	}
	write("two")
	if _, err := hasher.Verify(dir, locked); err == nil {
		t.Error("a changed package passed")
	}
	if _, err := hasher.Verify(dir, []string{"zh:00"}); err == nil {
		t.Error("an archive's hash passed for a directory")
	}
	if verified.CopyTo(t.Context(), t.TempDir()) == nil {
		t.Error("bytes that were not hashed were copied")
	}
}

// The account would take a second cost for a second copy of the package, and name a cure that does not help.
func TestRunsThatBeginTogetherPayForOneHash(t *testing.T) {
	dir, hasher := t.TempDir(), NewHasher(nil)
	check(t, os.WriteFile(filepath.Join(dir, "terraform-provider-x"), make([]byte, 16*worthStoring), 0o755))
	var runs sync.WaitGroup
	var paid atomic.Int32
	for range 8 {
		runs.Go(func() {
			if verified, err := hasher.Verify(dir, nil); err != nil {
				t.Error(err)
			} else if verified.Spent > 0 {
				paid.Add(1)
			}
		})
	}
	if runs.Wait(); paid.Load() != 1 {
		t.Errorf("%d runs were charged", paid.Load())
	}
}

func TestADigestOnDiskIsTrustedForTheVerySameFileOnly(t *testing.T) {
	disk, dir := cache.Open(t.TempDir()), t.TempDir()
	path := filepath.Join(dir, "terraform-provider-x")
	check(t, os.WriteFile(path, make([]byte, worthStoring), 0o755))
	info, err := os.Stat(path)
	check(t, err)
	digest := func() string {
		verified, err := NewHasher(disk).Verify(dir, nil)
		check(t, err)
		return verified.codeDigest(filepath.Base(path))
	}
	truth := digest()
	disk.Put(cache.LocalKey(fmt.Append(nil, "digest ", safefile.StampOf(info))), []byte("planted 0"))
	if digest() != "planted" {
		t.Error("another process read the file again")
	}
	check(t, exec.Command("sh", "-c", `cp -p "$0" "$0.restored" && mv "$0.restored" "$0"`, path).Run())
	if digest() != truth {
		t.Error("a restored file was not read")
	}
}

func TestThePackageHashIsTheCLIs(t *testing.T) {
	dir := t.TempDir()
	for i, name := range []string{"b", "a/z", "a.b", "a-b/c", "LICENSE", "empty"} {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, name), bytes.Repeat([]byte(name), (5-i)*chunkSize/3), 0o644))
	}
	want, err := dirhash.HashDir(dir, "", dirhash.Hash1)
	check(t, err)
	_, err = NewHasher(nil).Verify(dir, []string{want})
	check(t, err)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
