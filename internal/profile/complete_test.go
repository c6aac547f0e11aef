package profile

import (
	"slices"
	"testing"

	"github.com/tfpool/tfpool/internal/reattach"
)

func TestNoEntryTakesACredentialAway(t *testing.T) {
	credentials := []string{"AWS_ACCESS_KEY_ID", "AWS_*", "A*", "*", "AWS_PROFILE", "TF_AWS_*", "HOME", "HTTPS_PROXY", "MY_TOKEN"}
	harmless := []string{"CI_*", "GITHUB_RUN_ID", "AWS"}
	p, skipped := Complete("hashicorp/aws", Profile{IgnoredVariables: slices.Concat(credentials, harmless), SecretVariables: []string{"MY_TOKEN"}})
	if !slices.Equal(skipped, credentials) || !slices.Equal(p.IgnoredVariables, harmless) {
		t.Errorf("skipped %q, and kept %q", skipped, p.IgnoredVariables)
	}
}

func TestAProfileOfOnesOwnKeepsTheBuiltInCare(t *testing.T) {
	for _, shipped := range builtin {
		want := shipped.profile
		got, _ := Complete(reattach.Source(shipped.namespaces[0]+"/"+shipped.name), Profile{})
		for i, list := range want.lists() {
			if !slices.Equal(*got.lists()[i], *list) {
				t.Errorf("%s has %q in place of %q", shipped.name, *got.lists()[i], *list)
			}
		}
		if got.Private != want.Private || got.Unpooled != want.Unpooled || got.TokenLifetime != want.TokenLifetime {
			t.Errorf("%s: %+v", shipped.name, got)
		}
	}
}
