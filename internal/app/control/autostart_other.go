//go:build !linux

package control

import (
	"errors"
	"time"

	"github.com/tfpool/tfpool/internal/rundir"
)

// StartDaemon fails: only Linux can serve.
func StartDaemon(rundir.Log, []string, time.Time, func() bool) error { return errors.ErrUnsupported }

// LaunchDaemon fails.
func LaunchDaemon() error { return errors.ErrUnsupported }

// ReportReady does nothing.
func ReportReady(rundir.Log) {}

// CloseInheritedOnExec does nothing.
func CloseInheritedOnExec() {}
