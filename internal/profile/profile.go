// Package profile holds what tfpool knows about each provider, as data.
package profile

import (
	"slices"
	"strings"
	"time"

	"github.com/tfpool/tfpool/internal/reattach"
)

// DefaultMaxAge applies where a profile sets none. It is shorter than the
// tokens that providers commonly hold.
const DefaultMaxAge = 5 * time.Minute

// Profile describes one provider. The zero value is the cautious one, which a
// provider without a profile gets. Lists of variables and of types may use a
// trailing "*". A setting is an "attribute" or a "$VARIABLE", perhaps with "=value".
type Profile struct {
	// Unpooled leaves the provider to the CLI. Where tfpool has to serve it, it is Private.
	Unpooled bool
	// Private gives each session a process of its own.
	Private bool
	// Portable allows one backend to serve runs in different directories.
	Portable bool
	// CachesNoReads allows a backend to be used again after a write.
	CachesNoReads bool
	// MaxAge is how long a backend takes new sessions.
	MaxAge time.Duration
	// TokenLifetime is that of a token which the provider never renews. The first
	// of TokenLifetimeSettings that is set gives it instead, in seconds.
	TokenLifetime         time.Duration
	TokenLifetimeSettings []string

	// IdentityFiles are read without being named. They may use "~", "$NAME" and "*".
	IdentityFiles []string
	// HelperSigns are words in an identity file, in lower case, that mean a
	// helper program or further files.
	HelperSigns []string
	// HelperSettings mean the same when they are set.
	HelperSettings []string
	// PrivateSettings and PrivateTypes make a session Private.
	PrivateSettings []string
	PrivateTypes    []string
	// RotatingVariables and RotatingAttributes name token files that are
	// rewritten in place for the same identity.
	RotatingVariables  []string
	RotatingAttributes []string
	// SecretVariables matter to the schema and to validation only as set or unset.
	SecretVariables []string
	// IgnoredVariables reach no key and no backend.
	IgnoredVariables []string
	// DirectoryTypes may read or write the working directory.
	DirectoryTypes []string
}

// Builtin returns the profile that ships for a provider, or the zero Profile.
func Builtin(source reattach.Source) Profile {
	if i := indexOf(source); i >= 0 {
		return builtin[i].profile
	}
	return Profile{}
}

// Names returns every address that a provider is known to be published under.
func Names(source reattach.Source) (names []reattach.Source) {
	i := indexOf(source)
	if i < 0 {
		return []reattach.Source{source}
	}
	for _, namespace := range builtin[i].namespaces {
		names = append(names, reattach.Source(namespace+"/"+builtin[i].name))
	}
	return names
}

func indexOf(source reattach.Source) int {
	namespace, name, _ := strings.Cut(string(source), "/")
	return slices.IndexFunc(builtin, func(p published) bool { return p.name == name && slices.Contains(p.namespaces, namespace) })
}
