//go:build !linux

package safefile

import "os"

// Held is a file or directory that is often asked whether it has changed.
type Held struct {
	path  string
	local bool
}

// Hold follows links.
func Hold(path string) (*Held, error) { return &Held{path: path}, nil }

// Stamp returns the zero Stamp if there is none to be had.
func (h *Held) Stamp() Stamp {
	if info, err := os.Stat(h.path); err == nil {
		return StampOf(info)
	}
	return Stamp{}
}

// Close does nothing.
func (*Held) Close() {}
