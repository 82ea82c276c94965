package query

import (
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

)

// slab is a consecutive part of a result that is also a box in its hypercube: some whole planes, or
// some bands of one.
type slab struct {
	axes   [planeAxes]interval
	bands  interval
	places interval
	// values holds planes by places for each output.
	values   []*memory.Buffer
	borrowed []*memory.Buffer
	// present says which planes exist in the store. It is nil where nobody asks.
	present []bool
	omitted int // values of each output that packing has left out

	tasks  []task
	finish []task // run in order, after the last of them
	remote bool   // its tasks mostly wait for the network
	cost   int    // roughly, in blocks to decode
	// fetchedAhead is what the account has been charged for the slab's tiles.
	fetchedAhead int64
	pending      atomic.Int32
	done         chan struct{}
}

func (s *slab) planes() int {
	return s.axes[outerAxis].len() * s.axes[memberAxis].len() * s.axes[levelAxis].len() * s.axes[innerAxis].len()
}

// position returns where one of the slab's planes lies in the whole result.
func (s *slab) position(plane int) (at [planeAxes]int) {
	for axis := innerAxis; axis >= 0; axis-- {
		at[axis] = s.axes[axis].from + plane%s.axes[axis].len()
		plane /= s.axes[axis].len()
	}
	return at
}

// allocate adds an output of n values.
func (s *slab) allocate(n int) []float32 {
	s.values = append(s.values, newBuffer(n*arrow.Float32SizeBytes))
	return s.output(len(s.values) - 1)
}

func (s *slab) output(i int) []float32 { return arrow.GetData[float32](s.values[i].Bytes()) }

// leaveOut makes the cells missing that a map's rectangle has, but its box or its grid does not. Or it
// packs the others together.
func (s *slab) leaveOut(cells *sheet, pack bool) error {
	for i := range s.values {
		packed := s.output(i)[:0]
		for plane := range slices.Chunk(s.output(i), s.places.len()) {
			if !pack {
				cells.blank(plane, s.places, missing)
				continue
			}
			cells.presentIn(s.places, func(stretch interval) {
				packed = append(packed, plane[stretch.from-s.places.from:][:stretch.len()]...)
			})
			s.omitted = s.planes()*s.places.len() - len(packed)
		}
	}
	return nil
}

func (s *slab) bytes() (total int) {
	for _, list := range [...][]*memory.Buffer{s.values, s.borrowed} {
		for _, buffer := range list {
			total += buffer.Len()
		}
	}
	return total
}

func (s *slab) release() {
	for _, buffer := range append(s.values, s.borrowed...) {
		buffer.Release()
	}
	s.values, s.borrowed = nil, nil
}
