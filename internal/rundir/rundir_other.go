//go:build !linux

package rundir

import (
	"fmt"
	"os"
	"runtime"
)

func tryLock(*os.File) error { return fmt.Errorf("only Linux can serve, not %s", runtime.GOOS) }
