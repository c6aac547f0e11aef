package proxy

import (
	"testing"
	"time"

	"github.com/tfpool/tfpool/internal/limittest"
)

func TestTheMostTimingsThatAwaitAReport(t *testing.T) {
	limittest.BothSides(t, "timings", 10000, 8<<20, func(count int) bool {
		o := &outbox{timings: true}
		for range count {
			o.noteCall(time.Second, nil)
		}
		return len(o.calls) == count
	})
}
