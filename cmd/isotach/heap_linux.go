package main

import (
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// ballast spares a gateway with little in its caches from collecting every few megabytes. It is never touched,
// so it takes no memory.
var ballast []byte //nolint:unused // it only has to stay reachable

// prepareHeap makes the reads that fill the caches quicker. A fifth of their time would go to page faults.
func prepareHeap() {
	ballast = make([]byte, 32<<20)
	// Go asks for no huge pages, and many systems give them only when asked. The advice stays with the
	// addresses, which the heap uses again.
	_ = unix.Madvise(make([]byte, 256<<20), unix.MADV_HUGEPAGE)
	debug.FreeOSMemory()
}
