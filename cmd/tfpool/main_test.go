package main

import (
	"strings"
	"testing"

	"github.com/tfpool/tfpool/internal/app/settings"
)

func TestEveryCommandHasAnExample(t *testing.T) {
	root := rootCommand(settings.New(), nil)
	for _, command := range append(root.Commands(), root) {
		if !command.Hidden && !strings.Contains(command.Example, command.CommandPath()) {
			t.Errorf("%s has none", command.CommandPath())
		}
	}
}
