package local

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const epochBytes = 8

// epoch is a file whose bytes change after each swap. It is mapped, as every request looks at it.
type epoch struct {
	file   *os.File
	mapped []byte
	// own counts this driver's changes, which it must see even if the file cannot be written.
	own atomic.Uint64
}

func openEpoch(path string) (*epoch, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, fileMode)
	if err != nil {
		return nil, err
	}
	e := &epoch{file: file}
	if err = file.Truncate(epochBytes); err == nil {
		e.mapped, err = unix.Mmap(int(file.Fd()), 0, epochBytes, unix.PROT_READ, unix.MAP_SHARED)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	runtime.AddCleanup(e, func(mapped []byte) { _ = unix.Munmap(mapped) }, e.mapped)
	return e, nil
}

func (e *epoch) advance() {
	// The epoch is a hint: if this fails, others see the change a moment later.
	_, _ = e.file.WriteAt(binary.LittleEndian.AppendUint64(nil, rand.Uint64()), 0)
	e.own.Add(1)
}

func (e *epoch) Epoch() (epoch uint64) {
	// Reading faults while the file is empty, as when a backup is being copied over it.
	defer func(before bool) {
		debug.SetPanicOnFault(before)
		_ = recover()
		runtime.KeepAlive(e)
	}(debug.SetPanicOnFault(true))
	epoch = e.own.Load()
	return epoch + binary.LittleEndian.Uint64(e.mapped)
}
