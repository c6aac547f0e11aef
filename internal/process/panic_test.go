package process

import (
	"strings"
	"testing"

	"github.com/tfpool/tfpool/internal/limittest"
)

func TestTheLongestPanicThatIsShownWhole(t *testing.T) {
	limittest.BothSides(t, "a panic", 16<<10, 1<<20, func(size int) bool {
		const first = "panic: x\n"
		var log panicLog
		rest := strings.Repeat("y", size-len(first))
		for _, line := range []string{"chatter\n", first, rest} {
			_, _ = log.Write([]byte(line))
		}
		if !strings.HasPrefix(log.text(), first) {
			t.Errorf("it begins with %.20q", log.text())
		}
		return log.text() == first+rest
	})
}
