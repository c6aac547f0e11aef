package describe

import (
	"strings"
	"testing"

	"github.com/tfpool/tfpool/internal/ledger"
)

func TestAnAccountSaysNoneOnlyIfThatIsTrueAndLeavesOutSmallAdvice(t *testing.T) {
	small := ledger.Cost{Work: "new process", Cure: "a small cure", Seconds: 0.4, RunSeconds: 10}
	large := ledger.Cost{Work: "hash", Cure: "a large cure", Seconds: 0.5, RunSeconds: 10}
	untimed := ledger.Cost{Work: ledger.PlainRun, Cure: "a plain run's cure", RunSeconds: 10}
	for want, costs := range map[string][]ledger.Cost{
		"Avoidable costs: none\n":                        nil,
		"Avoidable costs: 400ms, in parts that are each": {small},
		"cure: a large cure\n    400ms  in parts":        {small, large},
		"first:\nnot timed":                              {large, untimed},
	} {
		var account ledger.Account
		for _, cost := range costs {
			ledger.Add(&account, ledger.AccountOf(cost))
		}
		if text := Account(account); !strings.Contains(text, want) || strings.Contains(text, small.Cure) {
			t.Errorf("want %q, and no small cure, in:\n%s", want, text)
		}
	}
}
