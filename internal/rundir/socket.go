package rundir

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"strings"
	"sync"
)

// Socket is a listener that can come back if its file is deleted.
type Socket struct {
	path string

	mu       sync.Mutex
	listener *net.UnixListener
	// file is nil for an abstract socket.
	file   fs.FileInfo
	closed bool
}

// Listen opens a socket that only this user can reach. Closing it removes it.
// A path that begins with "@" is abstract: it has no file, and no protection but a check of each peer.
func Listen(path string) (*Socket, error) {
	s := &Socket{path: path}
	return s, s.bindLocked()
}

func (s *Socket) bindLocked() error {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: s.path, Net: "unix"})
	if err != nil {
		return err
	}
	if !strings.HasPrefix(s.path, "@") {
		file, err := os.Stat(s.path)
		if err := errors.Join(err, os.Chmod(s.path, 0o600)); err != nil {
			_ = listener.Close()
			return err
		}
		s.file = file
	}
	listener.SetUnlinkOnClose(false)
	s.listener = listener
	return nil
}

// Mend listens again if the file is gone. Connections that are open stay so.
func (s *Socket) Mend() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := os.Lstat(s.path); s.closed || s.file == nil || !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	old := s.listener
	if err := s.bindLocked(); err != nil {
		return err
	}
	return old.Close()
}

func (s *Socket) current() *net.UnixListener {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listener
}

// Accept carries on across a Mend.
func (s *Socket) Accept() (net.Conn, error) {
	for {
		listener := s.current()
		if conn, err := listener.Accept(); err == nil || listener == s.current() {
			return conn, err
		}
	}
}

// Addr returns the socket's address.
func (s *Socket) Addr() net.Addr { return s.current().Addr() }

// Close removes the file only if it is still the same file. If the directory was
// removed and made again, the path may be another daemon's socket.
func (s *Socket) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now, err := os.Stat(s.path); err == nil && !s.closed && os.SameFile(now, s.file) {
		_ = os.Remove(s.path)
	}
	s.closed = true
	return s.listener.Close()
}
