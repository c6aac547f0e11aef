//go:build !linux

package rundir

import (
	"errors"
	"os"
)

func newMemoryFile() (*os.File, error) { return nil, errors.ErrUnsupported }
