//go:build !linux

package caller

import (
	"context"
	"errors"
	"net"
)

// PeerOf fails: only Linux shows a caller's context.
func PeerOf(net.Conn) (Peer, error) { return Peer{}, errors.ErrUnsupported }

// Identify fails.
func Identify(Peer) (ID, error) { return ID{}, errors.ErrUnsupported }

// Running reports false.
func (ID) Running() bool { return false }

// Read fails.
func Read(ID) (*Caller, error) { return nil, errors.ErrUnsupported }

// SharesPids reports false.
func SharesPids(Peer) bool { return false }

// AwaitExit returns at once.
func (ID) AwaitExit(context.Context) {}

// DiffersFromSelf finds no difference.
func DiffersFromSelf(int) string { return "" }

// HasTerminal reports false.
func HasTerminal(int) bool { return false }

// Intake is known only on Linux.
func (*Caller) Intake() (read, held uint64) { return 0, 0 }
