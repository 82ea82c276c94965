// Package scan reads cells of stored fields, from the layout that costs less. It knows its tiles before it reads any.
package scan

import (
	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/request"
	"isotach/store"
	"isotach/tiling"
)

// Scan is some fields on one grid, and where each is read from. Field i is row i of what is read.
type Scan struct {
	Snapshot *store.Snapshot
	Variable string // for errors
	Sampling space.Sampling
	Bands    small.Interval
	Fields   []*store.Field // nil for a gap

	flat    []int32 // rows that have no tiles: gaps and constant fields
	fromMap []int32
	stacks  []stackRead
	// stackRows is the work of decoding the stacks of one patch, in rows.
	stackRows int
	// ahead has the tiles that are being fetched in the background, if any are.
	ahead map[store.Blob]fetched
}

// Cost estimates the work of reading the fields, in blocks.
func (f *Scan) Cost() int {
	r := f.Sampling.Reach()
	return ((len(f.fromMap)+len(f.flat)/4)*r.Blocks + r.Patches*f.stackRows/space.BlockSize) * f.Bands.Len() / r.Bands
}

// MapTileBytes returns about the size of one map tile of each field, which is what a worker holds.
func (f *Scan) MapTileBytes() (bytes int64) {
	for _, row := range f.fromMap {
		bytes += f.Fields[row].MapBytes
	}
	return bytes / int64(f.Sampling.Reach().Layout.Tiles())
}

// stackRead takes some rows of a frame from one stack of a series segment.
type stackRead struct {
	segment *store.Segment
	stack   int
	depth   int // the stack's rows that must be decoded
	rows    []tiling.Rows
}

// frameRows yields the rows of the frame that the read fills, each with its row in the stack.
func (s *stackRead) frameRows(yield func(frame, stack int32) bool) {
	for _, r := range s.rows {
		for i := range r.Count {
			if !yield(r.To+i, r.First+i) {
				return
			}
		}
	}
}

// What reading costs, in nanoseconds on a recent core. Only the ratios matter.
const (
	costOfByte      = 0.05 // fetching and checking a tile
	costOfBlock     = 200.0
	costOfPatch     = 60.0
	costOfPatchRow  = 6.0
	costOfPatchCell = 0.25 // picking a value out of a patch
)

// ChooseLayouts takes each stack's fields from the layout that costs least. The request has so many members,
// which share series tiles even if other scans read them.
func (f *Scan) ChooseLayouts(preferred string, members int) {
	var current stackRead
	stacksPerTile := members
	var rows []tiling.Rows
	settle := func() {
		if current.rows, rows = rows, rows[len(rows):]; len(current.rows) == 0 {
			return
		}
		if f.prefersSeries(&current, preferred, stacksPerTile) {
			f.stacks, f.stackRows = append(f.stacks, current), f.stackRows+costOfPatch/costOfPatchRow+current.depth
			return
		}
		for row := range current.frameRows {
			f.fromMap = append(f.fromMap, row)
		}
	}
	for i, stored := range f.Fields {
		switch {
		case stored == nil || stored.Map.IsZero() && IsConstant(stored):
			f.flat = append(f.flat, int32(i))
		case stored.Series == nil:
			f.fromMap = append(f.fromMap, int32(i))
		default:
			if current.segment == nil || stored.Series.Blob != current.segment.Blob || int(stored.Stack) != current.stack {
				if settle(); current.segment == nil || stored.Series.Blob != current.segment.Blob {
					stacksPerTile = max(members, leadingStacks(f.Fields[i:], members))
				}
				current = stackRead{segment: stored.Series, stack: int(stored.Stack)}
			}
			current.depth = max(current.depth, int(stored.Row)+1)
			if n := len(rows) - 1; n >= 0 && rows[n].First+rows[n].Count == stored.Row && int(rows[n].To+rows[n].Count) == i {
				rows[n].Count++
			} else {
				rows = append(rows, tiling.Rows{First: stored.Row, To: int32(i), Count: 1})
			}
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

func IsConstant(stored *store.Field) bool {
	_, constant := stored.Coding.Constant()
	return constant
}

func (f *Scan) prefersSeries(read *stackRead, preferred string, stacksPerTile int) bool {
	var mapBytes int64
	var fields float64
	for row := range read.frameRows {
		stored := f.Fields[row]
		if stored.Map.IsZero() {
			return true
		}
		mapBytes, fields = mapBytes+stored.MapBytes, fields+1
	}
	if preferred != "" {
		return preferred == request.SeriesLayout
	}
	r := f.Sampling.Reach()
	fromMap := fields*float64(r.Blocks)*costOfBlock + float64(mapBytes)*float64(r.Tiles)/float64(r.Layout.Tiles())*costOfByte

	allPatches := small.CeilDiv(r.Layout.Rows, tiling.PatchRows) * small.CeilDiv(r.Layout.Cols, tiling.PatchCols)
	touched := min(1, max(float64(r.Patches)/float64(allPatches), float64(r.Blocks)/float64(read.segment.Layout.Tiles())))
	fromSeries := float64(r.Patches)*(costOfPatch+float64(read.depth)*costOfPatchRow) + fields*float64(r.Cells)*costOfPatchCell +
		float64(read.segment.Bytes)*touched/float64(stacksPerTile)*costOfByte
	return fromSeries < fromMap
}
