//go:build !linux

package reattach

import "errors"

// Anchor is the process whose pid goes into reattach entries.
type Anchor struct {
	Pid int
}

// NewAnchor fails: only Linux can serve.
func NewAnchor() (*Anchor, error) { return nil, errors.ErrUnsupported }

// Close does nothing.
func (*Anchor) Close() {}

// Alive reports false.
func Alive(int) bool { return false }

// NewThreadAnchor returns an anchor with no pid.
func NewThreadAnchor() *Anchor { return &Anchor{} }
