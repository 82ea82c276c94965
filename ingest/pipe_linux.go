package ingest

import (
	"os"

	"golang.org/x/sys/unix"
)

// newPipe returns a pipe that holds a usual field whole, if the system allows. That saves a switch
// between the processes for every 64 KiB.
func newPipe() (r, w *os.File, err error) {
	if r, w, err = os.Pipe(); err != nil {
		return nil, nil, err
	}
	if raw, err := w.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 1<<20) })
	}
	return r, w, nil
}
