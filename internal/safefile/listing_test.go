package safefile

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// settled returns the names of a directory that has just been changed, once they can be trusted.
func settled(t *testing.T, listing *Listing) *Names {
	t.Helper()
	time.Sleep(clockTick + clockTick/5)
	names := listing.Now()
	if names == nil && !listing.dir.local {
		t.Skip("NOT RUN, since the temp directory is not on a local file system")
	}
	return names
}

func create(t *testing.T, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		if err := os.Symlink("nowhere", dir+"/"+name); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAListingRulesOutOnlyWhatIsNotThere(t *testing.T) {
	dir, entries := t.TempDir(), []string{"main.tf", ".terraform", "a", "Key.PEM", strings.Repeat("n", 255)}
	create(t, dir, entries...)
	listing := NewListing(dir)
	defer listing.Close()
	names := settled(t, listing)
	for _, name := range append(entries, ".", "..", "MAIN.TF", "key.pem", "straße") {
		if !names.MayHave([]byte(name)) {
			t.Errorf("%q is ruled out", name)
		}
	}
	for _, name := range []string{"vpc-0123456789abcdef0", "us-west-1", "Name", "b"} {
		if names.MayHave([]byte(name)) {
			t.Errorf("%q is not ruled out", name)
		}
	}
}

func TestAListingShowsEachNewNameAtOnce(t *testing.T) {
	dir := t.TempDir()
	create(t, dir, "first")
	listing := NewListing(dir)
	defer listing.Close()
	for i := range 200 {
		name := fmt.Sprint("made", i, strings.Repeat("x", i))
		if i%50 == 0 && settled(t, listing).MayHave([]byte(name)) {
			t.Errorf("%s is not ruled out before it is made", name)
		}
		if create(t, dir, name); !listing.Now().MayHave([]byte(name)) {
			t.Fatalf("%s is ruled out", name)
		}
	}
}

func TestAListingThatIsNotSureRulesNothingOut(t *testing.T) {
	many := make([]string, mostListed+1)
	for i := range many {
		many[i] = fmt.Sprint(i)
	}
	for what, entries := range map[string][]string{"too many names": many, "a name with two spellings": {"café"}, "closed": {"a"}} {
		dir := t.TempDir()
		create(t, dir, entries...)
		listing := NewListing(dir)
		names := settled(t, listing)
		if listing.Close(); what == "closed" {
			names = listing.Now()
		}
		if names != nil || !names.MayHave([]byte("any")) {
			t.Errorf("%s: it has names", what)
		}
	}
	if NewListing(t.TempDir()+"/missing").Now() != nil {
		t.Error("a missing directory has names")
	}
}
