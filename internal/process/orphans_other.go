//go:build !linux

package process

import "context"

// ReapOrphans does nothing.
func ReapOrphans(context.Context) {}
