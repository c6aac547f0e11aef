package cache

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var key, otherKey = PublicKey([]byte("a")), LocalKey([]byte("a"))

func TestADamagedEntryIsAMiss(t *testing.T) {
	dir := t.TempDir()
	c, path := Open(dir), filepath.Join(dir, format, string(key))
	c.Put(key, []byte("value"))
	whole, err := os.ReadFile(path)
	check(t, err)
	for i := range whole {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{whole[:i], flipped, append(bytes.Clone(whole), whole[i])} {
			check(t, os.WriteFile(path, damaged, 0o644))
			if value, ok := c.Get(key); ok {
				t.Errorf("%q was read as %q", damaged, value)
			}
		}
	}
	check(t, os.WriteFile(filepath.Join(dir, format, string(otherKey)), whole, 0o644))
	if _, ok := c.Get(otherKey); ok {
		t.Error("an entry passed for another key's")
	}
}

func TestAnotherFormatIsIgnoredAndLeftAlone(t *testing.T) {
	dir := t.TempDir()
	c := Open(dir)
	c.Put(key, []byte("value"))
	check(t, os.Rename(filepath.Join(dir, format), filepath.Join(dir, "v2")))
	_, found := c.Get(key)
	c.Clear()
	if _, err := os.Stat(filepath.Join(dir, "v2", string(key))); found || err != nil {
		t.Errorf("found: %t, %v", found, err)
	}
}

// This is an entry of format v1 as it is on disk. Every later release must read it, or use another format.
func TestTheFormatIsFixed(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Mkdir(dir+"/v1", 0o755))
	check(t, os.WriteFile(dir+"/v1/ca978112ca1bbdcafac231b39a23dc4da786eff8", []byte("\x28\x25\x3f\x80value"), 0o644))
	if value, _ := Open(dir).Get(key); string(value) != "value" {
		t.Errorf("%q, where the checksum is %08x", value, checksum(key, []byte("value")))
	}
}

func TestTheLeastRecentlyUsedEntriesGoBeforeTheLimitIsReached(t *testing.T) {
	dir := t.TempDir()
	c, old := Open(dir), time.Now().Add(-2*time.Hour)
	c.Put(key, []byte("in use"))
	large, users := filepath.Join(dir, format, string(PublicKey(nil))), filepath.Join(dir, format, "notes.txt")
	for _, path := range []string{large, users} {
		check(t, errors.Join(os.WriteFile(path, nil, 0o644), os.Truncate(path, MaxSize-marksAllowed*markSize), os.Chtimes(path, old, old)))
	}
	check(t, os.Chtimes(filepath.Join(dir, format, string(key)), old, old.Add(-time.Hour)))
	c.Get(key)
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	for range marksAllowed {
		c.Put(otherKey, nil)
	}
	if !exists(large) {
		t.Error("the directory was listed before it could be full")
	}
	c.Put(otherKey, nil)
	if _, inUse := c.Get(key); exists(large) || !inUse {
		t.Errorf("the old entry is there: %t, and the one in use: %t", exists(large), inUse)
	}
	if c.Clear(); !exists(users) {
		t.Error("a file that is no entry was removed")
	}
}

func TestAnEntryThatCannotBeRemovedIsForgottenAndNoOtherIs(t *testing.T) {
	image := t.TempDir()
	c := Open(image, t.TempDir())
	c.Put(key, []byte("old"))
	// A directory with contents cannot be removed even by root. It stands in for the entry while Clear looks.
	path := filepath.Join(image, format, string(key))
	check(t, errors.Join(os.Rename(path, path+".aside"), os.MkdirAll(path+"/stuck", 0o755)))
	c.Clear()
	stuck, err := os.Stat(path)
	check(t, err)
	size := int(stuck.Size()) - checksumSize
	check(t, errors.Join(os.RemoveAll(path), write(filepath.Dir(path), key, make([]byte, size)), os.Chtimes(path, stuck.ModTime(), stuck.ModTime())))
	if _, found := c.Get(key); found {
		t.Error("the entry was not forgotten")
	}
	check(t, errors.Join(os.Chtimes(path, time.Now(), time.Now().Add(time.Second)), write(filepath.Dir(path), otherKey, nil)))
	for _, later := range []Key{key, otherKey} {
		if _, found := c.Get(later); !found {
			t.Errorf("%s was written after Clear, and is not read", later)
		}
	}
}

func TestReadersSeeOnlyWholeEntriesWhileOthersWriteAndClear(t *testing.T) {
	dir := t.TempDir()
	var tasks sync.WaitGroup
	for i := range 8 {
		tasks.Go(func() {
			c := Open(dir)
			for round := range 50 {
				c.Put(key, bytes.Repeat([]byte{byte(i)}, 100000))
				if value, ok := c.Get(key); ok && (len(value) != 100000 || bytes.Count(value, value[:1]) != len(value)) {
					t.Error("a mixed entry")
				}
				if round%10 == i {
					c.Clear()
				}
			}
		})
	}
	tasks.Wait()
}

func TestWhatCannotBeWrittenGoesToTheNextDirectory(t *testing.T) {
	blocked := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(blocked, nil, 0o644))
	c := Open(blocked, t.TempDir())
	c.Put(key, []byte("value"))
	if value, _ := c.Get(key); string(value) != "value" || CheckWritable(blocked) == nil {
		t.Errorf("%q", value)
	}
}

// Whatever is in an entry's file, Get returns only a value that Put would have stored as that file.
func FuzzGet(f *testing.F) {
	f.Add([]byte("\x28\x25\x3f\x80value"))
	f.Add([]byte{})
	dir := f.TempDir()
	c, path := Open(dir), filepath.Join(dir, format, string(key))
	c.Put(key, nil)
	f.Fuzz(func(t *testing.T, entry []byte) {
		check(t, os.WriteFile(path, entry, 0o644))
		if value, ok := c.Get(key); ok {
			c.Put(key, value)
			if stored, err := os.ReadFile(path); err != nil || !bytes.Equal(stored, entry) {
				t.Errorf("%q passed for %q: %v", entry, stored, err)
			}
		}
	})
}
