package rig

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// NewTerminal gives a command a controlling terminal as its input, and returns the end to type into.
func (l *Lab) NewTerminal(cmd *exec.Cmd) *os.File {
	l.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	l.Check(err)
	l.Check(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	l.Check(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	l.Check(err)
	l.Cleanup(func() { _, _ = keyboard.Close(), terminal.Close() })
	cmd.Stdin, cmd.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	return keyboard
}

// AtATerminal starts a command whose input and outputs are a terminal. Screen returns what that has shown.
func (l *Lab) AtATerminal(cmd *exec.Cmd) (job *Job, screen func() string, keyboard *os.File) {
	l.Helper()
	cmd.Args, cmd.Path = append([]string{"sh", "-c", `exec "$0" "$@" >&0 2>&0`}, cmd.Args...), "/bin/sh"
	keyboard, shown := l.NewTerminal(cmd), &buffer{}
	go func() { _, _ = io.Copy(shown, keyboard) }() // it ends when the lab closes the terminal
	return l.Start(cmd), shown.String, keyboard
}
