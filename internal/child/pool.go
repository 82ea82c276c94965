package child

import (
	"math/bits"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sys/unix"
)

// Fresh shared memory costs more in page faults than decoding does, so buffers are used again. The parent gives one
// back by changing its first word, which needs no message and is safe in a finalizer.
const (
	inUse    = 0
	returned = 1
	// retired says that the parent keeps the buffer for good, because a fork has copied its array.
	retired = 2
)

const (
	// maxBuffers bounds the files that parent and child hold open. Further arrays are copied through the socket.
	maxBuffers = 64
	// valuesAt keeps the values aligned with the processor's cache.
	valuesAt = 64
	// maxSpareBytes is what may lie unused while another buffer is made.
	maxSpareBytes = 256 << 20
	// spareLifetime is how long an unused buffer is kept, at least. It goes before twice that.
	spareLifetime = 10 * time.Second
)

// buffer is a file in memory that both processes map.
type buffer struct {
	number int // from 1
	file   *os.File
	mapped []byte
	// isShared is set once the parent has been sent the file.
	isShared bool
	// Guarded by the pool's mutex.
	uses  int
	isOld bool // it was already unused at the previous trim
}

// loan is one use of a buffer. The zero value is none.
type loan struct {
	*buffer
	use int
}

func (b *buffer) state() *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&b.mapped[0])) }
func (b *buffer) values() []float32     { return arrow.GetData[float32](b.mapped[valuesAt:]) }

// pool lends buffers to the parent. It is safe for concurrent use.
type pool struct {
	mutex   sync.Mutex
	buffers [maxBuffers]*buffer
	trimmer *time.Timer
}

func newPool() *pool {
	p := new(pool)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.trimmer = time.AfterFunc(spareLifetime, p.trim)
	return p
}

// take returns room for some values, or none if there are too many buffers or the system has no shared memory.
func (p *pool) take(count int) loan {
	// Pages that are never touched take no memory.
	size := valuesAt + 1<<bits.Len(uint(count*arrow.Float32SizeBytes-1))
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, b := range p.buffers {
		if b != nil && len(b.mapped) == size && b.state().CompareAndSwap(returned, inUse) {
			b.uses, b.isOld = b.uses+1, false
			return loan{b, b.uses}
		}
	}
	place := p.makeRoom()
	if place < 0 {
		return loan{}
	}
	b, err := newBuffer(place+1, size)
	if err != nil {
		return loan{}
	}
	p.buffers[place] = b
	return loan{b, b.uses}
}

// makeRoom drops what is not worth keeping, and returns an empty place or -1.
func (p *pool) makeRoom() int {
	spareBytes, empty, spare := 0, -1, -1
	for i, b := range p.buffers {
		switch {
		case b == nil:
		case b.state().Load() == retired:
			p.drop(b)
		case b.state().Load() == returned && spareBytes+len(b.mapped) > maxSpareBytes:
			p.drop(b)
		case b.state().Load() == returned:
			spareBytes, spare = spareBytes+len(b.mapped), i
		}
		if p.buffers[i] == nil && empty < 0 {
			empty = i
		}
	}
	if empty < 0 && spare >= 0 {
		p.drop(p.buffers[spare])
		return spare
	}
	return empty
}

func newBuffer(number, size int) (*buffer, error) {
	file, err := memoryFile()
	if err != nil {
		return nil, err
	}
	b := &buffer{number: number, file: file}
	if err = file.Truncate(int64(size)); err == nil {
		b.mapped, err = unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return b, nil
}

// giveBack takes a buffer that the parent was never told of.
func (*pool) giveBack(l loan) {
	if l.buffer != nil {
		l.state().Store(returned)
	}
}

// disown drops the buffer of a closed line's last answer from the pool, since the parent may still use it or may never
// return it. It does nothing if the buffer has been returned and lent again since.
func (p *pool) disown(l loan) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if l.buffer != nil && p.buffers[l.number-1] == l.buffer && l.uses == l.use {
		p.drop(l.buffer)
	}
}

// drop forgets a buffer. The parent may still map one that it has returned, so that is emptied too.
func (p *pool) drop(b *buffer) {
	if b.state().Load() == returned {
		_ = b.file.Truncate(0) // or else the memory comes back when the parent ends
	}
	_ = unix.Munmap(b.mapped)
	b.file.Close()
	p.buffers[b.number-1] = nil
}

func (p *pool) trim() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, b := range p.buffers {
		if b == nil || b.state().Load() == inUse {
			continue
		}
		if b.isOld {
			p.drop(b)
		}
		b.isOld = true
	}
	p.trimmer.Reset(spareLifetime)
}

// close drops all buffers. Call it only once all lines have ended.
func (p *pool) close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.trimmer.Stop()
	for _, b := range p.buffers {
		if b != nil {
			p.drop(b)
		}
	}
}
