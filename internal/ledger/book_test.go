package ledger

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestSavingsOutliveEveryDaemonAndCostsLastADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		book := Book(filepath.Join(t.TempDir(), "book"))
		saving := func(seconds float64) Account {
			account := AccountOf(Cost{Work: "hash", Cure: "a cure", Seconds: 1})
			account.Saved = map[string]float64{"hash": seconds}
			return account
		}
		check := func(what string, daemonRuns bool, saved float64, costs int) {
			t.Helper()
			if got := book.Read(daemonRuns); got.Saved["hash"] != saved || len(got.Avoidable) != costs {
				t.Errorf("%s: got %+v, want %v seconds saved and %d costs", what, got, saved, costs)
			}
		}
		// The first book is damaged, and the first daemon is killed after two notes.
		if err := errors.Join(os.WriteFile(string(book), []byte("{"), 0o600), book.Add(saving(1)),
			book.NoteDaemon(saving(5)), book.NoteDaemon(saving(10)), book.BeginDaemon(), book.NoteDaemon(saving(100))); err != nil {
			t.Fatal(err)
		}
		check("beside a daemon, which knows its own part", true, 11, 1)
		check("with no daemon", false, 111, 1)
		time.Sleep(costsLast + time.Second)
		check("a day later", false, 111, 0)
	})
}
