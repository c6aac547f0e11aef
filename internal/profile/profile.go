// Package profile holds what tfpool knows about each provider, as data.
//
// Profile is part of the public API, so what is worked out from one is in functions and not in methods.
package profile

import (
	"path"
	"slices"
	"time"
)

// DefaultMaxAge applies where a profile sets none. It is shorter than the life
// of the tokens that providers commonly hold.
const DefaultMaxAge = 5 * time.Minute

// Profile is what tfpool knows about a provider. With the zero Profile, nobody
// vouches for the provider, and each of its sessions gets a private backend.
//
// Names of variables may end in "*", and names of types may hold it anywhere. A setting is an attribute of
// the provider block or a "$VARIABLE". It may end in "*", or be followed by
// "=value" or "=prefix*".
//
// For a provider with a built-in profile, the built-in lists always count as
// well, so a Profile cannot drop an identity file from the key.
type Profile struct {
	// Unpooled leaves the provider to the CLI. If it is given to Add, it is Private instead.
	Unpooled bool
	// Private gives each session a backend of its own.
	Private bool
	// Portable says that the provider reads nothing in the working directory unless
	// a call names it, so one backend may serve many directories. It implies Vouched.
	Portable bool
	// CachesNoReads keeps shared backends in use after a write under the same provider block.
	CachesNoReads bool
	// MaxAge is how long a shared backend takes new sessions. The default is 5 minutes.
	MaxAge time.Duration
	// TokenLifetime is the life of a token that the provider gets once and never
	// renews. A backend takes new sessions for a tenth of it.
	TokenLifetime time.Duration
	// TokenLifetimeSettings give that life in seconds. The first one that is set counts.
	TokenLifetimeSettings []string

	// IdentityFiles are the files that the provider reads without being told to.
	// They may use "~" and "$NAME", and "*" in their last part.
	IdentityFiles []string
	// HelperSigns are words in an identity file which mean that the identity comes
	// from a helper program, an agent or further files. The session is then private.
	HelperSigns []string
	// HelperSettings are settings that mean the same.
	HelperSettings []string
	// PrivateSettings make a session private for any other reason.
	PrivateSettings []string
	// PrivateTypes hand out tokens, hold leases or have side effects when they are
	// read. A session that uses one is private, so its reads are never repeated.
	// With "data." before it, a name means only the data source.
	PrivateTypes []string
	// RotatingVariables name token files that are rewritten for the same identity.
	// Such a file counts in the key by its contents, like any other, but a run does
	// not fail if the file changes before the run needs a second backend.
	RotatingVariables []string
	// RotatingAttributes are attributes of the provider block that name such files.
	RotatingAttributes []string
	// SecretVariables count for remembered schemas and validations only as set or unset.
	SecretVariables []string
	// IgnoredVariables reach neither the key nor the provider. An entry that could
	// match a credential variable is skipped, with a warning.
	IgnoredVariables []string
	// DirectoryTypes may read or write the working directory, so their calls run there.
	DirectoryTypes []string

	// Vouched says that commands which only read may share the provider's backends.
	// A provider that is given to Add is always vouched for.
	Vouched bool
	// LoginSettings give the provider its credentials outright. If there are any, and
	// none is set, the provider is taken to ask a server or a program, and the session is private.
	LoginSettings []string
	// LoginSigns are words in an identity file that count as a LoginSetting does.
	LoginSigns []string
	// SectionSettings choose the section of an INI file in which a LoginSign must stand.
	// The first that is set counts, or else "default". If that is an attribute, the
	// variables among LoginSettings do not count.
	SectionSettings []string
	// ReplyVersions is a version constraint, such as ">= 4, < 7". For those versions, the next
	// three lists and SecretVariables say all that schemas and validations depend on. For
	// others, every variable, identity file and attribute counts.
	ReplyVersions string
	// ReplyVariables can change a schema or a validation by their values.
	ReplyVariables []string
	// UnvalidatedAttributes of the provider block are never looked at by its validation.
	UnvalidatedAttributes []string
	// PublicAttributes of the provider block are never secret, so a validation that depends
	// on no others is remembered in a form that other machines can use.
	PublicAttributes []string
	// CredentialVariables can change whom the provider acts as, so they are never ignored.
	CredentialVariables []string
	// FileSettings name a file that the provider reads in place of one of IdentityFiles, in the form
	// "~/.aws/config=$AWS_CONFIG_FILE". For each file, the first that is set counts. A LoginSign counts
	// only in the files that are read in the end.
	FileSettings []string
	// ImportsOneType says that, in ReplyVersions, an import gives only resources of the type
	// that was asked for. The "import" command then gets a trimmed schema too.
	ImportsOneType bool
	// RequiredFiles are IdentityFiles that must all exist for a session to be shared. They are for a
	// provider that searches for its login, where it is not known where the search would go on.
	RequiredFiles []string

	// MaxCalls and MaxCallsPerSecond, if set, limit the calls that can reach the provider's API: those
	// in flight at once, and those that begin each second. They hold for each run, and for all runs with one key.
	MaxCalls          int
	MaxCallsPerSecond float64
}

// IsPrivateType reports whether a session that uses a type must be private.
func IsPrivateType(p *Profile, name string, isDataSource bool) bool {
	return matchesType(p.PrivateTypes, name) || isDataSource && matchesType(p.PrivateTypes, "data."+name)
}

// IsDirectoryType reports whether a type may use the working directory.
func IsDirectoryType(p *Profile, name string) bool { return matchesType(p.DirectoryTypes, name) }

func matchesType(patterns []string, name string) bool {
	return name != "" && slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := path.Match(pattern, name)
		return matches
	})
}
