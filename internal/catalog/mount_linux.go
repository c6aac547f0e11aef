package catalog

import "golang.org/x/sys/unix"

func mountOf(path string) (inMemory, runsPrograms bool) {
	var mount unix.Statfs_t
	if unix.Statfs(path, &mount) != nil {
		return false, false
	}
	return mount.Type == unix.TMPFS_MAGIC, mount.Flags&unix.ST_NOEXEC == 0
}
