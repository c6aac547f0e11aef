package settings

import (
	"fmt"
	"os"

	"github.com/tfpool/tfpool/internal/reattach"
)

// What upjet's images export. While it has the path, upjet shares a provider process of its own.
const (
	UpjetPathVariable    = "TERRAFORM_NATIVE_PROVIDER_PATH"
	upjetSourceVariable  = "TERRAFORM_PROVIDER_SOURCE"
	upjetVersionVariable = "TERRAFORM_PROVIDER_VERSION"
)

// AddUpjetProvider serves an upjet image's provider, unless a setting names
// it, and reports whether there is one.
func (s *Settings) AddUpjetProvider() (bool, error) {
	path, address := os.Getenv(UpjetPathVariable), os.Getenv(upjetSourceVariable)
	if path == "" || address == "" {
		return false, nil
	}
	source, err := reattach.ParseSource(address)
	if err != nil {
		return false, fmt.Errorf("%s is not a source address: write it as in required_providers, such as hashicorp/aws", upjetSourceVariable)
	}
	if !s.providers.has(source) {
		s.providers = append(s.providers, namedProvider{source, path})
		if s.versions[source] == "" {
			s.versions[source] = os.Getenv(upjetVersionVariable)
		}
	}
	return true, nil
}
