package safefile_test

import (
	"errors"
	"os"
	"testing"

	"github.com/tfpool/tfpool/internal/safefile"
)

func TestASealOutlastsLinksAndNothingElse(t *testing.T) {
	path := t.TempDir() + "/file"
	stamp := func(err error, path string) safefile.Stamp {
		t.Helper()
		info, statErr := os.Stat(path)
		if err := errors.Join(err, statErr); err != nil {
			t.Fatal(err)
		}
		return safefile.StampOf(info)
	}
	sealed := stamp(errors.Join(os.WriteFile(path, []byte("one"), 0o644), safefile.Seal(path)), path)
	if linked := stamp(os.Link(path, path+"2"), path+"2"); !sealed.Sealed() || linked != sealed {
		t.Errorf("a link changed the stamp from %+v to %+v", sealed, linked)
	}
	info, _ := os.Stat(path)
	if stamp(errors.Join(os.WriteFile(path+"3", []byte("one"), 0o644), os.Chtimes(path+"3", info.ModTime(), info.ModTime())), path+"3").Sealed() {
		t.Error("a copy with the same time is sealed")
	}
	if written := stamp(os.WriteFile(path+"2", []byte("two"), 0o644), path); written.Sealed() || written == sealed {
		t.Errorf("a write through a link left the stamp %+v", written)
	}
}
