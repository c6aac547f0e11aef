package caller

import "github.com/prometheus/procfs"

// Intake returns how many bytes the caller has read so far, from files and sockets, and how
// many it holds in memory. Each is 0 if the kernel does not say.
func (c *Caller) Intake() (read, held uint64) {
	proc, err := procfs.NewProc(c.pid)
	if err != nil {
		return 0, 0
	}
	io, _ := proc.IO()
	status, _ := proc.NewStatus()
	return io.RChar, status.RssAnon
}
