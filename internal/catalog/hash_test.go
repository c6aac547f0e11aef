package catalog

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/mod/sumdb/dirhash"
)

func TestAPackageIsReadOncePerChangeAndCopiedAsHashed(t *testing.T) {
	dir, hasher := t.TempDir(), NewHasher()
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
	hasher.known.Add(hasher.known.Keys()[0], "h1:planted")
	if _, err := hasher.Verify(dir, []string{"h1:planted"}); err != nil {
		t.Errorf("an unchanged package was read again: %v", err)
	}
	write("two")
	if _, err := hasher.Verify(dir, locked); err == nil {
		t.Error("a changed package passed")
	}
	if _, err := hasher.Verify(dir, []string{"zh:00"}); err == nil {
		t.Error("an archive's hash passed for a directory")
	}
	if verified.CopyTo(t.TempDir()) == nil {
		t.Error("bytes that were not hashed were copied")
	}
}
