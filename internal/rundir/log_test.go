package rundir

import (
	"bytes"
	"os"
	"testing"

	"github.com/tfpool/tfpool/internal/limittest"
)

func TestTheLogIsBoundedAndKeepsItsEnd(t *testing.T) {
	dir := t.TempDir()
	for letter := byte('a'); letter <= 'z'; letter++ {
		if _, err := LogIn(dir).Write(bytes.Repeat([]byte{letter}, MaxLogSize/4)); err != nil {
			t.Fatal(err)
		}
	}
	entries, _ := os.ReadDir(dir)
	newest, _ := os.ReadFile(string(LogIn(dir)))
	if len(entries) != 2 || len(newest) > MaxLogSize || !bytes.HasSuffix(newest, []byte("z")) {
		t.Errorf("%v, with %d bytes in the newest", entries, len(newest))
	}
}

func TestTheLongestLogThatIsNotRotated(t *testing.T) {
	limittest.BothSides(t, "a log", 4<<20, 1<<20, func(size int) bool {
		log := LogIn(t.TempDir())
		limittest.Sparse(t, string(log), "", size-1)
		if _, err := log.Write([]byte("x")); err != nil {
			t.Fatal(err)
		}
		_, err := os.Stat(string(log) + ".1")
		return os.IsNotExist(err)
	})
}
