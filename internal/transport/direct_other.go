//go:build !linux

package transport

import "io"

// direct leaves all to ordinary reads and writes.
type direct struct{ io.Reader }

func newDirect(socket Socket) *direct { return &direct{socket} }

func (*direct) tryWrite([]byte) int { return 0 }
