package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/prometheus/procfs"
)

// census appends to a file how many of this provider's processes are alive.
// Those of other tests have another HOME.
func census(file string) error {
	self, err := procfs.Self()
	if err != nil {
		return err
	}
	name, err := self.Comm()
	if err != nil {
		return err
	}
	all, err := procfs.AllProcs()
	if err != nil {
		return err
	}
	alive := 0
	for _, proc := range all {
		if other, _ := proc.Comm(); other != name {
			continue
		}
		if env, _ := proc.Environ(); slices.Contains(env, "HOME="+os.Getenv("HOME")) {
			alive++
		}
	}
	return appendTo(file, fmt.Sprintln(alive))
}
