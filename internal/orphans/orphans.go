// Package orphans reaps the descendants that lose their parent. The first
// process of a container often does not.
package orphans

import (
	"os/exec"
	"sync"
)

var (
	// starting is shared by starts, so that no child is seen before it is known.
	starting sync.RWMutex
	mu       sync.Mutex
	claimed  = map[int]*exec.Cmd{}
)

// Start starts a child that is to be reaped by Wait alone.
func Start(cmd *exec.Cmd) error {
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

// Wait waits for a child of Start.
func Wait(cmd *exec.Cmd) error {
	err := cmd.Wait()
	mu.Lock()
	defer mu.Unlock()
	if claimed[cmd.Process.Pid] == cmd {
		delete(claimed, cmd.Process.Pid)
	}
	return err
}
