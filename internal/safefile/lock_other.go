//go:build !unix

package safefile

import (
	"context"
	"os"
)

// Lock reports false, since this system has no locks that tfpool uses.
func Lock(context.Context, *os.File) bool { return false }
