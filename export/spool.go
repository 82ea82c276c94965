package export

import (
	"io"
	"os"
	"sync"
)

// spool keeps encoded row groups on the local disk until their file is complete. That lets any number
// of partitions fill large files in little memory. It is a chain of nameless files, each of which goes
// when nothing in it is needed, or with the process.
type spool struct {
	to Destination

	mutex    sync.Mutex
	current  *segment
	segments map[*segment]int // how many extents in each are needed
}

type segment struct {
	file  *os.File
	bytes int64
}

// extent is where some bytes lie in the spool.
type extent struct {
	segment       *segment
	offset, bytes int64
}

const segmentBytes = 64 << 20

func newSpool(to Destination) *spool { return &spool{to: to, segments: map[*segment]int{}} }

// spooled reads some extents, which closing gives up.
type spooled struct {
	io.Reader
	spool   *spool
	extents []extent
}

func (s *spool) reader(extents []extent) io.ReadCloser {
	parts := make([]io.Reader, len(extents))
	for i, e := range extents {
		parts[i] = io.NewSectionReader(e.segment.file, e.offset, e.bytes)
	}
	return spooled{io.MultiReader(parts...), s, extents}
}

func (s spooled) Close() error {
	s.spool.release(s.extents)
	return nil
}

func (s *spool) put(data []byte) (extent, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.current == nil || s.current.bytes >= segmentBytes {
		file, err := s.to.Scratch()
		if err != nil {
			return extent{}, fileFault("a scratch file", err)
		}
		s.current = &segment{file: file}
	}
	stored := extent{s.current, s.current.bytes, int64(len(data))}
	s.segments[s.current]++
	s.current.bytes += stored.bytes
	_, err := s.current.file.Write(data)
	return stored, fileFault("a scratch file", err)
}

func (s *spool) release(extents []extent) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, e := range extents {
		if s.segments[e.segment]--; s.segments[e.segment] == 0 {
			s.drop(e.segment)
		}
	}
}

func (s *spool) drop(unneeded *segment) {
	_ = unneeded.file.Close() // nothing in it matters any more
	delete(s.segments, unneeded)
	if unneeded == s.current {
		s.current = nil
	}
}

// bytes is the space that the spool takes up.
func (s *spool) bytes() (total int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for held := range s.segments {
		total += held.bytes
	}
	return total
}

func (s *spool) close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for held := range s.segments {
		s.drop(held)
	}
}
