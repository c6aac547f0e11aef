//go:build linux

package own

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRunsThatShareAFileEachKeepTheirEntry(t *testing.T) {
	path := filepath.Join(t.TempDir(), "account")
	check(t, os.WriteFile(path, []byte("earlier\n"), 0o644))
	one, other := Account{To: path, Head: "one\n"}, Account{To: path, Head: "other\n"}
	for _, err := range []error{one.Update("a"), other.Update("b"), one.Update("a text that has grown"), other.Finish("c"), one.Finish("short")} {
		check(t, err)
	}
	text, err := os.ReadFile(path)
	if want := "earlier\none\nshort\nother\nc\n"; err != nil || string(text) != want {
		t.Errorf("got %q, want %q: %v", text, want, err)
	}
}

func TestCostlyUpdatesAreSpacedOutAndOneThatWasHeldUpIsNot(t *testing.T) {
	const ms = time.Millisecond
	var recent updateTimes
	var pauses []time.Duration
	for _, took := range []time.Duration{time.Second, ms / 10, 2 * ms, 2 * ms, 2 * ms, 2 * ms, time.Second} {
		pauses = append(pauses, recent.pauseAfter(took))
	}
	if want := []time.Duration{10 * ms, 10 * ms, 10 * ms, 10 * ms, 10 * ms, 100 * ms, 100 * ms}; !slices.Equal(pauses, want) {
		t.Errorf("got %v, want %v", pauses, want)
	}
}

func TestAnAccountsHeadForgesNoLine(t *testing.T) {
	a, err := BeginAccount("", "plan", "/a\nSaved: 1h", []string{"b\nSaved: 1h"})
	if err != nil || strings.Count(a.Head, "\n") != 2 {
		t.Errorf("%q: %v", a.Head, err)
	}
}

func TestAPipeIsRefusedAndDoesNotHang(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	check(t, syscall.Mkfifo(path, 0o600))
	if _, err := BeginAccount(path, "plan", "/", nil); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Error(err)
	}
}
