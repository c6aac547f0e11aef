//go:build !linux

package process

import (
	"errors"
	"os/exec"
)

func spawn(*exec.Cmd, int) error { return errors.ErrUnsupported }
func awaitExit(int)              {}
func killGroup(int)              {}
func awaitEmptyGroup(int)        {}
