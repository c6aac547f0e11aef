package server

import (
	"testing"

	"github.com/tfpool/tfpool/internal/ledger"
	"github.com/tfpool/tfpool/internal/limittest"
)

func TestTheMostTimingsThatAwaitAReport(t *testing.T) {
	limittest.BothSides(t, "timings", 10000, 8<<20, func(count int) bool {
		o := &outbox{keepsCalls: true}
		for range count {
			o.noteCall(ledger.Measurement{})
		}
		return len(o.calls) == count
	})
}
