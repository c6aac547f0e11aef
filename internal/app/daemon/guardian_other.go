//go:build !linux

package daemon

import "os"

// Hold finds no CLI.
func (*guardian) Hold() int { return 0 }

func discardBacklog(*os.File) {}

// Terminate does nothing.
func (*guardian) Terminate() {}
