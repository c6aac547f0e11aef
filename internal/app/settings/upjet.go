package settings

import (
	"cmp"
	"fmt"
	"os"

	"github.com/tfpool/tfpool/internal/catalog"
	"github.com/tfpool/tfpool/internal/reattach"
)

// What upjet's images export. While it has the path, upjet shares a provider process of its own.
const (
	upjetPathVariable    = "TERRAFORM_NATIVE_PROVIDER_PATH"
	upjetSourceVariable  = "TERRAFORM_PROVIDER_SOURCE"
	upjetVersionVariable = "TERRAFORM_PROVIDER_VERSION"
)

// AddUpjetProvider serves an upjet image's provider, unless a setting names it.
func (s *Settings) AddUpjetProvider() error {
	path, address := os.Getenv(upjetPathVariable), os.Getenv(upjetSourceVariable)
	if path == "" || address == "" {
		return nil
	}
	source, sourceErr := reattach.ParseSource(address)
	if _, err := catalog.OpenExecutable(path); err != nil || sourceErr != nil {
		return fmt.Errorf("%s and %s name no provider program: correct them, or put the shim on PATH", upjetPathVariable, upjetSourceVariable)
	}
	s.upjetSource = source
	if !s.providers.has(source) {
		s.providers = append(s.providers, namedProvider{source, path})
		s.versions[source] = cmp.Or(s.versions[source], os.Getenv(upjetVersionVariable))
	}
	return os.Unsetenv(upjetPathVariable) // or the controller would bypass the pool
}
