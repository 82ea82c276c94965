package space

import (
	"context"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/memo"
	"isotach/internal/small"
	"isotach/query/request"
	"isotach/tiling"
)

// boxSpace is a map: a window on one grid. A chunk is its part of a block, and a band a row of those.
type boxSpace struct {
	MapCells
	places     Places
	rows, cols []small.Interval // of the window, by block
	extent     reach
}

func newBoxSpace(g *grid.Grid, r *request.Request, cache *memo.Cache) (*boxSpace, error) {
	cells, err := newMapCells(g, r, cache)
	if err != nil {
		return nil, err
	}
	window := &cells.Window
	b := &boxSpace{MapCells: cells, rows: cutAtMultiples(window.Rows, BlockSize), cols: cutAtMultiples(window.Cols, BlockSize)}
	b.places = Places{Size: len(window.Rows) * len(window.Cols), Lats: window.Lats, Lons: window.Lons, MapCells: &b.MapCells}
	layout := tiling.NewMap(g.Rows(), g.Cols())
	blocks := len(b.rows) * len(b.cols)
	allBlocks := small.CeilDiv(g.Rows(), BlockSize) * small.CeilDiv(g.Cols(), BlockSize)
	b.extent = reach{
		Layout: layout, Bands: len(b.rows), Cells: b.places.Size, Blocks: blocks, Tiles: small.CeilDiv(blocks*layout.Tiles(), allBlocks),
		Patches: len(cutAtMultiples(window.Rows, tiling.PatchRows)) * len(cutAtMultiples(window.Cols, tiling.PatchCols)),
		widest:  min(len(window.Rows), BlockSize) * min(len(window.Cols), BlockSize),
	}
	return b, nil
}

// cutAtMultiples groups consecutive indexes that lie between the same multiples of size, a power of two.
func cutAtMultiples(indexes []int32, size int32) []small.Interval {
	groups, first := make([]small.Interval, 0, len(indexes)/int(size)+3), 0
	for i := 1; i < len(indexes); i++ {
		if indexes[i]^indexes[i-1] >= size {
			groups, first = append(groups, small.Interval{From: first, To: i}), i
		}
	}
	return append(groups, small.Interval{From: first, To: len(indexes)})
}

func (b *boxSpace) Places() *Places { return &b.places }
func (b *boxSpace) Bands() int      { return len(b.rows) }
func (b *boxSpace) Widest() int     { return b.extent.widest }
func (b *boxSpace) Reach() *reach   { return &b.extent }

func (b *boxSpace) BandStart(band int) int {
	if band == len(b.rows) {
		return b.places.Size
	}
	return b.rows[band].From * len(b.Window.Cols)
}

func (b *boxSpace) Weigh(weights []float32, places small.Interval) {
	width := len(b.Window.Cols)
	for row := places.From / width; row < places.To/width; row++ {
		for i, col := range b.Window.Cols {
			weights[row*width-places.From+i] = float32(b.Grid.CellArea(int(b.Window.Rows[row]), int(col)))
		}
	}
	b.Blank(weights, places, 0)
}

func (b *boxSpace) On(_ context.Context, g *grid.Grid, _ bool) (Sampling, error) {
	if !grid.Same(g, b.Grid) {
		return nil, fault.Invalid.Errorf("a map has one grid, and the request spans two: %s and %s; "+
			"ask for each on its own, put them on one with the key grid, or use points or areas", b.Grid, g)
	}
	return b, nil
}

func (b *boxSpace) Count(bands small.Interval) int { return bands.Len() * len(b.cols) }

// locate returns the rows and columns of chunk i. Chunks go row by row within a strip one tile wide, and then on to the
// next strip, which is how blocks lie in memory.
func (b *boxSpace) locate(i int, bands small.Interval) (down, across small.Interval) {
	left := i / (bands.Len() * tiling.TileBlocks) * tiling.TileBlocks
	i -= left * bands.Len()
	width := min(tiling.TileBlocks, len(b.cols)-left)
	return b.rows[bands.From+i/width], b.cols[left+i%width]
}

func (b *boxSpace) Destination(i int, bands small.Interval) Destination {
	return b.rectangle(b.locate(i, bands))
}

func (b *boxSpace) rectangle(down, across small.Interval) Destination {
	pitch, size := len(b.Window.Cols), down.Len()*across.Len()
	// Rows that lie exactly 4 KiB apart compete for the same few lines of the cache.
	if size == BlockSize*BlockSize {
		size += 16
	}
	return Destination{Origin: down.From*pitch + across.From, Width: across.Len(), Height: down.Len(), Pitch: pitch, Size: size}
}

func (b *boxSpace) Chunk(i int, bands small.Interval, scratch *Chunk) *Chunk {
	if scratch == nil {
		scratch = new(Chunk)
	}
	down, across := b.locate(i, bands)
	scratch.setRectangle(b.extent.Layout, b.Window.Rows[down.From:down.To], b.Window.Cols[across.From:across.To])
	scratch.Destination = b.rectangle(down, across)
	scratch.Padding, scratch.Cells = scratch.Size-scratch.Cells, scratch.Size
	return scratch
}

// setRectangle makes the chunk some rows by some columns of the grid, all within one block.
func (c *Chunk) setRectangle(layout tiling.Map, rows, cols []int32) {
	if c.Blocks == nil {
		c.Blocks = make([]BlockCut, 1)
	}
	cut := &c.Blocks[0]
	cut.Row, cut.Col, cut.Width, c.Cells = int(rows[0]/BlockSize), int(cols[0]/BlockSize), 0, len(rows)*len(cols)
	height, width := blockExtent(cut.Row, layout.Rows), blockExtent(cut.Col, layout.Cols)
	if len(rows) == height && len(cols) == width && int(cols[width-1]-cols[0]) == width-1 {
		cut.Width, cut.Runs = width, wholeBlockRuns[width][:height]
		return
	}
	var room [4]run
	across := room[:0]
	for i, col := range cols {
		across = appendRun(across, run{col % BlockSize, int32(i), 1})
	}
	c.ownRuns = c.ownRuns[:0]
	for i, row := range rows {
		for _, r := range across {
			c.ownRuns = append(c.ownRuns, run{row%BlockSize*BlockSize + r.From, int32(i*len(cols)) + r.To, r.Length})
		}
	}
	cut.Runs = c.ownRuns
}

// wholeBlockRuns has, for each width, the runs that take all of a block.
var wholeBlockRuns = func() (runs [BlockSize + 1][BlockSize]run) {
	for width := range int32(len(runs)) {
		for row := range int32(BlockSize) {
			runs[width][row] = run{row * BlockSize, row * width, width}
		}
	}
	return runs
}()
