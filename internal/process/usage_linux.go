package process

import (
	"os"

	"github.com/prometheus/procfs"
)

// MemoryOf returns a process's resident memory in bytes, without shared pages. Those are
// mostly the executable, which processes share and the kernel can drop.
func MemoryOf(pid int) int64 {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	pages, _ := proc.Statm()
	return int64(pages.Resident-pages.Shared) * int64(os.Getpagesize())
}

func cpuTicksOf(pid int) uint {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	stat, _ := proc.Stat()
	return stat.UTime + stat.STime
}
