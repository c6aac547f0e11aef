package main

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
)

// held is what the process keeps for the rest of its life.
var held struct {
	sync.Mutex
	// open is there so that the garbage collector closes nothing.
	open     []io.Closer
	sessions []string
}

func keepOpen(c io.Closer) {
	held.Lock()
	defer held.Unlock()
	held.open = append(held.open, c)
}

func listen(address string) error {
	listener, err := net.Listen("tcp", address)
	if err == nil {
		keepOpen(listener)
	}
	return err
}

func lock(name string, flags int) error {
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	keepOpen(file)
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|flags)
}

func checkLocked(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
		return errors.New("nobody holds it")
	}
	return nil
}

func dial(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}

// startChild starts a program that ends when this process does, since its input closes.
func startChild() error {
	child := exec.Command("cat")
	input, err := child.StdinPipe()
	if err != nil {
		return err
	}
	keepOpen(input)
	return child.Start()
}

// openSession takes one of a device's two sessions. Unlike a port or a lock, it stays taken if the process is killed.
func openSession(device string) error {
	held.Lock()
	defer held.Unlock()
	for _, name := range []string{"first", "second"} {
		session := filepath.Join(device, name)
		if err := os.Mkdir(session, 0o755); err == nil {
			held.sessions = append(held.sessions, session)
			return nil
		} else if !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return errors.New("the device has no free session")
}

func closeSessions() {
	held.Lock()
	defer held.Unlock()
	for _, session := range held.sessions {
		_ = os.Remove(session)
	}
}
