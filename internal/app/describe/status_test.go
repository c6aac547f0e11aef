package describe

import (
	"strings"
	"testing"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/ledger"
)

func TestANameCannotForgeALineOfTheStatus(t *testing.T) {
	const forged = "x\nFORGED\x1b[2J"
	text := Status(control.Status{Pid: 1, Fallbacks: control.Fallbacks{Reasons: []string{forged}}, Status: ledger.Status{
		Dir:       forged,
		Providers: []ledger.ProviderStatus{{Path: forged}},
		Account:   ledger.Account{Avoidable: []ledger.Cost{{Cause: forged}}, Expected: []ledger.Cost{{Cause: forged}}},
		Schemas:   ledger.SchemaStatus{Reasons: []ledger.WholeSchema{{Reason: forged}}},
	}})
	if strings.Contains(text, "\nFORGED") || strings.Contains(text, "\x1b") || strings.Count(text, "FORGED") != 6 {
		t.Error(text)
	}
}
