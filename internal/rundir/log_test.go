package rundir

import (
	"bytes"
	"os"
	"testing"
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
