// Package profile holds what tfpool knows about each provider, as data.
package profile

import (
	"path"
	"slices"
	"time"
)

// DefaultMaxAge applies where a profile sets none. It is shorter than the life
// of the tokens that providers commonly hold.
const DefaultMaxAge = 5 * time.Minute

// Profile describes one provider. proxy.Profile has the same fields, and documents each.
type Profile struct {
	Unpooled              bool
	Private               bool
	Portable              bool
	CachesNoReads         bool
	MaxAge                time.Duration
	TokenLifetime         time.Duration
	TokenLifetimeSettings []string
	IdentityFiles         []string
	HelperSigns           []string
	HelperSettings        []string
	PrivateSettings       []string
	PrivateTypes          []string
	RotatingVariables     []string
	RotatingAttributes    []string
	SecretVariables       []string
	IgnoredVariables      []string
	DirectoryTypes        []string
	Vouched               bool
	LoginSettings         []string
	LoginSigns            []string
	SectionSettings       []string
	ReplyVersions         string
	ReplyVariables        []string
	UnvalidatedAttributes []string
	PublicAttributes      []string
	CredentialVariables   []string
	FileSettings          []string
	ImportsOneType        bool
	RequiredFiles         []string
}

// IsPrivateType reports whether a session that uses a type must be private.
func (p *Profile) IsPrivateType(name string, isDataSource bool) bool {
	return matchesType(p.PrivateTypes, name) || isDataSource && matchesType(p.PrivateTypes, "data."+name)
}

// IsDirectoryType reports whether a type may use the working directory.
func (p *Profile) IsDirectoryType(name string) bool { return matchesType(p.DirectoryTypes, name) }

func matchesType(patterns []string, name string) bool {
	return name != "" && slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches
	})
}
