package watch

import "golang.org/x/sys/unix"

const nativeArch = unix.AUDIT_ARCH_AARCH64

var callsOfArch = map[int32]call{unix.SYS_FSTATAT: {action: looks, dir: 0, path: 1}}
