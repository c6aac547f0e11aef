// Package caller reads, from the kernel, who is at the other end of a socket.
package caller

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/tfpool/tfpool/internal/environ"
)

// The reasons for which a caller is refused. Each error from Read wraps one.
var (
	ErrOtherUser      = errors.New("the caller is another user")
	ErrOtherNamespace = errors.New("the caller is in another namespace")
	ErrUnreadable     = errors.New("the caller's context cannot be read")
)

// Peer is the process that opened a connection. Pid is 0 if it is in a pid
// namespace that this process cannot see into.
type Peer struct {
	Pid, UID int
}

// ID names one process for all time: pids are reused, with another start time.
type ID struct {
	Pid     int
	Started uint64
}

// Caller is what a provider would inherit if the CLI launched it.
type Caller struct {
	Env       environ.Environ
	Dir       string
	DirInfo   fs.FileInfo
	Umask     int
	Args      []string
	Ancestors []int
}

// Path resolves a name as the caller would. It does not clean the result,
// since "link/.." need not be ".".
func (c *Caller) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return c.Dir + string(filepath.Separator) + name
}
