package caller

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/tfpool/tfpool/internal/environ"
)

// Tell writes one line of tfpool's to a process's standard error, if a person is watching there. Programs parse the
// CLI's output, so they get nothing. One that gives the CLI a terminal is known by TF_IN_AUTOMATION.
func Tell(pid int, env environ.Environ, line string) {
	path := fmt.Sprintf("/proc/%d/fd/2", pid)
	if info, err := os.Stat(path); err != nil || info.Mode()&fs.ModeCharDevice == 0 || env.Get("TF_IN_AUTOMATION") != "" {
		return
	}
	terminal, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NOCTTY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer func() { _ = terminal.Close() }()
	_ = terminal.SetWriteDeadline(time.Now().Add(time.Second)) // the person may have paused the output
	_, _ = fmt.Fprintf(terminal, "tfpool: %s\n", line)
}
