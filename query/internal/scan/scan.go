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

	flat     []int32 // rows that have no tiles: gaps and constant fields
	fromMap  []int32
	segments []segmentRead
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

// segmentRead says which rows to read from the stacks of one series segment.
type segmentRead struct {
	*store.Segment
	wanted []tiling.StackRows
}

// stackRead is what is wanted of one stack, with what it takes to choose a layout for it.
type stackRead struct {
	tiling.StackRows
	segment  *store.Segment
	depth    int // the stack's rows that must be decoded
	fields   int
	mapBytes int64
	lacksMap bool
}

// What reading costs, in nanoseconds on a recent core. Only the ratios matter.
const (
	costOfLocalByte  = 0.05 // fetching and checking a tile
	costOfRemoteByte = 2.0
	costOfBlock      = 200.0
	costOfPatch      = 60.0
	costOfPatchRow   = 6.0
	costOfPatchCell  = 0.25 // picking a value out of a patch
)

// ChooseLayouts decides, stack by stack, whether to read fields from the map or the series layout. members is the number
// in the whole slab: they share the cost of a series tile, even if other scans read some of them.
func (f *Scan) ChooseLayouts(preferred string, members int) {
	var stack stackRead
	var rows []tiling.Rows
	var wanted []tiling.StackRows
	stacksPerTile := members
	settle := func() {
		if stack.Rows, rows = rows, rows[len(rows):]; len(stack.Rows) == 0 {
			return
		}
		if !f.prefersSeries(&stack, preferred, stacksPerTile) {
			for _, r := range stack.Rows {
				for i := range r.Count {
					f.fromMap = append(f.fromMap, r.To+i)
				}
			}
			return
		}
		if n := len(f.segments); n == 0 || f.segments[n-1].Blob != stack.segment.Blob {
			f.segments, wanted = append(f.segments, segmentRead{Segment: stack.segment}), wanted[len(wanted):]
		}
		wanted = append(wanted, stack.StackRows)
		f.segments[len(f.segments)-1].wanted, f.stackRows = wanted, f.stackRows+costOfPatch/costOfPatchRow+stack.depth
	}
	for i, stored := range f.Fields {
		switch {
		case stored == nil || stored.Map.IsZero() && IsConstant(stored):
			f.flat = append(f.flat, int32(i))
		case stored.Series == nil:
			f.fromMap = append(f.fromMap, int32(i))
		default:
			sameSegment := stored.Series == stack.segment || stack.segment != nil && stored.Series.Blob == stack.segment.Blob
			if !sameSegment || int(stored.Stack) != stack.Stack {
				if settle(); !sameSegment {
					stacksPerTile = max(members, leadingStacks(f.Fields[i:], members))
				}
				stack = stackRead{StackRows: tiling.StackRows{Stack: int(stored.Stack)}, segment: stored.Series}
			}
			stack.depth, stack.fields = max(stack.depth, int(stored.Row)+1), stack.fields+1
			stack.mapBytes, stack.lacksMap = stack.mapBytes+stored.MapBytes, stack.lacksMap || stored.Map.IsZero()
			if n := len(rows) - 1; n >= 0 && rows[n].First+rows[n].Count == stored.Row && int(rows[n].To+rows[n].Count) == i {
				rows[n].Count++
			} else {
				rows = append(rows, tiling.Rows{First: stored.Row, To: int32(i), Count: 1})
			}
		}
	}
	settle()
}

// leadingStacks counts how many stacks of the first field's segment are read before the fields go on to another segment.
// It returns 1 without counting if the segment has no more than some stacks.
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
	if read.lacksMap || preferred != "" {
		return read.lacksMap || preferred == request.SeriesLayout
	}
	r, fields, costOfByte := f.Sampling.Reach(), float64(read.fields), costOfLocalByte
	if f.Snapshot.Remote() {
		costOfByte = costOfRemoteByte
	}
	fromMap := fields*float64(r.Blocks)*costOfBlock + float64(read.mapBytes)*float64(r.Tiles)/float64(r.Layout.Tiles())*costOfByte

	allPatches := small.CeilDiv(r.Layout.Rows, tiling.PatchRows) * small.CeilDiv(r.Layout.Cols, tiling.PatchCols)
	touched := min(1, max(float64(r.Patches)/float64(allPatches), float64(r.Blocks)/float64(read.segment.Layout.Tiles())))
	fromSeries := float64(r.Patches)*(costOfPatch+float64(read.depth)*costOfPatchRow) + fields*float64(r.Cells)*costOfPatchCell +
		float64(read.segment.Bytes)*touched/float64(stacksPerTile)*costOfByte
	return fromSeries < fromMap
}
