//go:build !linux

package transport

import "net"

// socket leaves all to ordinary reads and writes.
type socket struct{ net.Conn }

func takeOver(conn net.Conn) (*socket, error) { return &socket{conn}, nil }

func (*socket) tryWrite([]byte) int { return 0 }
