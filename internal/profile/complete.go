package profile

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/tfpool/tfpool/internal/environ"
	"github.com/tfpool/tfpool/internal/reattach"
)

// everyProvidersCredentials decide where any provider looks for its identity, whom it
// talks to, or whom it trusts.
var everyProvidersCredentials = []string{
	"HOME", "USER", "PATH", "XDG_CONFIG_HOME", "SSH_AUTH_SOCK", "SSL_CERT_FILE", "SSL_CERT_DIR",
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
}

// lists returns the lists of a profile that can only make tfpool more careful.
func (p *Profile) lists() []*[]string {
	return []*[]string{
		&p.TokenLifetimeSettings, &p.IdentityFiles, &p.HelperSigns, &p.HelperSettings, &p.PrivateSettings, &p.PrivateTypes,
		&p.RotatingVariables, &p.RotatingAttributes, &p.SecretVariables, &p.DirectoryTypes,
		&p.LoginSettings, &p.LoginSigns, &p.SectionSettings, &p.CredentialVariables, &p.ReplyVariables, &p.FileSettings, &p.RequiredFiles,
	}
}

// Complete adds to a profile all that the provider's built-in one is careful about.
// It also takes out, and returns, the ignored variables that could match a credential.
func Complete(source reattach.Source, p Profile) (_ Profile, skipped []string) {
	shipped := Builtin(source)
	for i, list := range shipped.lists() {
		own := p.lists()[i]
		*own = append(*list, slices.DeleteFunc(slices.Clone(*own), func(item string) bool { return slices.Contains(*list, item) })...)
	}
	p.TokenLifetime = cmp.Or(p.TokenLifetime, shipped.TokenLifetime)
	if !p.Vouched { // it was not made from the built-in profile, so its author has not switched these off
		p.Private, p.Unpooled = p.Private || shipped.Private, p.Unpooled || shipped.Unpooled
	}
	p.Vouched = p.Vouched || p.Portable || shipped.Vouched

	var kept []string
	for _, entry := range p.IgnoredVariables {
		if IsCredential(&p, entry) {
			skipped = append(skipped, entry)
		} else {
			kept = append(kept, entry)
		}
	}
	p.IgnoredVariables = kept
	return p, skipped
}

// IsCredential reports whether a variable, or any that a pattern matches, can change whom the provider acts as.
func IsCredential(p *Profile, pattern string) bool {
	credentials := slices.Concat(everyProvidersCredentials, p.CredentialVariables, p.SecretVariables, p.RotatingVariables)
	for _, setting := range slices.Concat(p.LoginSettings, p.SectionSettings, p.HelperSettings, p.PrivateSettings, p.TokenLifetimeSettings) {
		if variable, ok := strings.CutPrefix(setting, "$"); ok {
			variable, _, _ = strings.Cut(variable, "=")
			credentials = append(credentials, variable)
		}
	}
	for _, file := range slices.Concat(p.IdentityFiles, p.RequiredFiles) {
		os.Expand(file, func(variable string) string {
			credentials = append(credentials, variable)
			return ""
		})
	}
	return slices.ContainsFunc(credentials, func(credential string) bool {
		return environ.Matches([]string{credential}, pattern) || environ.Matches([]string{pattern}, credential)
	})
}
