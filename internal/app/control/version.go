package control

import "runtime/debug"

// stamped is set by the linker in a release.
var stamped string

// Version returns the release, or what the Go toolchain knows of the checkout.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && stamped == "" {
		return info.Main.Version
	}
	return stamped
}
