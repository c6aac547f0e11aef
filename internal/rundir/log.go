package rundir

import (
	"errors"
	"os"
	"path/filepath"
)

// MaxLogSize is the size at which the log is rotated. One older file is kept.
const MaxLogSize = 4 << 20

// Log is the path of a log file. Each write opens the file anew, so any number of
// processes can write and rotate it.
type Log string

// LogIn returns the log of a daemon's directory.
func LogIn(dir string) Log { return Log(filepath.Join(dir, LogName)) }

// Open opens the log for appending.
func (p Log) Open() (*os.File, error) {
	return os.OpenFile(string(p), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

func (p Log) Write(record []byte) (int, error) {
	if info, err := os.Stat(string(p)); err == nil && info.Size()+int64(len(record)) > MaxLogSize {
		_ = os.Rename(string(p), string(p)+".1") // another writer may have been first
	}
	file, err := p.Open()
	if err != nil {
		return 0, err
	}
	n, err := file.Write(record)
	return n, errors.Join(err, file.Close())
}
