package own

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"github.com/tfpool/tfpool/internal/app/settings"
)

// self is this very program, even if its file has been replaced.
const self = "/proc/self/exe"

// Start launches a proxy for this process, which is about to become the CLI. The proxy inherits
// all that a provider would, but not the output: a caller may be waiting for that to be closed.
func Start(config *settings.Settings, request Request) (response Response, err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return response, fmt.Errorf("the run's own proxy did not start: %w", err)
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "own proxy"), os.NewFile(uintptr(ends[1]), "shim")
	defer func() { _ = ours.Close() }()
	cmd := &exec.Cmd{Path: self, Args: []string{"tfpool", Command}, Env: append(os.Environ(), config.ForDaemon()...), Stdin: os.Stdin, Stdout: theirs}
	if request.Account.To == settings.AccountToStderr {
		cmd.Stderr = os.Stderr
	}
	err = cmd.Start()
	if err = errors.Join(err, theirs.Close()); err == nil {
		err = errors.Join(json.NewEncoder(ours).Encode(request), json.NewDecoder(ours).Decode(&response))
	}
	if err != nil {
		return response, fmt.Errorf("the run's own proxy did not start: %w", err)
	}
	return response, nil
}
