package main

import (
	"strings"
	"testing"

	"github.com/tfpool/tfpool/internal/app/control"
	"github.com/tfpool/tfpool/internal/app/settings"
	"github.com/tfpool/tfpool/proxy"
)

func TestANameCannotForgeALineOfTheStatus(t *testing.T) {
	const forged = "x\nFORGED\x1b[2J"
	text := describe(control.Status{Fallbacks: control.Fallbacks{Reasons: []string{forged}}, Status: proxy.Status{
		Dir:       forged,
		Providers: []proxy.ProviderStatus{{Path: forged}},
		Sessions:  proxy.SessionStatus{Reasons: []proxy.Miss{{Detail: forged}}},
		Schemas:   proxy.SchemaStatus{Reasons: []proxy.WholeSchema{{Reason: forged}}},
	}})
	if strings.Contains(text, "\nFORGED") || strings.Contains(text, "\x1b") || strings.Count(text, "FORGED") != 5 {
		t.Error(text)
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	root := rootCommand(settings.New(), nil)
	for _, command := range append(root.Commands(), root) {
		if !command.Hidden && !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("%s has none", command.CommandPath())
		}
	}
}
