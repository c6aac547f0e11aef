package process

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// SideEffect returns why the process is unsafe for another run to use, or "": it ran a
// program, listens on a port or holds a file lock. /proc shows all three without
// privilege.
func (p *Process) SideEffect() string {
	if ranProgram(p.Pid()) {
		return "it ran a program"
	}
	return p.portOrLock()
}

// Holds reports whether others may depend on the process staying alive: it listens on a
// port, holds a file lock, or has a running child, such as a tunnel.
func (p *Process) Holds() bool {
	select {
	case <-p.Done(): // its pid may be another's by now
		return false
	default:
		return p.portOrLock() != "" || len(childrenOf(p.Pid())) > 0
	}
}

// OpenFiles returns the paths of the process's open files, and for each whether it holds a lock on it.
func (p *Process) OpenFiles() map[string]bool {
	dir, files := fmt.Sprintf("/proc/%d/", p.Pid()), map[string]bool{}
	entries, _ := os.ReadDir(dir + "fd")
	for _, entry := range entries {
		if target, _ := os.Readlink(dir + "fd/" + entry.Name()); filepath.IsAbs(target) {
			files[target] = files[target] || isLocked(dir, entry.Name())
		}
	}
	return files
}

func isLocked(procDir, descriptor string) bool {
	info, _ := os.ReadFile(procDir + "fdinfo/" + descriptor)
	return strings.Contains(string(info), "\nlock:")
}

func (p *Process) portOrLock() string {
	p.effects.Lock()
	defer p.effects.Unlock()
	dir := fmt.Sprintf("/proc/%d/", p.Pid())
	sockets, tables, unchecked := map[string]bool{}, map[string]bool{}, false
	entries, _ := os.ReadDir(dir + "fd")
	for _, entry := range entries {
		target, _ := os.Readlink(dir + "fd/" + entry.Name())
		if inode, ok := strings.CutPrefix(target, "socket:["); ok {
			inode = strings.TrimSuffix(inode, "]")
			sockets[inode], tables[tableOf(dir+"fd/"+entry.Name())] = true, true
			unchecked = unchecked || !p.checkedSockets[inode]
		} else if filepath.IsAbs(target) && isLocked(dir, entry.Name()) {
			return "it holds a file lock"
		}
	}
	// The kernel's tables are slow to read on a busy host, so only a new socket is looked up.
	if unchecked && listeners(dir, sockets, tables) > 1 { // one is the provider's own gRPC socket
		return "it listens on a port"
	}
	p.checkedSockets = sockets
	return ""
}

// ranProgram reports whether a process has ever had a child. Reaped children show in
// cminflt, the count of their page faults. The others are still listed.
func ranProgram(pid int) bool {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, _ := proc.Stat()
	return stat.CMinFlt > 0 || len(childrenOf(pid)) > 0
}

// socketTables say, for each file in /proc/net, which column holds a socket's
// inode and which holds its state, and what that state is for a listener.
var socketTables = []struct {
	name               string
	inode, state       int
	listening          string
	listenersComeFirst bool
}{
	{"tcp", 9, 3, "0A", true}, {"tcp6", 9, 3, "0A", true},
	{"udp", 9, 3, "07", false}, {"udp6", 9, 3, "07", false},
	{"unix", 6, 3, "00010000", false},
}

// anyTable stands for a socket that may be listed in any of socketTables.
const anyTable = ""

// tableOf returns the table that lists an open socket. Reading the one for TCP takes
// milliseconds even if it is empty, and many providers have no such socket.
func tableOf(link string) string {
	var protocol [32]byte
	length, err := unix.Getxattr(link, "system.sockprotoname", protocol[:])
	if err != nil {
		return anyTable
	}
	return tableOfProtocol[unix.ByteSliceToString(protocol[:length])]
}

var tableOfProtocol = map[string]string{"TCP": "tcp", "TCPv6": "tcp6", "UDP": "udp", "UDPv6": "udp6", "UNIX": "unix", "UNIX-STREAM": "unix"}

func listeners(procDir string, inodes, tables map[string]bool) (count int) {
	for _, table := range socketTables {
		if !tables[table.name] && !tables[anyTable] {
			continue
		}
		file, err := os.Open(procDir + "net/" + table.name)
		if err != nil {
			continue
		}
		lines := bufio.NewScanner(file)
		lines.Scan() // skip the header
		for lines.Scan() {
			fields := strings.Fields(lines.Text())
			listening := len(fields) > table.inode && fields[table.state] == table.listening
			if listening && inodes[fields[table.inode]] {
				count++
			} else if !listening && table.listenersComeFirst {
				break
			}
		}
		_ = file.Close()
	}
	return count
}
