package process

import (
	"os/exec"
	"sync"
)

var (
	// starting is read-locked from a child's start until it is in claimed. The orphan reaper
	// write-locks it, so it cannot mistake a new child for an orphan.
	starting sync.RWMutex
	mu       sync.Mutex
	claimed  = map[int]*exec.Cmd{}
)

// StartCommand starts a child that ReapOrphans will leave alone. Wait for it with WaitCommand.
func StartCommand(cmd *exec.Cmd) error {
	starting.RLock()
	defer starting.RUnlock()
	if err := cmd.Start(); err != nil {
		return err
	}
	mu.Lock()
	defer mu.Unlock()
	claimed[cmd.Process.Pid] = cmd
	return nil
}

// WaitCommand waits for a child of StartCommand.
func WaitCommand(cmd *exec.Cmd) error {
	err := cmd.Wait()
	mu.Lock()
	defer mu.Unlock()
	if claimed[cmd.Process.Pid] == cmd {
		delete(claimed, cmd.Process.Pid)
	}
	return err
}
