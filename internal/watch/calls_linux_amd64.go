package watch

import "golang.org/x/sys/unix"

const nativeArch = unix.AUDIT_ARCH_X86_64

var callsOfArch = map[int32]call{
	unix.SYS_NEWFSTATAT: {action: looks, dir: 0, path: 1},
	unix.SYS_OPEN:       {action: opens, dir: none, path: 0, flags: 1},
	unix.SYS_CREAT:      {action: writes, dir: none, path: 0},
	unix.SYS_STAT:       {action: looks, dir: none, path: 0},
	unix.SYS_LSTAT:      {action: looks, dir: none, path: 0},
	unix.SYS_ACCESS:     {action: looks, dir: none, path: 0},
}
