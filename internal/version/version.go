// Package version knows which release this program is.
package version

import "runtime/debug"

// stamped is set by the linker in a release.
var stamped string

// String returns the release, or what the Go toolchain knows of the checkout.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && stamped == "" {
		return info.Main.Version
	}
	return stamped
}
