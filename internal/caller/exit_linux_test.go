package caller

import (
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"
)

const endMainThread = "TEST_END_MAIN_THREAD"

// The test's child ends its main thread, and lives on in another until its standard input closes.
// That holds still a state which every Go program passes through when it exits or calls exec.
func init() {
	if os.Getenv(endMainThread) != "" {
		runtime.LockOSThread()
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			os.Exit(0)
		}()
		_, _, _ = syscall.Syscall(syscall.SYS_EXIT, 0, 0, 0)
	}
}

func TestAProcessRunsUntilItsLastThreadHasEnded(t *testing.T) {
	child := exec.Command(os.Args[0])
	child.Env = append(os.Environ(), endMainThread+"=1", "GORACE=atexit_sleep_ms=0")
	stdin, err := child.StdinPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()
	id, err := Identify(Peer{Pid: child.Process.Pid, UID: os.Geteuid()})
	if err != nil {
		t.Fatal(err)
	}
	for stat, _ := statOf(id.Pid); stat.State != "Z"; stat, _ = statOf(id.Pid) {
		time.Sleep(time.Millisecond)
	}
	if !id.Running() {
		t.Error("it counts as exited while a thread still holds its files")
	}
	_ = stdin.Close()
	id.AwaitExit(t.Context())
	if id.Running() {
		t.Error("it counts as running until it is reaped")
	}
}
