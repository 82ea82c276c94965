package tiling

import (
	"isotach/fault"
)

// This file reads the series layout. A point needs four lanes of a block at most, so only the lanes
// that are picked become values.

// Patch is the place of a patch's blocks in their tile.
type Patch struct {
	row, col      int
	lanes         uint32
	first, stacks int
}

// Patch finds a patch in the tile s.TileOf(row, col).
func (s Series) Patch(row, col int) Patch {
	return Patch{row, col, s.patchLanes(row, col), s.indexInTile(row, col) * s.Stacks, s.Stacks}
}

// Expect tells the processor that some stacks of the patch are read soon, from first on.
func (p *Patch) Expect(tile []byte, first, stacks int) { expect(tile, p.first+first, stacks) }

const pickWidth = 8

// Pick takes lanes of a patch to some of a few consecutive cells.
type Pick struct {
	lanes     [pickWidth]int32 // negative for a cell that is left alone
	cell, end int
}

// AppendPick adds that a lane goes to a cell. Picks that come in the order of their cells share the work.
func AppendPick(picks []Pick, lane, cell int) []Pick {
	if n := len(picks); n == 0 || cell < picks[n-1].end || cell >= picks[n-1].cell+pickWidth {
		picks = append(picks, Pick{lanes: [pickWidth]int32{-1, -1, -1, -1, -1, -1, -1, -1}, cell: cell})
	}
	last := &picks[len(picks)-1]
	last.lanes[cell-last.cell], last.end = int32(lane&(Lanes-1)), cell+1
	return picks
}

// Rows takes Count rows of a stack, from First on, to the rows of a frame from To on.
type Rows struct{ First, To, Count int32 }

// SeriesCells writes some lanes of some rows of one stack of a patch, as frame[row*stride+cell]. Lanes
// outside the grid are missing, unless the row's field is constant.
func (d *Decoder) SeriesCells(p *Patch, tile []byte, stack int, st *Stack, rows []Rows, picks []Pick, frame []float32, stride int) error {
	if p.lanes == 0 || stack < 0 || stack >= p.stacks || st.Len() > MaxStackRows {
		return fault.Internal.Errorf("the series layout has no stack %d of %d rows in patch %d, %d", stack, st.Len(), p.row, p.col)
	}
	scratch := d.ready()
	if !scratch.reader.readFromTile(&scratch.block, tile, p.first+stack, st.Len(), p.lanes) {
		return fault.Corrupt.Errorf("stack %d of series patch %d, %d is damaged", stack, p.row, p.col)
	}
	for _, r := range rows {
		first, last := int(r.First), int(r.First+r.Count)
		if first < 0 || last > st.Len() || r.To < 0 || int(r.To+r.Count)*stride > len(frame) {
			return fault.Internal.Errorf("the rows %+v are not in a stack of %d, or do not fit %d values at a stride of %d", r, st.Len(), len(frame), stride)
		}
		for _, end := range st.formEnds {
			if end = min(end, last); end > first {
				scratch.pick(frame[(int(r.To-r.First)+first)*stride:], stride, first, end, st.codings[first:end], picks)
				first = end
			}
		}
	}
	return nil
}

// pick is values for some lanes.
func (d *decoder) pick(dst []float32, stride, first, end int, codings []Coding, picks []Pick) {
	b, form := &d.block, codings[0].form
	narrow := (form == formSingle || form == formDouble) && !b.isWide()
	if !narrow {
		d.values(d.whole[:], Lanes, first, end, codings)
	}
	for i := range picks {
		p := &picks[i]
		window := dst[p.cell : (end-first-1)*stride+p.end]
		if !narrow {
			pickValues(window, stride, d.whole[:(end-first)*Lanes], &p.lanes)
			continue
		}
		pickCodes(window, stride, b.high[first*Lanes:end*Lanes], codings, &p.lanes)
		if !b.full {
			p.blank(window, stride, b.valid[first:end])
		}
	}
}

func (p *Pick) blank(window []float32, stride int, valid []uint32) {
	for cell, lane := range p.lanes {
		for r := 0; lane >= 0 && r < len(valid); r++ {
			if valid[r]>>lane&1 == 0 {
				window[r*stride+cell] = missing()
			}
		}
	}
}

// pickValuesGo copies lanes of whole rows of values to rows that lie stride apart.
func pickValuesGo(dst []float32, stride int, values []float32, lanes *[pickWidth]int32) {
	for cell, lane := range lanes {
		for r := 0; lane >= 0 && r < len(values)/Lanes; r++ {
			dst[r*stride+cell] = values[r*Lanes+int(lane)]
		}
	}
}

// pickCodesGo is narrowValues and pickValues in one, with a coding for each row.
func pickCodesGo(dst []float32, stride int, codes []uint16, codings []Coding, lanes *[pickWidth]int32) {
	for cell, lane := range lanes {
		for r := 0; lane >= 0 && r < len(codings); r++ {
			if c, code := &codings[r], int32(codes[r*Lanes+int(lane)]); c.form == formSingle {
				dst[r*stride+cell] = linear(code, c.single.base, c.single.scale, c.single.offset)
			} else {
				dst[r*stride+cell] = linear(code, c.base, c.scale, c.offset)
			}
		}
	}
}
