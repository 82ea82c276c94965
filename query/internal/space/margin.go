package space

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/memo"
	"isotach/internal/small"
	"isotach/tiling"
)

// Margin plans how to get the frames of some chunks. Neighbouring frames overlap, so all their cells are cut into
// pieces, one for each block. A worker computes each piece once, and keeps it in a slot of its scratch while nearby
// chunks need it.
type Margin struct {
	// Pieces is what to ask the input for. It has one band.
	Pieces CellsOf
	Frames []*Frame
	// Parts has, for each chunk, what its frame takes of each piece.
	Parts [][]Part
	Slots int
}

// Part is what one frame takes of one piece. Cells is the size of the whole piece.
type Part struct {
	Piece, Slot, Cells int
	runs               []run
}

// ToFrame copies the part out of its piece's values.
func (p *Part) ToFrame(frame, piece []float32) { CopyRuns(frame, piece, p.runs) }

// slotPatience is for how many chunks an unused piece keeps its slot. It is a tile's width, as the next row of chunks
// needs it again.
const slotPatience = tiling.TileBlocks

// NewMargin finds the surroundings of the chunks in some bands of a sampling.
func NewMargin(ctx context.Context, g *grid.Grid, on Sampling, bands small.Interval, s Surroundings, cache *memo.Cache) (*Margin, error) {
	m := &Margin{Frames: make([]*Frame, on.Count(bands))}
	if err := m.findFrames(ctx, g, on, bands, s, cache); err != nil {
		return nil, err
	}
	pieces := blockMasks{numbers: map[[2]int]int{}}
	for _, f := range m.Frames {
		f.eachInBlock(func(_ int32, cells grid.Stretch) { pieces.touchAll(cells) })
	}
	layout, chunks := tiling.NewMap(g.Rows(), g.Cols()), make([]Chunk, len(pieces.blocks))
	for i := range chunks {
		(&blockMasks{blocks: pieces.blocks[i : i+1]}).cut(&chunks[i])
		cut := &chunks[i].Blocks[0]
		if width := blockExtent(cut.Col, layout.Cols); chunks[i].Cells == width*blockExtent(cut.Row, layout.Rows) {
			cut.Width = width
		}
	}
	m.Pieces, m.Parts = CellsOf{Sampling: newListed(g, chunks), Grid: g}, make([][]Part, len(m.Frames))
	for i, f := range m.Frames {
		m.Parts[i] = partsOf(f, &pieces, chunks)
	}
	m.assignSlots(len(chunks))
	return m, nil
}

func (m *Margin) findFrames(ctx context.Context, g *grid.Grid, on Sampling, bands small.Interval, s Surroundings, cache *memo.Cache) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	var scratch Chunk
	for i := range m.Frames {
		key, known := frameKeyOf(g, on.Chunk(i, bands, &scratch), s), false
		if m.Frames[i], known = memo.Get[*Frame](cache, key); known {
			continue
		}
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			if err = ctx.Err(); err == nil {
				m.Frames[i] = newFrame(g, on.Chunk(i, bands, nil), key)
				cache.Put(key, m.Frames[i], m.Frames[i].bytes())
			}
			return err
		})
	}
	return group.Wait()
}

// eachInBlock visits the frame's cells in stretches that lie in one block, with where each starts in the frame.
func (f *Frame) eachInBlock(visit func(at int32, cells grid.Stretch)) {
	for i, s := range f.around {
		for from := s.From; from < s.To; from = (from/BlockSize + 1) * BlockSize {
			visit(f.starts[i]+from-s.From, grid.Stretch{Row: s.Row, From: from, To: min(s.To, (from/BlockSize+1)*BlockSize)})
		}
	}
}

func partsOf(f *Frame, pieces *blockMasks, chunks []Chunk) (parts []Part) {
	f.eachInBlock(func(at int32, cells grid.Stretch) {
		first, i := pieces.touchAll(cells), len(parts)-1
		for i >= 0 && parts[i].Piece != int(first.block) {
			i--
		}
		if i < 0 {
			i, parts = len(parts), append(parts, Part{Piece: int(first.block), Cells: chunks[first.block].Cells})
		}
		parts[i].runs = appendRun(parts[i].runs, run{pieces.indexOf(first), at, cells.Len()})
	})
	return parts
}

// assignSlots gives a piece a slot whose last piece has gone unused for a while, or else a new one.
func (m *Margin) assignSlots(pieces int) {
	type slot struct{ piece, lastUse int }
	var slots []slot
	slotOf := make([]int, pieces)
	for chunk, parts := range m.Parts {
		for i := range parts {
			p := &parts[i]
			if p.Slot = slotOf[p.Piece]; p.Slot >= len(slots) || slots[p.Slot].piece != p.Piece {
				for p.Slot = 0; p.Slot < len(slots) && slots[p.Slot].lastUse >= chunk-slotPatience; {
					p.Slot++
				}
			}
			if p.Slot == len(slots) {
				slots = append(slots, slot{})
			}
			slots[p.Slot], slotOf[p.Piece] = slot{p.Piece, chunk}, p.Slot
		}
	}
	m.Slots = len(slots)
}
