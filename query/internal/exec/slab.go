package exec

import (
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/internal/buffer"
	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/internal/stage"
	"isotach/query/stats"
)

// Slab is a consecutive part of a result that is also a box in its hypercube: some whole planes, or
// some bands of one.
type Slab struct {
	Axes   [stage.PlaneAxes]small.Interval
	bands  small.Interval
	Places small.Interval
	// Values holds planes by places for each output.
	Values   []*memory.Buffer
	borrowed []*memory.Buffer
	// Present says which planes exist in the store. It is nil if the caller has not asked for that, as for an array.
	Present []bool
	Omitted int // values of each output that packing has left out

	// into, unless nil, is the caller's memory for the first output. The others follow at columnPitch.
	into        []float32
	columnPitch int

	tasks  []stage.Task
	finish []stage.Task // run in order, once all tasks are done
	remote bool         // its tasks mostly wait for the network
	cost   int          // roughly, in blocks to decode
	// fetchedAhead is what the account has been charged for the slab's tiles.
	fetchedAhead int64
	pending      atomic.Int32
	done         chan struct{}
}

func (s *Slab) Planes() int {
	return s.Axes[stage.OuterAxis].Len() * s.Axes[stage.MemberAxis].Len() * s.Axes[stage.LevelAxis].Len() * s.Axes[stage.InnerAxis].Len()
}

// Position returns where one of the slab's planes lies in the whole result.
func (s *Slab) Position(plane int) (at [stage.PlaneAxes]int) {
	for axis := stage.InnerAxis; axis >= 0; axis-- {
		at[axis] = s.Axes[axis].From + plane%s.Axes[axis].Len()
		plane /= s.Axes[axis].Len()
	}
	return at
}

// Allocate adds an output of n values.
func (s *Slab) Allocate(n int) []float32 {
	if s.into != nil {
		s.Values = append(s.Values, memory.NewBufferBytes(arrow.GetBytes(s.into[len(s.Values)*s.columnPitch:][:n])))
	} else {
		s.Values = append(s.Values, buffer.New(n*arrow.Float32SizeBytes))
	}
	return s.Output(len(s.Values) - 1)
}

func (s *Slab) Output(i int) []float32 { return arrow.GetData[float32](s.Values[i].Bytes()) }

// leaveOut handles the cells of a map's rectangle that lie outside the box or have no position. It makes them missing,
// or with pack removes them.
func (s *Slab) leaveOut(cells *space.MapCells, pack bool) error {
	for i := range s.Values {
		packed := s.Output(i)[:0]
		for plane := range slices.Chunk(s.Output(i), s.Places.Len()) {
			if !pack {
				cells.Blank(plane, s.Places, stats.Missing)
				continue
			}
			cells.PresentIn(s.Places, func(stretch small.Interval) {
				packed = append(packed, plane[stretch.From-s.Places.From:][:stretch.Len()]...)
			})
			s.Omitted = s.Planes()*s.Places.Len() - len(packed)
		}
	}
	return nil
}

// bytes returns the memory of the slab's own buffers. Outputs that lie in the caller's memory do not count.
func (s *Slab) bytes() (total int) {
	own := s.Values
	if s.into != nil {
		own = nil
	}
	for _, list := range [...][]*memory.Buffer{own, s.borrowed} {
		for _, buffer := range list {
			total += buffer.Len()
		}
	}
	return total
}

func (s *Slab) Release() {
	for _, buffer := range append(s.Values, s.borrowed...) {
		buffer.Release()
	}
	s.Values, s.borrowed = nil, nil
}
