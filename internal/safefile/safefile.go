// Package safefile reads files that users name, without hanging on a FIFO or a
// device and without reading past a limit.
package safefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/dustin/go-humanize"
)

var (
	// ErrNotRegular reports a directory, FIFO, socket or device.
	ErrNotRegular = errors.New("not a regular file")
	// ErrTooLarge reports a file over the caller's limit.
	ErrTooLarge = errors.New("over the size limit")
)

// Open opens a regular file of at most limit bytes.
func Open(path string, limit int64) (*os.File, fs.FileInfo, error) {
	check := func(info fs.FileInfo, err error) (fs.FileInfo, error) {
		switch {
		case err != nil:
			return nil, err
		case !info.Mode().IsRegular():
			return nil, &fs.PathError{Op: "read", Path: path, Err: ErrNotRegular}
		case info.Size() > limit:
			return nil, tooLarge(path, limit)
		}
		return info, nil
	}
	// Opening a FIFO or a device has side effects, so check before opening. Check again
	// afterwards, in case the file was replaced in between.
	if _, err := check(os.Stat(path)); err != nil {
		return nil, nil, err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := check(file.Stat())
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}

// Read returns the contents of a regular file of at most limit bytes.
func Read(path string, limit int64) ([]byte, error) {
	file, info, err := Open(path, limit)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	// Read one extra byte to detect a file that has grown, or that reports too small a size,
	// as those in /proc do.
	data := make([]byte, info.Size()+1)
	n, err := io.ReadFull(file, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return data[:n], nil
	} else if err != nil {
		return nil, err
	}
	rest, err := io.ReadAll(io.LimitReader(file, limit+1-int64(n)))
	data = append(data, rest...)
	if int64(len(data)) > limit {
		return nil, tooLarge(path, limit)
	}
	return data, err
}

func tooLarge(path string, limit int64) error {
	return &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("%w of %s", ErrTooLarge, humanize.IBytes(uint64(limit)))}
}

// Stamp changes whenever a file is written or replaced.
type Stamp struct {
	Device, Inode           uint64
	Size, Modified, Changed int64
}
