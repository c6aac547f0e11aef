package logfile

import (
	"bytes"
	"os"
	"testing"
)

func TestTheLogIsBoundedAndKeepsItsEnd(t *testing.T) {
	dir := t.TempDir()
	for letter := byte('a'); letter <= 'z'; letter++ {
		if _, err := In(dir).Write(bytes.Repeat([]byte{letter}, MaxSize/4)); err != nil {
			t.Fatal(err)
		}
	}
	entries, _ := os.ReadDir(dir)
	newest, _ := os.ReadFile(string(In(dir)))
	if len(entries) != 2 || len(newest) > MaxSize || !bytes.HasSuffix(newest, []byte("z")) {
		t.Errorf("%v, with %d bytes in the newest", entries, len(newest))
	}
}
