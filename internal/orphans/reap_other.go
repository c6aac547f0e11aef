//go:build !linux

package orphans

import "context"

// Reap does nothing.
func Reap(context.Context) {}
