package install

import (
	"fmt"
	"testing"
)

func TestOnlyWarningsThatTheUsersInitWouldLackAreRelayed(t *testing.T) {
	const output = `Initializing provider plugins...

Warning: Additional provider information from registry

It is archived.

Warning: Deprecated block

  on main.tf line 1:

Warning: Provider development overrides are in effect

Some are.

Warning: Incomplete lock file information for providers

These:
  - hashicorp/null
  - example.com/a/b

End.

Terraform has been successfully initialized!
`
	found := warningsIn(output)
	for want, complete := range map[string][]string{
		" {Incomplete lock file information for providers These:\n  - example.com/a/b\n\nEnd.}": {"registry.terraform.io/hashicorp/null"},
		"": {"registry.terraform.io/hashicorp/null", "example.com/a/b"},
	} {
		if got := fmt.Sprint(withoutComplete(found, complete)); got != "[{Additional provider information from registry It is archived.}"+want+"]" {
			t.Errorf("with %q complete: %q", complete, got)
		}
	}
}
