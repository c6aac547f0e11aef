// Package profile holds what tfpool knows about each provider, as data.
package profile

import (
	"slices"
	"time"

	"github.com/tfpool/tfpool/internal/reattach"
)

// DefaultMaxAge applies where a profile sets none. It is shorter than the
// tokens that providers commonly hold.
const DefaultMaxAge = 5 * time.Minute

// Profile describes one provider. The zero value is the cautious one, which a
// provider without a profile gets. Lists of variables may use a trailing "*".
type Profile struct {
	// Portable allows one backend to serve runs in different directories.
	Portable bool
	// CachesNoReads allows a backend to be used again after a write.
	CachesNoReads bool
	// MaxAge is how long a backend takes new sessions.
	MaxAge time.Duration

	// IdentityFiles are read without being named. They may use "~", "$NAME" and "*".
	IdentityFiles []string
	// HelperSigns are words in an identity file, in lower case, that mean a
	// helper program or further files.
	HelperSigns []string
	// RotatingVariables and RotatingAttributes name token files that are
	// rewritten in place for the same identity.
	RotatingVariables  []string
	RotatingAttributes []string
	// SecretVariables matter to the schema and to validation only as set or unset.
	SecretVariables []string
	// IgnoredVariables are left out of portable keys, beyond the built-in list.
	IgnoredVariables []string
	// DirectoryTypes may read or write the working directory.
	DirectoryTypes []string
}

// Builtin returns the profile that ships for a provider, or the zero Profile.
func Builtin(source reattach.Source) Profile {
	for _, entry := range builtin {
		if slices.Contains(entry.sources, source) {
			return entry.profile
		}
	}
	return Profile{}
}
