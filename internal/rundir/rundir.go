// Package rundir owns the private directory that holds one daemon's sockets.
package rundir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/tfpool/tfpool/internal/safefile"
)

// MaxPathLength is the longest directory path for which a backend's socket path still fits
// the kernel's limit of 107 bytes.
const MaxPathLength = 107 - len("/be-000000/plugin4294967295")

// Entries of the directory that are kept when the daemon exits.
const (
	LogName   = "tfpool.log"
	BookName  = "account.json"
	cacheName = "cache"
)

// IsKept reports whether an entry of the directory is one of those.
func IsKept(name string) bool {
	return strings.HasPrefix(name, LogName) || strings.HasPrefix(name, BookName) || name == cacheName
}

// ErrInUse reports that another daemon holds the directory.
var ErrInUse = errors.New("another tfpool is serving")

// ours matches what tfpool creates. Nothing else in the directory is removed.
var ours = regexp.MustCompile(`^(be-[0-9a-f]{6}|p-[0-9a-f]{12}\.sock|control\.sock|bin-(terraform|tofu)|tfpool-packages-[0-9a-f]{12})$`)

// Dir is a directory that this process holds the lock on.
type Dir struct {
	Path string
	lock atomic.Pointer[os.File]
}

// Default returns the directory to use when none is set. It passes over a place whose path is too long for a socket.
func Default() string {
	name := fmt.Sprintf("tfpool-%d", os.Geteuid())
	for _, dir := range []string{filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), "tfpool"), filepath.Join(os.TempDir(), name)} {
		if filepath.IsAbs(dir) && len(dir) <= MaxPathLength {
			return dir
		}
	}
	return filepath.Join("/tmp", name)
}

// ControlSocket returns where the daemon of a directory answers commands.
func ControlSocket(dir string) string { return filepath.Join(dir, "control.sock") }

// CacheIn returns the place for a cache in a directory, or "" if the directory cannot be used.
func CacheIn(dir string) string {
	dir, err := Resolve(dir)
	if err != nil {
		return ""
	}
	return filepath.Join(dir, cacheName)
}

// Resolve makes a path absolute, and checks that it is short enough and, if it
// exists, that it is a directory of this user's.
func Resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if len(path) > MaxPathLength {
		return "", fmt.Errorf("dir %q is too long for a socket (%d bytes, at most %d): choose a shorter one with --dir", path, len(path), MaxPathLength)
	}
	// Check the owner of a symlink as well as of its target, since that owner could point it
	// elsewhere later.
	for _, stat := range []func(string) (fs.FileInfo, error){os.Lstat, os.Stat} {
		info, err := stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return "", fmt.Errorf("dir cannot be used: %w: choose another with --dir", err)
		case safefile.Owner(info) != os.Geteuid():
			return "", fmt.Errorf("dir %q is owned by uid %d, not by you (uid %d): run as that user, or choose another with --dir", path, safefile.Owner(info), os.Geteuid())
		case !info.IsDir() && info.Mode().Type() != fs.ModeSymlink:
			return "", fmt.Errorf("dir %q is not a directory: choose another with --dir", path)
		}
	}
	return path, nil
}

// Make resolves a directory, and creates it if need be.
func Make(path string) (string, error) {
	path, err := Resolve(path)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return "", fmt.Errorf("dir cannot be created: %w: choose a writable one with --dir", err)
	}
	return Resolve(path) // someone else may have created it first
}

// Open makes the directory, locks it, and clears away what a daemon that was killed has left.
func Open(path string) (*Dir, error) {
	path, err := Make(path)
	if err != nil {
		return nil, err
	}
	lock, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("dir cannot be opened: %w: choose another with --dir", err)
	}
	d := &Dir{Path: path}
	d.lock.Store(lock)
	if err := d.claim(); err != nil {
		_ = lock.Close()
		return nil, err
	}
	return d, nil
}

func (d *Dir) claim() error {
	if err := tryLock(d.lock.Load()); errors.Is(err, ErrInUse) {
		return fmt.Errorf("%w %q: use it, end it with \"tfpool stop\", or choose another with --dir", err, d.Path)
	} else if err != nil {
		return fmt.Errorf("dir %q cannot be locked: %w: choose one on a local file system with --dir", d.Path, err)
	}
	info, err := d.lock.Load().Stat()
	if err != nil {
		return err
	}
	others, err := d.sweep()
	switch {
	case err != nil:
		return err
	case info.Mode().Perm() == 0o700:
		return nil
	case others > 0 || info.Mode()&fs.ModeSticky != 0: // such as /tmp itself
		return fmt.Errorf("dir %q has mode %04o and is used for other things: run chmod 700 on it, or choose a new one with --dir", d.Path, info.Mode().Perm())
	}
	return d.lock.Load().Chmod(0o700)
}

// sweep removes tfpool's entries and counts the others.
func (d *Dir) sweep() (others int, err error) {
	entries, err := os.ReadDir(d.Path)
	for _, entry := range entries {
		if ours.MatchString(entry.Name()) && !entry.Type().IsRegular() {
			removeTree(filepath.Join(d.Path, entry.Name()))
		} else if !IsKept(entry.Name()) {
			others++
		}
	}
	return others, err
}

// ProviderSocket returns the socket path for a provider. It depends only on the directory
// and the name, so it stays valid when the daemon restarts.
func (d *Dir) ProviderSocket(name string) string {
	sum := sha256.Sum256([]byte(name))
	return filepath.Join(d.Path, fmt.Sprintf("p-%x.sock", sum[:6]))
}

// Mend makes and locks the directory again if it was removed. It fails if another daemon has it by now.
func (d *Dir) Mend() error {
	if d.StillOurs() {
		return nil
	}
	again, err := Open(d.Path)
	if err == nil {
		_ = d.lock.Swap(again.lock.Load()).Close()
	}
	return err
}

// StillOurs is false if the directory was removed. Another daemon may have its path now.
func (d *Dir) StillOurs() bool {
	locked, _ := d.lock.Load().Stat()
	now, _ := os.Stat(d.Path)
	return os.SameFile(locked, now)
}

// Close removes what tfpool put into the directory, and unlocks it.
func (d *Dir) Close() {
	if d.StillOurs() {
		_, _ = d.sweep()
	}
	_ = d.lock.Load().Close()
}

// removeTree also deletes read-only directories, which an earlier release may have left.
func removeTree(root string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return os.Chmod(path, 0o700)
	})
	_ = os.RemoveAll(root)
}
