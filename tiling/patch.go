package tiling

import (
	"math/bits"
	"slices"

	"isotach/fault"
)

// This file reads the series layout. A point needs four lanes of a block at most, so only the lanes
// that are picked become values.

// Patch is the place of a patch's blocks in their tile.
type Patch struct {
	row, col      int
	lanes         uint32
	index, stacks int
}

// Patch finds a patch in the tile s.TileOf(row, col).
func (s Series) Patch(row, col int) Patch {
	return Patch{row, col, s.patchLanes(row, col), s.indexInTile(row, col), s.Stacks}
}

// firstBlock returns where the blocks of a quarter begin, in an interleaved tile.
func (p *Patch) firstBlock(quarter int) int {
	return (p.index*quarters + quarter) * interleavedBlocks(p.stacks)
}

// Expect prefetches the blocks that SeriesCells will soon read with these arguments.
func (p *Patch) Expect(tile []byte, wanted []StackRows, picks []Pick) {
	first := wanted[0].Stack
	if !isInterleaved(tile) {
		expect(tile, p.index*p.stacks+first, len(wanted))
		return
	}
	for touched := quartersOf(picks); touched != 0; touched &= touched - 1 {
		expect(tile, p.firstBlock(bits.TrailingZeros8(touched))+first/InterleavedStacks, interleavedBlocks(len(wanted)))
	}
}

const (
	pickWidth = 8
	// noLane stays negative when a stack's number is added.
	noLane = -Lanes
)

var noLanes = [pickWidth]int32{noLane, noLane, noLane, noLane, noLane, noLane, noLane, noLane}

// Pick maps lanes of a patch to up to pickWidth consecutive cells of the output: lanes[i] goes to cell+i.
type Pick struct {
	lanes     [pickWidth]int32 // negative for a cell that is left alone
	cell, end int
	quarters  uint8 // a bit for each that has some of the lanes
}

// AppendPick records that a lane goes to an output cell. Each cell may be given only once. Cells that are added in
// ascending order share a Pick, which is faster.
func AppendPick(picks []Pick, lane, cell int) []Pick {
	if n := len(picks); n == 0 || cell < picks[n-1].end || cell >= picks[n-1].cell+pickWidth {
		picks = append(picks, Pick{lanes: noLanes, cell: cell})
	}
	last, own := &picks[len(picks)-1], int32(lane&(Lanes-1))
	quarter, _ := placeInQuarter(own)
	last.lanes[cell-last.cell], last.end, last.quarters = own, cell+1, last.quarters|1<<quarter
	return picks
}

func quartersOf(picks []Pick) (touched uint8) {
	for i := range picks {
		touched |= picks[i].quarters
	}
	return touched
}

// appendInQuarter appends what some picks take from one quarter, as lanes of its first stack.
func appendInQuarter(dst, picks []Pick, quarter int) []Pick {
	for i := range picks {
		p := &picks[i]
		if p.quarters>>quarter&1 == 0 {
			continue
		}
		dst = append(dst, Pick{lanes: noLanes, cell: p.cell, end: p.end})
		for cell, lane := range p.lanes[:p.end-p.cell] {
			if in, own := placeInQuarter(lane); lane >= 0 && in == quarter {
				dst[len(dst)-1].lanes[cell] = own
			}
		}
	}
	return dst
}

// Rows says to copy Count rows of a stack, starting at First, to the output's rows starting at To.
type Rows struct{ First, To, Count int32 }

// StackRows is what is wanted of one stack.
type StackRows struct {
	Stack int
	Rows  []Rows
}

