package local

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback asks the kernel to start writing part of a file to disk, and does not wait.
// A failure shows in the final sync.
func startWriteback(file *os.File, offset, bytes int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, bytes, unix.SYNC_FILE_RANGE_WRITE)
}

// startReading asks the kernel to start reading part of a file into memory, and does not wait.
func startReading(file *os.File, offset, bytes int64) {
	_ = unix.Fadvise(int(file.Fd()), offset, bytes, unix.FADV_WILLNEED)
}
