// Package logfile is the log that a self-started daemon and the shims share.
package logfile

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/tfpool/tfpool/internal/rundir"
)

// MaxSize is where the log is set aside. One older file is kept.
const MaxSize = 4 << 20

// Path is a log file. It holds no descriptor, so any number of processes can use it.
type Path string

// In returns the log of a daemon's directory.
func In(dir string) Path { return Path(filepath.Join(dir, rundir.LogName)) }

// Open opens the log for appending.
func (p Path) Open() (*os.File, error) {
	return os.OpenFile(string(p), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

func (p Path) Write(record []byte) (int, error) {
	if info, err := os.Stat(string(p)); err == nil && info.Size()+int64(len(record)) > MaxSize {
		_ = os.Rename(string(p), string(p)+".1") // another writer may have been first
	}
	file, err := p.Open()
	if err != nil {
		return 0, err
	}
	n, err := file.Write(record)
	return n, errors.Join(err, file.Close())
}
