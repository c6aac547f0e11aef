//go:build linux && (amd64 || arm64)

package watch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// watched is one provider process. Only its listener's goroutine uses it.
type watched struct {
	pid   int
	asked func(path string) bool
	// bound holds the address of each socket that has one, by descriptor.
	bound map[uint64]string
	// serving is set once it listens for the CLI.
	serving bool
}

// change adds a call to the evidence.
type change func(*Evidence)

func nothing(*Evidence)      {}
func incomplete(e *Evidence) { e.Incomplete = true }

func addTo(list *[]string, name string) {
	if !slices.Contains(*list, name) && len(*list) < maxFiles {
		*list = append(*list, name)
	}
}

// read works out what a call is about to do, while the thread that made it waits.
func (p *watched) read(n *notification) change {
	if n.arch != nativeArch {
		return incomplete
	}
	c, fd := calls[n.number], n.arguments[0]
	_, err := os.Stat(fmt.Sprintf("/proc/%d/task/%d", p.pid, n.thread))
	// Of a program that the provider has run, only the name matters: that alone keeps it private.
	if isProvider := err == nil; isProvider == (c.action == runs) {
		return nothing
	}
	switch c.action {
	case binds, connects:
		return p.readAddress(n, c.action)
	case listens:
		return func(e *Evidence) {
			if p.serving {
				addTo(&e.Ports, p.bound[fd])
			}
			p.serving = true
		}
	case locks:
		path, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", n.thread, fd))
		if err != nil {
			return nothing // the descriptor is not open
		}
		return func(e *Evidence) { addTo(&e.Locks, path) }
	}
	return p.readFileCall(n, c)
}

func (p *watched) readFileCall(n *notification, c call) change {
	path, err := n.path(c)
	flags := n.arguments[c.flags]
	if err == nil && c.flagsInMemory {
		var encoded []byte
		if encoded, err = n.memory(flags, 8); err == nil {
			flags = binary.NativeEndian.Uint64(append(encoded, make([]byte, 8)...))
		}
	}
	if err != nil {
		return incomplete
	}
	info, err := os.Stat(path)
	file := File{
		Found:     err == nil || errors.Is(err, fs.ErrPermission),
		Listed:    err == nil && info.IsDir(),
		Written:   c.action == writes || c.action == opens && flags&(unix.O_WRONLY|unix.O_RDWR|unix.O_CREAT) != 0,
		Unasked:   !p.asked(path),
		Temporary: c.action == opens && flags&unix.O_EXCL != 0,
	}
	switch {
	case path == "", c.action == looks && file.Listed, c.action == runs && !file.Found:
		return nothing
	case c.action == runs:
		return func(e *Evidence) { addTo(&e.Programs, path) }
	}
	return func(e *Evidence) { e.addFile(path, file) }
}

func (e *Evidence) addFile(path string, file File) {
	if first, known := e.Files[path]; known {
		file.Found, file.Temporary = first.Found, first.Temporary
		file.Written, file.Unasked = first.Written || file.Written, first.Unasked || file.Unasked
	} else if len(e.Files) == maxFiles {
		e.Incomplete = true
		return
	}
	e.Files[path] = file
}

// path returns the absolute path that a call names, or "" if the call is about a file that is open already.
func (n *notification) path(c call) (string, error) {
	if n.arguments[c.path] == 0 {
		return "", nil
	}
	text, err := n.memory(n.arguments[c.path], unix.PathMax)
	text, _, _ = bytes.Cut(text, []byte{0})
	switch {
	case err != nil || len(text) == 0 && c.action != runs:
		return "", err
	case filepath.IsAbs(string(text)):
		return filepath.Clean(string(text)), nil
	}
	link := "cwd"
	if c.dir != none && int32(n.arguments[c.dir]) != unix.AT_FDCWD {
		link = fmt.Sprint("fd/", int32(n.arguments[c.dir]))
	}
	dir, err := os.Readlink(fmt.Sprintf("/proc/%d/%s", n.thread, link))
	return filepath.Join(dir, string(text)), err
}

// memory returns up to length bytes of the calling process: fewer where its mapping ends.
func (n *notification) memory(address uint64, length int) ([]byte, error) {
	file, err := os.Open(fmt.Sprintf("/proc/%d/mem", n.thread))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data := make([]byte, length)
	if length, err = file.ReadAt(data, int64(address)); length == 0 {
		return nil, err
	}
	return data[:length], nil
}

func (p *watched) readAddress(n *notification, does action) change {
	if n.arguments[2] == 0 {
		return nothing
	}
	encoded, err := n.memory(n.arguments[1], int(min(n.arguments[2], unix.SizeofSockaddrAny)))
	if err != nil {
		return incomplete
	}
	path, network := parseAddress(encoded)
	if does == connects {
		return noteAgent(path, network)
	}
	return func(e *Evidence) {
		switch fd := n.arguments[0]; {
		case !network.IsValid():
			p.bound[fd] = path
		case network.Port() == 0:
			p.bound[fd] = "a free port of " + network.Addr().String()
		default: // it is taken from now on, and a UDP socket never calls listen
			p.bound[fd] = network.String()
			addTo(&e.Ports, network.String())
		}
	}
}

// isMetadata knows the link-local addresses that most clouds use, AWS's for IPv6, and Alibaba's.
func isMetadata(address netip.Addr) bool {
	return address.IsLinkLocalUnicast() || netip.MustParsePrefix("fd00:ec2::/32").Contains(address) || address == netip.MustParseAddr("100.100.100.200")
}

// noteAgent passes over a name server, which some clouds put at their metadata address.
func noteAgent(path string, network netip.AddrPort) change {
	const dns = 53
	if address := network.Addr().Unmap(); network.Port() != dns && isMetadata(address) {
		path = "the metadata address " + address.String()
	}
	if path == "" {
		return nothing
	}
	return func(e *Evidence) { addTo(&e.Agents, path) }
}

// parseAddress decodes a sockaddr. It returns a Unix socket's path, an Internet address, or neither.
func parseAddress(encoded []byte) (path string, network netip.AddrPort) {
	padded := append(encoded, make([]byte, unix.SizeofSockaddrAny)...)
	port := binary.BigEndian.Uint16(padded[2:])
	switch binary.NativeEndian.Uint16(padded) {
	case unix.AF_UNIX:
		if padded[2] == 0 {
			padded[2] = '@'
		}
		name, _, _ := bytes.Cut(padded[2:], []byte{0})
		path = string(name)
	case unix.AF_INET:
		network = netip.AddrPortFrom(netip.AddrFrom4([4]byte(padded[4:])), port)
	case unix.AF_INET6:
		network = netip.AddrPortFrom(netip.AddrFrom16([16]byte(padded[8:])), port)
	}
	return path, network
}
