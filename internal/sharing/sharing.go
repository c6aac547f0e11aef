// Package sharing decides who may share a backend. Decide is the only place
// where that is decided.
package sharing

import (
	"slices"

	"github.com/tfpool/tfpool/internal/key"
	"github.com/tfpool/tfpool/internal/profile"
	"github.com/tfpool/tfpool/internal/protocol"
	"github.com/tfpool/tfpool/internal/trim"
)

// Mode says what a session gets.
type Mode string

const (
	// Shared is a backend that any run with the same key may use.
	Shared Mode = "shared"
	// Private is a backend that serves one session and then ends.
	Private Mode = "private"
	// LeftToCLI is no backend at all: the CLI starts the provider itself.
	LeftToCLI Mode = "left to the CLI"
)

// Reason explains a Decision to a user. It never holds a value of the user's.
type Reason string

// The reasons for a shared backend.
const (
	OnlyReads Reason = "the command only reads, and the provider is vouched for"
	ShareAll  Reason = `share is "all"`
)

// The reasons for leaving a provider to the CLI.
const (
	Unpooled    Reason = "the provider's profile says unpooled"
	Wrapper     Reason = "the program behind the shim is a wrapper, which may run init: put the real CLI there, or set trust-wrapper"
	StoresState Reason = "the state is in this provider's state store, which records how the provider was supplied"
	RunsInit    Reason = "a provisioner may run init by a path, and would then install nothing: call the CLI by its name alone"
	TestAliases Reason = "under test, only the CLI knows when one of several configurations of a provider is done with"
	FewFiles    Reason = "the limit on open files may be too low for this many provider configurations: raise ulimit -Hn to 65536"
)

// The reasons for a private backend.
const (
	ShareNone       Reason = `share is "none"`
	WantsLog        Reason = "the run wants the provider's log"
	ProfilePrivate  Reason = "the provider's profile says private"
	MayWrite        Reason = "the command may write"
	UnderWrite      Reason = "a command that may write has started this one, and must not depend on the daemon"
	NotVouched      Reason = "nobody vouches for the provider"
	NotPortable     Reason = "the provider's schema may depend on the working directory"
	NamesDescriptor Reason = "the run names one of its own open files"
	MayPrompt       Reason = "a helper program may want to prompt on the run's terminal"
	Borrowed        Reason = "the package has not been copied yet, and a backend that runs from a workspace cannot stay warm"
	NoDaemon        Reason = "no daemon can serve the run"
	Helper          Reason = "the identity comes from a helper program, an agent or a file that the key does not hold"
	NoLogin         Reason = "no credentials are given, so the identity comes from a server or a program"
	LacksFile       Reason = "one of the profile's required-files is missing, so the login may be in a file that the key does not hold"
	PrivateSetting  Reason = "a setting is in use that the profile keeps private"
	Unreadable      Reason = "the provider's settings name a pipe, or cannot be read"
	PrivateType     Reason = "a type is in use that hands out a token, holds a lease or has side effects"
	HoldsState      Reason = "the session holds an ephemeral resource or a state store in the process"
	Unconfirmable   Reason = "the call is a stream or an unknown method, so its answer could not be confirmed"
	BadNews         Reason = "a reused backend reported an error or a missing object, which a new one must confirm"
	BackendLost     Reason = "the shared backend exited or froze"
	SideEffects     Reason = "the shared backend ran a program, listens on a port or holds a file lock"
	WroteFile       Reason = "the shared backend wrote a file in its working directory"
	FilesRewritten  Reason = "an identity file was rewritten while the shared backend was being configured"
	TypeNotInSchema Reason = "a declared type is missing from the remembered schema"
)

// Decision is the result of Decide.
type Decision struct {
	Mode   Mode
	Reason Reason
}

