// Package caller reads, from the kernel, who is at the other end of a socket.
package caller

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"time"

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

// ID identifies a process even after its pid is reused, by including its start time.
type ID struct {
	Pid     int
	Started uint64
}

// Caller is what a provider would inherit if the CLI launched it.
type Caller struct {
	Env     environ.Environ
	Dir     string
	DirInfo fs.FileInfo
	Umask   int
	Args    []string
	// Program is the caller's /proc/PID/exe, which is valid only while the caller lives.
	Program   string
	Ancestors []int
	Started   time.Time
	// Outputs are where its standard output and error go.
	Outputs []fs.FileInfo

	cwdLink string
	// pid is set by Read alone.
	pid int
}

// Path resolves a name as the caller would. It does not clean the result,
// since "link/.." need not be ".".
func (c *Caller) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return c.Dir + string(filepath.Separator) + name
}

// Home returns the caller's home directory, or "" if it has none.
func (c *Caller) Home() string {
	if home := c.Env.Get("HOME"); home != "" {
		return home
	}
	if account, err := user.Current(); err == nil {
		return account.HomeDir
	}
	return ""
}

// Located returns the caller with Dir set to the current path of its working directory,
// which may have been renamed.
func (c *Caller) Located() (*Caller, error) {
	isWorkingDir := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && os.SameFile(info, c.DirInfo)
	}
	if isWorkingDir(c.Dir) {
		return c, nil
	}
	moved := *c
	if moved.Dir, _ = os.Readlink(c.cwdLink); !isWorkingDir(moved.Dir) {
		return nil, fmt.Errorf("%w: its working directory %q was removed or cannot be reached", ErrUnreadable, c.Dir)
	}
	return &moved, nil
}

// In returns the caller as it will be after changing to dir.
func (c *Caller) In(dir string) (_ *Caller, err error) {
	moved := *c
	if moved.Dir, err = filepath.EvalSymlinks(c.Path(dir)); err == nil {
		moved.DirInfo, err = os.Stat(moved.Dir)
	}
	return &moved, err
}

// OfEachProcess reports whether a path, such as /dev/stderr, names a different file in each process.
func OfEachProcess(name string) bool {
	return strings.HasPrefix(name, "/dev/std") || strings.HasPrefix(name, "/dev/fd/") || strings.HasPrefix(name, "/proc/self/")
}

// OfCommand returns the environment, directory and arguments that cmd will have when this
// process starts it.
func OfCommand(cmd *exec.Cmd) (*Caller, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	here := &Caller{Env: environ.New(cmd.Environ()), Dir: dir, Args: cmd.Args}
	if len(here.Args) == 0 {
		here.Args = []string{cmd.Path}
	}
	return here.In(cmp.Or(cmd.Dir, "."))
}

// OfPid returns the identity and the context of a process of this user's.
func OfPid(pid int) (ID, *Caller, error) {
	id, err := Identify(Peer{Pid: pid, UID: os.Geteuid()})
	if err != nil {
		return id, nil, err
	}
	c, err := Read(id)
	return id, c, err
}

// CanReadAgain is false for a pipe, a device, and one of the caller's open files.
func (c *Caller) CanReadAgain(name string) bool {
	info, err := os.Stat(c.Path(name))
	return !OfEachProcess(name) && (err != nil || info.Mode().IsRegular())
}
