package proxy

import (
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/reattach"
	"github.com/tfpool/tfpool/internal/server"
	"github.com/tfpool/tfpool/internal/sharing"
)

// Config holds a Proxy's settings. The zero value is usable.
type Config = server.Config

// Share says which runs may use one backend at the same time.
type Share = sharing.Share

const (
	// ShareReads shares among commands that only read, through providers that are vouched for.
	ShareReads = sharing.AmongReads
	// ShareAll vouches for every provider, and shares among commands that write too.
	ShareAll = sharing.AmongAll
	// ShareNone starts a process for each session.
	ShareNone = sharing.AmongNone
)

// What a zero field of Config means.
const (
	DefaultShare            = server.DefaultShare
	DefaultMaxBackends      = server.DefaultMaxBackends
	DefaultMaxBackendMemory = server.DefaultMaxBackendMemory
	DefaultFreezeTimeout    = server.DefaultFreezeTimeout
	DefaultIdleTimeout      = server.DefaultIdleTimeout
	DefaultQueueTimeout     = server.DefaultQueueTimeout
)

// Provider is a program to serve.
type Provider = server.Provider

// Launch is a process that is about to become, or to start, the CLI.
type Launch = server.Launch

// Admission holds until the process of its Launch exits.
type Admission = server.Admission

// Profile is what tfpool knows about a provider. With the zero Profile, nobody vouches for the provider, and each of its
// sessions gets a private backend. The manual's page on providers describes each field.
type Profile = profile.Profile

// BuiltinProfile returns a copy of the profile that ships for a source address,
// such as "hashicorp/aws". For any other provider it returns the zero Profile.
func BuiltinProfile(source string) Profile {
	parsed, _ := reattach.ParseSource(source) // a malformed address has no profile
	return profile.Builtin(parsed)
}
