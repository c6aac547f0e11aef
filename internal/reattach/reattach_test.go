package reattach

import (
	"maps"
	"testing"
)

// Rewrite must keep the user's entries and add the run's, or leave a malformed value as it is.
func FuzzRewrite(f *testing.F) {
	f.Add(`{"a/b": {"Pid": 1, "Addr": {"String": "/x"}, "Newer": 1}, "c/d": {"TfpoolRun": true}}`)
	f.Add(`null`)
	f.Add(`{`)
	f.Fuzz(func(t *testing.T, value string) {
		added, isStale := Entries{"e/f": NewEntry(6, 2, "/y")}, func(entry Entry) bool { return entry.ForOneRun }
		got, want := Rewrite(value, isStale, added.String()), Entries{}
		maps.Copy(want, Parse(value))
		maps.DeleteFunc(want, func(_ string, entry Entry) bool { return isStale(entry) })
		maps.Copy(want, added)
		if malformed := value != "" && Parse(value) == nil; malformed && got != value || !malformed && !maps.Equal(Parse(got), want) {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
