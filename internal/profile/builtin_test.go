package profile_test

import (
	"testing"

	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/workspace"
)

// A major version is covered only once its source has been read for the variables and
// attributes that its schema and validation depend on, and for what its imports give.
func TestRepliesAreListedOnlyForTheMajorVersionsThatWereChecked(t *testing.T) {
	google := map[string]bool{"4.85.0": false, "5.0.0": true, "7.45.0": true, "8.0.0": true, "9.0.0": false}
	for source, versions := range map[reattach.Source]map[string]bool{
		"hashicorp/aws":         {"3.76.1": false, "4.0.0": true, "6.46.0": true, "7.0.0": false},
		"hashicorp/azurerm":     {"2.99.0": false, "3.0.0": true, "4.74.0": true, "5.0.0": true, "5.2.0": true, "6.0.0": false},
		"hashicorp/google":      google,
		"hashicorp/google-beta": google,
	} {
		for version, want := range versions {
			if got, err := workspace.Meets(version, profile.Builtin(source).ReplyVersions); got != want || err != nil {
				t.Errorf("%s %s: covered is %t, want %t (error: %v)", source, version, got, want, err)
			}
		}
	}
}
