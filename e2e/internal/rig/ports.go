package rig

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
)

// These ports are below those that Linux gives out by itself, so no other listener gets one by chance.
const firstPort, portCount = 20000, 10000

var portsTaken atomic.Int64

// FreeAddress returns an address on loopback that stays free for the caller, however often it is bound and released.
func (l *Lab) FreeAddress() (address string) {
	l.Helper()
	l.Await("a port is free", func() bool {
		// The process's id keeps two test runs on one machine apart. Every second port is left out, since Vault also takes the next one.
		address = fmt.Sprint("127.0.0.1:", firstPort+2*(100*int64(os.Getpid())+portsTaken.Add(1))%portCount)
		listener, err := net.Listen("tcp", address)
		return err == nil && listener.Close() == nil
	})
	return address
}
