package workers

import (
	"sync/atomic"
	"unsafe"
)

// A socket takes more time to carry values than the engine takes to decode them. So a batch travels in memory that both
// processes share, if a slot is free there and the batch fits. Otherwise it follows its message on the socket.
const (
	slotCount = 3
	slotBytes = 2 << 20
	// sharedBytes has the slots of both directions.
	sharedBytes = 2 * slotCount * slotBytes
	// markBytes start each slot, and say whether it is taken.
	markBytes = 64
)

// slots is the shared memory of one direction. It is empty where the system has none.
type slots []byte

// slot counts from 1, so that 0 means none.
type slot int

func (s slots) at(i slot) (taken *atomic.Bool, room []byte) {
	whole := s[(i-1)*slotBytes : i*slotBytes : i*slotBytes]
	return (*atomic.Bool)(unsafe.Pointer(&whole[0])), whole[markBytes:]
}

// take returns a slot and its room, if one is free.
func (s slots) take() (slot, []byte) {
	for i := slot(1); int(i)*slotBytes <= len(s); i++ {
		if taken, room := s.at(i); taken.CompareAndSwap(false, true) {
			return i, room
		}
	}
	return 0, nil
}

func (s slots) free(i slot) {
	if i != 0 {
		taken, _ := s.at(i)
		taken.Store(false)
	}
}
