//go:build !linux

package guardian

import "os"

// Hold finds no CLI.
func (*Guardian) Hold() int { return 0 }

func discardBacklog(*os.File) {}