// SeriesCells writes some lanes of some rows of a patch, as frame[row*stride+cell]. It is given all the segment's stacks,
// and is quickest if those that are wanted ascend. Lanes outside the grid are missing, unless the row's field is constant.
func (d *Decoder) SeriesCells(p *Patch, tile []byte, stacks []*Stack, wanted []StackRows, picks []Pick, frame []float32, stride int) error {
	if p.lanes == 0 || len(stacks) != p.stacks || slices.ContainsFunc(wanted, func(w StackRows) bool { return uint(w.Stack) >= uint(p.stacks) }) {
		return fault.Internal.Errorf("the series layout of %d stacks has no patch %d, %d, or lacks a wanted stack", p.stacks, p.row, p.col)
	}
	scratch := d.ready()
	if isInterleaved(tile) {
		for touched := quartersOf(picks); touched != 0; touched &= touched - 1 {
			if err := scratch.readQuarter(p, bits.TrailingZeros8(touched), tile, stacks, wanted, picks, frame, stride); err != nil {
				return err
			}
		}
		return nil
	}
	for _, w := range wanted {
		if !scratch.readSeriesBlock(tile, p.index*p.stacks+w.Stack, stacks[w.Stack].Len(), p.lanes) {
			return p.damaged(w.Stack)
		}
		if err := scratch.pickRows(stacks[w.Stack], w.Rows, picks, 0, frame, stride); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) readQuarter(p *Patch, quarter int, tile []byte, stacks []*Stack, wanted []StackRows, picks []Pick, frame []float32, stride int) error {
	d.picks = appendInQuarter(d.picks[:0], picks, quarter)
	first, lanes, held := p.firstBlock(quarter), quarterLanes(p.lanes, quarter), -1
	for _, w := range wanted {
		if number := w.Stack / InterleavedStacks; number != held {
			sharing, rows := stacks[number*InterleavedStacks:min((number+1)*InterleavedStacks, len(stacks))], 0
			for _, st := range sharing {
				rows = max(rows, st.Len())
			}
			if held = number; !d.readSeriesBlock(tile, first+number, rows, lanes*firstLanes(len(sharing))) {
				return p.damaged(w.Stack)
			}
		}
		if err := d.pickRows(stacks[w.Stack], w.Rows, d.picks, int32(w.Stack%InterleavedStacks), frame, stride); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) readSeriesBlock(tile []byte, index, rows int, lanes uint32) bool {
	return 0 < rows && rows <= MaxStackRows && d.reader.readFromTile(&d.block, tile, index, rows, lanes)
}

func (p *Patch) damaged(stack int) error {
	return fault.Corrupt.Errorf("stack %d of series patch %d, %d is damaged", stack, p.row, p.col)
}

// pickRows writes a stack's rows from the block that was read last. past is added to each picked lane: it is the stack's
// position in an interleaved block, or else 0.
func (d *decoder) pickRows(st *Stack, rows []Rows, picks []Pick, past int32, frame []float32, stride int) error {
	for _, r := range rows {
		first, last := int(r.First), int(r.First+r.Count)
		if first < 0 || last > st.Len() || r.To < 0 || int(r.To+r.Count)*stride > len(frame) {
			return fault.Internal.Errorf("the rows %+v are not in a stack of %d, or do not fit %d values at a stride of %d", r, st.Len(), len(frame), stride)
		}
		for _, end := range st.formEnds {
			if end = min(end, last); end > first {
				d.pick(frame[(int(r.To-r.First)+first)*stride:], stride, first, end, st.codings[first:end], picks, past)
				first = end
			}
		}
	}
	return nil
}

// pick is like decoder.values, but writes only the picked lanes.
func (d *decoder) pick(dst []float32, stride, first, end int, codings []Coding, picks []Pick, past int32) {
	b, form := &d.block, codings[0].form
	narrow := (form == formSingle || form == formDouble) && !b.isWide()
	if !narrow {
		d.values(d.whole[:], Lanes, first, end, codings)
	}
	for i := range picks {
		p := &picks[i]
		window := dst[p.cell : (end-first-1)*stride+p.end]
		if !narrow {
			pickValues(window, stride, d.whole[:(end-first)*Lanes], &p.lanes, past)
			continue
		}
		pickCodes(window, stride, b.high[first*Lanes:end*Lanes], codings, &p.lanes, past)
		if !b.full {
			p.blank(window, stride, b.valid[first:end], past)
		}
	}
}

func (p *Pick) blank(window []float32, stride int, valid []uint32, past int32) {
	always := uint32(allLanes)
	for _, mask := range valid {
		always &= mask
	}
	for cell, lane := range p.lanes {
		if lane += past; lane < 0 || always>>lane&1 != 0 {
			continue
		}
		for r, mask := range valid {
			if mask>>lane&1 == 0 {
				window[r*stride+cell] = missing()
			}
		}
	}
}

// pickValuesGo copies lanes of whole rows of values to rows that lie stride apart. It adds past to each lane.
func pickValuesGo(dst []float32, stride int, values []float32, lanes *[pickWidth]int32, past int32) {
	for cell, lane := range lanes {
		for r := 0; lane >= 0 && r < len(values)/Lanes; r++ {
			dst[r*stride+cell] = values[r*Lanes+int(lane+past)]
		}
	}
}

// pickCodesGo is narrowValues and pickValues in one, with a coding for each row.
func pickCodesGo(dst []float32, stride int, codes []uint16, codings []Coding, lanes *[pickWidth]int32, past int32) {
	for cell, lane := range lanes {
		for r := 0; lane >= 0 && r < len(codings); r++ {
			if c, code := &codings[r], int32(codes[r*Lanes+int(lane+past)]); c.form == formSingle {
				dst[r*stride+cell] = linear(code, c.single.base, c.single.scale, c.single.offset)
			} else {
				dst[r*stride+cell] = linear(code, c.base, c.scale, c.offset)
			}
		}
	}
}
