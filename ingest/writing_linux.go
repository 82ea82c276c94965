package ingest

import (
	"errors"

	"golang.org/x/sys/unix"
)

// isBeingWritten reports whether some process is known to have a file open for writing, in which case Linux refuses a read
// lease. Only the file's owner or a process with CAP_LEASE may ask for a lease; for others the result is false.
func isBeingWritten(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd) // which ends the lease
	// Network file systems give the same answer whenever their server has not delegated the file.
	var system unix.Statfs_t
	if unix.Fstatfs(fd, &system) != nil {
		return false
	}
	switch uint32(system.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false
	}
	_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}
