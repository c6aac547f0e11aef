package rig

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// The test program runs three times over. The outer one prepares and cleans up. The
// second is pid 1 of new pid and network namespaces, and the third runs the tests.
// When pid 1 ends, for whatever reason, the kernel ends all that the tests started.
const (
	stageVariable    = "TFPOOL_TEST_STAGE"
	programsVariable = "TFPOOL_TEST_PROGRAMS"

	stageInit, stageTests, stageProbe = "init", "tests", "probe"
)

// Isolate runs tests where nothing can outlive them or leave loopback, and returns the exit
// code. It first calls build, which may use the network, to fill a directory that tests then gets.
func Isolate(build func(dir string) error, tests func(dir string) int) int {
	// A signal that is ignored here, as under nohup, would be ignored by every program that is tested.
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	runtime.LockOSThread() // a child's parent-death signal and capabilities follow the thread that starts it

	var code int
	var err error
	switch stage := os.Getenv(stageVariable); stage {
	case stageTests:
		return tests(os.Getenv(programsVariable))
	case stageProbe, stageInit:
		if err = setUpNamespaces(); err == nil && stage == stageInit {
			code, err = runAsInit()
		}
	default:
		code, err = runOutside(build, interrupted)
	}
	if err != nil {
		log.Print(err)
		return 1
	}
	return code
}

func runOutside(build func(dir string) error, interrupted <-chan os.Signal) (int, error) {
	temp, err := os.MkdirTemp("", "t") // short, for the sockets
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(temp) }()
	if err := errors.Join(os.Chmod(temp, 0o755), os.Setenv("TMPDIR", temp), os.Setenv(programsVariable, temp+"/build"), build(temp+"/build")); err != nil {
		return 0, err
	}
	cmd := inNamespaces(stageInit)
	if err := inNamespaces(stageProbe).Run(); err != nil {
		fmt.Printf("NOT ISOLATED: the kernel gives the tests no namespaces (%v), so an aborted run may leave processes behind\n", err)
		cmd = again(stageTests)
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		<-interrupted
		_ = cmd.Process.Kill()
	}()
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode(), nil
}

func again(stage string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), stageVariable+"="+stage), os.Stdout, os.Stderr
	return cmd
}

func inNamespaces(stage string) *exec.Cmd {
	cmd := again(stage)
	cmd.SysProcAttr = NewNamespaces(syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS)
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN}
	}
	return cmd
}

// NewNamespaces adds a user namespace if that is needed to make the others.
func NewNamespaces(flags uintptr) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Cloneflags: flags}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		attributes.Cloneflags |= syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
	}
	return attributes
}

// setUpNamespaces mounts the new pid namespace's /proc, and brings loopback up.
func setUpNamespaces() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil { // first, or the next mount would show outside
		return err
	}
	if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(socket) }()
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP)
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, loopback), unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0))
}

// runAsInit reaps orphans until the tests have ended.
func runAsInit() (int, error) {
	tests := again(stageTests)
	if err := tests.Start(); err != nil {
		return 0, err
	}
	for {
		var status unix.WaitStatus
		if pid, err := unix.Wait4(-1, &status, unix.WALL, nil); pid == tests.Process.Pid {
			return status.ExitStatus(), nil
		} else if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
	}
}
