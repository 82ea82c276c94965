package query

import (
	"math/bits"

	"isotach/internal/small"
	"isotach/store"
	"isotach/tiling"
)

// The layouts, as requests and explanations name them.
const (
	mapLayout    = "map"
	seriesLayout = "series"
)

// feed is some fields of one input on one grid, and where each is read from. Field i is row i of a frame.
type feed struct {
	input
	sampling sampling
	recipes  *recipes
	fields   []*store.Field // nil for a gap
	turning  *turning       // nil unless some are winds to be turned

	flat    []int32 // rows that have no tiles: gaps and constant fields
	fromMap []int32
	stacks  []stackRead
	ahead   []fetched // for each of fromMap, if they are fetched ahead
}

// withPartner returns the feed, and that of the other component if it needs one.
func (f *feed) withPartner() []*feed {
	if f.turning == nil || f.turning.partner == nil {
		return []*feed{f}
	}
	return []*feed{f, f.turning.partner}
}

// stackRead takes some rows of a frame from one stack of a series segment.
type stackRead struct {
	segment *store.Segment
	stack   int
	depth   int // the stack's rows that must be decoded
	rows    []stackRow
}

type stackRow struct{ frame, stack int32 }

// What reading costs, in nanoseconds on a recent core. Only the ratios matter.
const (
	costOfByte      = 0.05 // fetching and checking a tile
	costOfBlock     = 200.0
	costOfPatch     = 60.0
	costOfPatchRow  = 6.0
	costOfPatchCell = 1.0 // picking a value out of a patch
)

// chooseLayouts takes each stack's fields from the layout that costs least. The request has so many members,
// which share series tiles even if other feeds read them.
func (f *feed) chooseLayouts(preferred string, members int) {
	var current stackRead
	stacksPerTile := members
	rows := make([]stackRow, 0, len(f.fields))
	settle := func() {
		if current.rows, rows = rows, rows[len(rows):]; len(current.rows) == 0 {
			return
		}
		if f.prefersSeries(&current, preferred, stacksPerTile) {
			f.stacks = append(f.stacks, current)
			return
		}
		for _, row := range current.rows {
			f.fromMap = append(f.fromMap, row.frame)
		}
	}
	for i, stored := range f.fields {
		switch {
		case stored == nil || stored.Map.IsZero() && isConstant(stored):
			f.flat = append(f.flat, int32(i))
		case stored.Series == nil:
			f.fromMap = append(f.fromMap, int32(i))
		default:
			if current.segment == nil || stored.Series.Blob != current.segment.Blob || int(stored.Stack) != current.stack {
				if settle(); current.segment == nil || stored.Series.Blob != current.segment.Blob {
					stacksPerTile = max(members, leadingStacks(f.fields[i:], members))
				}
				current = stackRead{segment: stored.Series, stack: int(stored.Stack)}
			}
			current.depth = max(current.depth, int(stored.Row)+1)
			rows = append(rows, stackRow{int32(i), stored.Row})
		}
	}
	settle()
}

// leadingStacks counts the stacks of the first field's segment that the fields begin with, if it has more than some.
func leadingStacks(fields []*store.Field, some int) int {
	segment, stack, count := fields[0].Series, fields[0].Stack, 1
	for i := 1; len(segment.Stacks) > some && i < len(fields); i++ {
		if next := fields[i]; next == nil || next.Series == nil {
			continue
		} else if next.Series.Blob != segment.Blob {
			break
		} else if next.Stack != stack {
			stack, count = next.Stack, count+1
		}
	}
	return count
}

func isConstant(stored *store.Field) bool {
	_, constant := stored.Coding.Constant()
	return constant
}

func (f *feed) prefersSeries(read *stackRead, preferred string, stacksPerTile int) bool {
	var mapBytes int64
	for _, row := range read.rows {
		stored := f.fields[row.frame]
		if stored.Map.IsZero() {
			return true
		}
		mapBytes += stored.MapBytes
	}
	if preferred != "" {
		return preferred == seriesLayout
	}
	r, fields := f.sampling.reach(), float64(len(read.rows))
	fromMap := fields*float64(r.blocks)*costOfBlock + float64(mapBytes)*float64(r.tiles)/float64(r.layout.Tiles())*costOfByte

	allPatches := small.CeilDiv(r.layout.Rows, tiling.PatchRows) * small.CeilDiv(r.layout.Cols, tiling.PatchCols)
	touched := min(1, max(float64(r.patches)/float64(allPatches), float64(r.blocks)/float64(read.segment.Layout.Tiles())))
	fromSeries := float64(r.patches)*(costOfPatch+float64(read.depth)*costOfPatchRow) + fields*float64(r.cells)*costOfPatchCell +
		float64(read.segment.Bytes)*touched/float64(stacksPerTile)*costOfByte
	return fromSeries < fromMap
}

const patchesAcross = blockSize / tiling.PatchCols

// patchInBlock numbers the patch that holds a cell of a block.
func patchInBlock(cell int32) int32 {
	return cell/blockSize/tiling.PatchRows*patchesAcross + cell%blockSize/tiling.PatchCols
}

func countPatches(runs []run) int {
	var touched uint32
	for _, r := range runs {
		for cell := r.from; cell < r.from+r.length; cell += tiling.PatchCols - cell%tiling.PatchCols {
			touched |= 1 << patchInBlock(cell)
		}
	}
	return bits.OnesCount32(touched)
}

// patchCut picks cells of one series patch for a chunk.
type patchCut struct {
	row, col int
	picks    []pick
}

type pick struct{ lane, cell int32 }

// patchCuts restates a chunk in terms of patches.
type patchCuts struct {
	cuts    []patchCut
	picks   []pick
	byPatch [blockSize / tiling.PatchRows * patchesAcross][]pick
}

func (p *patchCuts) of(c *chunk) []patchCut {
	p.cuts = p.cuts[:0]
	picks := resize(&p.picks, c.cells)
	for _, block := range c.blocks {
		var touched uint32
		for _, r := range block.runs {
			for k := range r.length {
				cell, patch := r.from+k, patchInBlock(r.from+k)
				p.byPatch[patch] = append(p.byPatch[patch], pick{int32(tiling.Lane(int(cell/blockSize), int(cell%blockSize))), r.to + k})
				touched |= 1 << patch
			}
		}
		for ; touched != 0; touched &= touched - 1 {
			patch := bits.TrailingZeros32(touched)
			n := copy(picks, p.byPatch[patch])
			p.cuts = append(p.cuts, patchCut{
				block.row*(blockSize/tiling.PatchRows) + patch/patchesAcross, block.col*patchesAcross + patch%patchesAcross, picks[:n],
			})
			picks, p.byPatch[patch] = picks[n:], p.byPatch[patch][:0]
		}
	}
	return p.cuts
}
