package describe

import (
	"strings"
	"testing"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/proxy"
)

func TestANameCannotForgeALineOfTheStatus(t *testing.T) {
	const forged = "x\nFORGED\x1b[2J"
	text := Status(control.Status{Fallbacks: control.Fallbacks{Reasons: []string{forged}}, Status: proxy.Status{
		Dir:       forged,
		Providers: []proxy.ProviderStatus{{Path: forged}},
		Account:   proxy.Account{Avoidable: []proxy.Cost{{Cause: forged}}, Expected: []proxy.Cost{{Cause: forged}}},
		Schemas:   proxy.SchemaStatus{Reasons: []proxy.WholeSchema{{Reason: forged}}},
	}})
	if strings.Contains(text, "\nFORGED") || strings.Contains(text, "\x1b") || strings.Count(text, "FORGED") != 6 {
		t.Error(text)
	}
}