// Facts are what is known so far. More is known as a run goes on, and a session
// that has once been given a private backend never goes back to a shared one.
type Facts struct {
	// Known before the CLI starts.
	Share              Share
	Profile            *profile.Profile
	MayWrite, WantsLog bool
	// BeforeStart is set while a provider can still be left to the CLI.
	BeforeStart bool
	// Unservable is the result of WhyUnservable.
	Unservable Reason
	// UnderWrite is set if a command that may write has started this one.
	UnderWrite bool
	// NamesDescriptor and MayPrompt are set if a provider may need the caller's open files or its terminal.
	NamesDescriptor, MayPrompt bool
	// OwnProxy is set in a run's own proxy, which shares nothing. It says why the provider was sent there.
	OwnProxy Reason

	// Borrowed is set if the provider would run from a workspace, whose init fails with "text file busy" for as long as it does.
	Borrowed bool

	// Declared lists the provider's types that the configuration declares.
	Declared []trim.Declaration
	// Context is the caller's identity. It is nil before the first call.
	Context *key.Context
	// Blank is set for a call that comes before Configure.
	Blank bool
	// Method and TypeName describe the call in hand, if there is one.
	Method   *protocol.Method
	TypeName string
	// Retry is why a shared backend's answer to this call could not be used.
	Retry Reason
}

// Decide returns what a session gets, and why.
func Decide(f Facts) Decision {
	switch {
	case f.BeforeStart && f.Profile.Unpooled:
		return Decision{LeftToCLI, Unpooled}
	case f.BeforeStart && f.Unservable != "":
		return Decision{LeftToCLI, f.Unservable}

	case f.Share == AmongNone:
		return Decision{Private, ShareNone}
	case f.WantsLog:
		return Decision{Private, WantsLog}
	case f.Profile.Private || f.Profile.Unpooled:
		return Decision{Private, ProfilePrivate}
	// A token that is never renewed must last for the whole of a long apply, whatever share says.
	case f.writes() && (f.Share != AmongAll || f.Profile.TokenLifetime > 0):
		return Decision{Private, MayWrite}
	case !f.Profile.Vouched && f.Share != AmongAll:
		return Decision{Private, NotVouched}
	case f.UnderWrite && f.Share != AmongAll:
		return Decision{Private, UnderWrite}
	case f.Retry != "":
		return Decision{Private, f.Retry}
	case f.Borrowed:
		return Decision{Private, Borrowed}

	case f.NamesDescriptor:
		return Decision{Private, NamesDescriptor}
	case f.Context != nil && f.Context.Opaque:
		return Decision{Private, Unreadable}
	case f.Method != nil && (!f.Method.Known() || f.Method.Kind == protocol.Read && !f.Method.Unary()):
		return Decision{Private, Unconfirmable}
	case f.Blank && !f.Profile.Portable:
		return Decision{Private, NotPortable}

	case f.Blank: // a blank backend has not logged in, so nothing below applies
	case f.Context != nil && f.Context.Helper:
		return Decision{Private, Helper}
	case f.Context != nil && f.Context.LacksFile:
		return Decision{Private, LacksFile}
	case f.Context != nil && f.Context.PrivateSetting:
		return Decision{Private, PrivateSetting}
	case f.MayPrompt:
		return Decision{Private, MayPrompt}
	case f.Context != nil && f.Context.NoLogin && !f.BeforeStart: // the provider block may yet give one
		return Decision{Private, NoLogin}
	case f.holdsState():
		return Decision{Private, HoldsState}
	case f.usesPrivateType():
		return Decision{Private, PrivateType}
	}
	switch {
	case f.OwnProxy != "":
		return Decision{Private, f.OwnProxy}
	case f.Share == AmongAll:
		return Decision{Shared, ShareAll}
	}
	return Decision{Shared, OnlyReads}
}

func (f Facts) writes() bool {
	return f.MayWrite || f.Method != nil && f.Method.Kind == protocol.Write
}

// The next two also look at the configuration, so that a session which will need
// a private backend starts on one. A later move fails if the identity files have changed.

func (f Facts) holdsState() bool {
	return f.Method != nil && f.Method.Kind.OpensState() ||
		slices.ContainsFunc(f.Declared, func(d trim.Declaration) bool { return d.Block == "ephemeral" })
}

func (f Facts) usesPrivateType() bool {
	return profile.IsPrivateType(f.Profile, f.TypeName, f.Method != nil && f.Method.Name == "ReadDataSource") ||
		slices.ContainsFunc(f.Declared, func(d trim.Declaration) bool { return profile.IsPrivateType(f.Profile, d.Type, d.Block == "data") })
}
