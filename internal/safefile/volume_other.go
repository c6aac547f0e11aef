//go:build !linux

package safefile

import "os"

// Volume looks at files on one file system.
type Volume struct{ local bool }

// VolumeOf returns the volume that holds a directory.
func VolumeOf(string) Volume { return Volume{} }

// Has reports whether there is anything at a path, if only a link that leads nowhere.
func (Volume) Has(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Stamp returns the stamp of what a path leads to, or the zero Stamp.
func (Volume) Stamp(path string) Stamp {
	info, err := os.Stat(path)
	if err != nil {
		return Stamp{}
	}
	return StampOf(info)
}
