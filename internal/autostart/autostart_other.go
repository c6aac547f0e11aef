//go:build !linux

package autostart

import (
	"errors"
	"time"

	"github.com/tfpool/tfpool/internal/logfile"
)

// Start fails: only Linux can serve.
func Start(logfile.Path, []string, time.Time, func() bool) error { return errors.ErrUnsupported }

// Launch fails.
func Launch() error { return errors.ErrUnsupported }

// Ready does nothing.
func Ready(logfile.Path) {}

// KeepDescriptors does nothing.
func KeepDescriptors() {}
