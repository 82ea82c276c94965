package space

import (
	"slices"
	"sort"
	"unsafe"
	"weak"

	"github.com/zeebo/xxh3"

	"isotach/grid"
	"isotach/internal/memo"
	"isotach/internal/small"
)

// Surroundings says which cells a value needs besides its own. It must be comparable, as it is a key of the cache.
type Surroundings interface {
	// Around returns, sorted, the cells and all that they need.
	Around(g *grid.Grid, cells []grid.Stretch) []grid.Stretch
}

// Frame is a chunk's cells with their surroundings, laid out row by row. An operator works within it.
type Frame struct {
	// Cells are the chunk's own, sorted and each once.
	Cells []grid.Stretch
	Size  int

	key    frameKey
	around []grid.Stretch
	starts []int32 // of each of those in the frame
	// toChunk copies the chunk's cells out of the frame, in the chunk's order.
	toChunk []run
}

type frameKey struct {
	grid         weak.Pointer[grid.Grid]
	surroundings Surroundings
	cells        xxh3.Uint128
}

// eachStretch calls visit for each stretch of the chunk's cells within one grid row, with the index of its first cell in
// the chunk.
func (c *Chunk) eachStretch(visit func(index int32, cells grid.Stretch)) {
	for _, cut := range c.Blocks {
		for _, r := range cut.Runs {
			for r.Length > 0 { // a run may go on into the block's next row
				col, n := int32(cut.Col*BlockSize)+r.From%BlockSize, min(r.Length, BlockSize-r.From%BlockSize)
				visit(r.To, grid.Stretch{Row: int32(cut.Row*BlockSize) + r.From/BlockSize, From: col, To: col + n})
				r = run{r.From + n, r.To + n, r.Length - n}
			}
		}
	}
}

func frameKeyOf(g *grid.Grid, c *Chunk, s Surroundings) frameKey {
	var room [4 * BlockSize]int32
	numbers := room[:0]
	c.eachStretch(func(index int32, cells grid.Stretch) {
		numbers = append(numbers, index, cells.Row, cells.From, cells.To)
	})
	return frameKey{weak.Make(g), s, xxh3.Hash128(small.Bytes(numbers))}
}

func newFrame(g *grid.Grid, c *Chunk, key frameKey) *Frame {
	f := &Frame{key: key}
	c.eachStretch(func(_ int32, cells grid.Stretch) { f.Cells = append(f.Cells, cells) })
	f.Cells = grid.Merge(f.Cells)
	f.around = slices.Clone(key.surroundings.Around(g, f.Cells))
	f.starts = make([]int32, len(f.around))
	for i, s := range f.around {
		f.starts[i], f.Size = int32(f.Size), f.Size+int(s.Len())
	}
	c.eachStretch(func(index int32, cells grid.Stretch) {
		f.toChunk = appendRun(f.toChunk, run{f.At(cells.Row, cells.From), index, cells.Len()})
	})
	return f
}

func (f *Frame) bytes() int {
	return int(unsafe.Sizeof(*f)) + 12*(cap(f.Cells)+cap(f.toChunk)) + 16*len(f.around)
}

// At returns where a cell lies in the frame. The cells after it in its row follow, as far as the frame has them.
func (f *Frame) At(row, col int32) int32 {
	i := sort.Search(len(f.around), func(i int) bool { return f.around[i].Row > row || f.around[i].Row == row && f.around[i].To > col })
	return f.starts[i] + col - f.around[i].From
}

// ToChunk copies the chunk's own cells out of the frame's values.
func (f *Frame) ToChunk(dst, values []float32) { CopyRuns(dst, values, f.toChunk) }

type derivedKey[T any] struct{ frameKey }

// Remember returns the result of build, which it caches for all frames with the same cells. build also returns its size
// in bytes.
func Remember[T any](cache *memo.Cache, f *Frame, build func() (T, int)) T {
	made, known := memo.Get[T](cache, derivedKey[T]{f.key})
	if !known {
		var bytes int
		made, bytes = build()
		cache.Put(derivedKey[T]{f.key}, made, bytes)
	}
	return made
}
