package ledger

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// The job's next step may read the account before the proxy has seen the run end.
func TestAJournalHasEveryWaitBeforeTheRunIsClosed(t *testing.T) {
	const waits = 250
	path := filepath.Join(t.TempDir(), "journal")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	run := New(Settings{}, nil, slog.New(slog.DiscardHandler), func() {}).Open(1, time.Now(), path)
	defer run.Close()
	use := run.Use(Subject{Source: "hashicorp/aws"})
	for range waits {
		use.Waited(time.Second)
	}

	var r Reading
	r.Update(path)
	if got := r.Account(time.Minute).Expected; len(got) != 1 || got[0].Count != waits || got[0].Seconds != waits {
		t.Errorf("the account has %+v, want %d waits of a second", got, waits)
	}
}
