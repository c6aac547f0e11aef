//go:build !linux || !(amd64 || arm64)

package watch

import "fmt"

var errPlatform = fmt.Errorf("%w: it needs Linux, on amd64 or arm64", ErrUnavailable)

// Watcher is never made on this system.
type Watcher struct{}

// Check always fails.
func Check() error { return errPlatform }

// New always fails.
func New(func(string) bool) (*Watcher, error) { return nil, errPlatform }

// Become always fails.
func Become([]string) error { return errPlatform }

// Launcher returns nothing.
func (*Watcher) Launcher() []string { return nil }

// Close returns nothing.
func (*Watcher) Close() Evidence { return Evidence{} }
