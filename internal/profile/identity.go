package profile

import (
	"path"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/reattach"
)

// tokenVariables name files that a platform rewrites for the same identity, whichever provider reads them.
var tokenVariables = slices.Concat(aws.RotatingVariables, keycloak.RotatingVariables,
	[]string{"AZURE_FEDERATED_TOKEN_FILE", "ARM_OIDC_TOKEN_FILE_PATH", "ALIBABA_CLOUD_OIDC_TOKEN_FILE"})

// clouds maps a prefix of variables to the prefix of the providers that they belong to. Other
// providers read them only to log in through that cloud, which counts as a helper.
var clouds = map[string]string{"AWS_": "aws", "GOOGLE_": "google", "AZURE_": "azure"}

// Identifies reports whether a change of the file that a variable names can change whom a provider
// acts as. Only a built-in profile is known to list all such variables.
func Identifies(p *Profile, source reattach.Source, variable string, usesHelper bool) bool {
	switch {
	case slices.Contains(tokenVariables, variable):
		return false
	case indexOf(source) < 0:
		return true
	}
	for prefix, owner := range clouds {
		if strings.HasPrefix(variable, prefix) && !strings.HasPrefix(path.Base(string(source)), owner) && !usesHelper {
			return false
		}
	}
	return IsCredential(p, variable) && !slices.Contains(everyProvidersCredentials, variable)
}
