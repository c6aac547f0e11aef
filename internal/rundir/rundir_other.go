//go:build !linux

package rundir

import (
	"fmt"
	"io/fs"
	"os"
	"runtime"
)

func ownerOf(fs.FileInfo) int { return os.Geteuid() }

func tryLock(*os.File) error { return fmt.Errorf("only Linux can serve, not %s", runtime.GOOS) }

func mountOf(string) (inMemory, runsPrograms bool) { return false, false }
