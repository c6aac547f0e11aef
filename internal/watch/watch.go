// Package watch records which files, programs, ports and locks a provider uses. It
// has the kernel report each such system call, by seccomp user notification, which needs no privilege.
package watch

import "errors"

// Command is the hidden command that installs the filter and then becomes the provider.
const Command = "watched"

// ErrUnavailable is wrapped by the errors of Check.
var ErrUnavailable = errors.New("providers cannot be watched here")

// maxFiles is far above the few hundred that a plan uses.
const maxFiles = 100000

// Evidence is what the watched processes did. It holds names, and no contents.
type Evidence struct {
	// Files are by absolute path. They leave out those of the programs that the provider ran.
	Files map[string]File
	// Programs are paths. Ports are the addresses that it listened at, but for its socket for the CLI.
	Programs, Ports, Locks []string
	// Agents are the Unix sockets and the metadata addresses that it connected to.
	Agents []string
	// Incomplete is set if some system call could not be read.
	Incomplete bool
}

// File says what was done with one path.
type File struct {
	// Found says whether it existed when it was first used.
	Found bool
	// Listed is set for a directory that was opened.
	Listed  bool
	Written bool
	// Unasked is set if it was ever used at a moment when the Watcher's asked function did not accept it.
	Unasked bool
	// Temporary is set if it was made under a name that had to be new.
	Temporary bool
}
