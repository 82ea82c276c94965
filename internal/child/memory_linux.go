package child

import (
	"os"

	"golang.org/x/sys/unix"
)

// memoryFile returns a file without a name, which no limit on /dev/shm applies to.
func memoryFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("isotach", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "shared memory"), nil
}
