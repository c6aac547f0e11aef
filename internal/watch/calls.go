//go:build linux && (amd64 || arm64)

package watch

import (
	"maps"

	"golang.org/x/sys/unix"
)

type action int

const (
	looks action = iota
	opens
	writes
	runs
	binds
	listens
	connects
	locks
)

// call says what a system call does. Path, dir and flags are the positions of those arguments.
type call struct {
	action action
	// dir is none if a relative path is always in the working directory.
	dir, path, flags int
	// flagsInMemory is set if the argument points at the flags.
	flagsInMemory bool
}

const none = -1

// calls are the watched system calls, by number.
var calls = func() map[int32]call {
	table := map[int32]call{
		unix.SYS_OPENAT:     {action: opens, dir: 0, path: 1, flags: 2},
		unix.SYS_OPENAT2:    {action: opens, dir: 0, path: 1, flags: 2, flagsInMemory: true},
		unix.SYS_STATX:      {action: looks, dir: 0, path: 1},
		unix.SYS_FACCESSAT:  {action: looks, dir: 0, path: 1},
		unix.SYS_FACCESSAT2: {action: looks, dir: 0, path: 1},
		unix.SYS_EXECVE:     {action: runs, dir: none, path: 0},
		unix.SYS_EXECVEAT:   {action: runs, dir: 0, path: 1},
		unix.SYS_BIND:       {action: binds},
		unix.SYS_LISTEN:     {action: listens},
		unix.SYS_CONNECT:    {action: connects},
		unix.SYS_FLOCK:      {action: locks},
		unix.SYS_FCNTL:      {action: locks},
	}
	maps.Copy(table, callsOfArch)
	return table
}()
