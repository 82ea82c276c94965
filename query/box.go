package query

import (
	"context"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/memo"
	"isotach/internal/small"
	"isotach/tiling"
)

// boxSpace is a map: a window on one grid. A chunk is its part of a block, and a band a row of those.
type boxSpace struct {
	sheet
	places     geography
	rows, cols []interval // of the window, by block
	extent     reach
}

func newBoxSpace(g *grid.Grid, r *Request, cache *memo.Cache) (*boxSpace, error) {
	cells, err := newSheet(g, r, cache)
	if err != nil {
		return nil, err
	}
	window := &cells.window
	b := &boxSpace{sheet: cells, rows: cutAtMultiples(window.Rows, blockSize), cols: cutAtMultiples(window.Cols, blockSize)}
	b.places = geography{size: len(window.Rows) * len(window.Cols), lats: window.Lats, lons: window.Lons, sheet: &b.sheet}
	layout := tiling.NewMap(g.Rows(), g.Cols())
	blocks := len(b.rows) * len(b.cols)
	allBlocks := small.CeilDiv(g.Rows(), blockSize) * small.CeilDiv(g.Cols(), blockSize)
	b.extent = reach{
		layout: layout, bands: len(b.rows), cells: b.places.size, blocks: blocks, tiles: small.CeilDiv(blocks*layout.Tiles(), allBlocks),
		patches: len(cutAtMultiples(window.Rows, tiling.PatchRows)) * len(cutAtMultiples(window.Cols, tiling.PatchCols)),
		widest:  min(len(window.Rows), blockSize) * min(len(window.Cols), blockSize),
	}
	return b, nil
}

// cutAtMultiples groups consecutive indexes that lie between the same multiples of size, a power of two.
func cutAtMultiples(indexes []int32, size int32) []interval {
	groups, first := make([]interval, 0, len(indexes)/int(size)+3), 0
	for i := 1; i < len(indexes); i++ {
		if indexes[i]^indexes[i-1] >= size {
			groups, first = append(groups, interval{first, i}), i
		}
	}
	return append(groups, interval{first, len(indexes)})
}

func (b *boxSpace) geography() *geography { return &b.places }
func (b *boxSpace) bands() int            { return len(b.rows) }
func (b *boxSpace) widest() int           { return b.extent.widest }
func (b *boxSpace) reach() *reach         { return &b.extent }

func (b *boxSpace) bandStart(band int) int {
	if band == len(b.rows) {
		return b.places.size
	}
	return b.rows[band].from * len(b.window.Cols)
}

func (b *boxSpace) weigh(weights []float32, places interval) {
	width := len(b.window.Cols)
	for row := places.from / width; row < places.to/width; row++ {
		for i, col := range b.window.Cols {
			weights[row*width-places.from+i] = float32(b.grid.CellArea(int(b.window.Rows[row]), int(col)))
		}
	}
	b.blank(weights, places, 0)
}

func (b *boxSpace) on(_ context.Context, g *grid.Grid, _ bool) (sampling, error) {
	if !sameGrid(g, b.grid) {
		return nil, fault.Invalid.Errorf("a map has one grid, and the request spans two: %s and %s; "+
			"ask for each on its own, put them on one with the key grid, or use points or areas", b.grid, g)
	}
	return b, nil
}

func (b *boxSpace) count(bands interval) int { return bands.len() * len(b.cols) }

// locate counts through strips as wide as a tile, row by row, which is how blocks lie in memory.
func (b *boxSpace) locate(i int, bands interval) (down, across interval) {
	left := i / (bands.len() * tiling.TileBlocks) * tiling.TileBlocks
	i -= left * bands.len()
	width := min(tiling.TileBlocks, len(b.cols)-left)
	return b.rows[bands.from+i/width], b.cols[left+i%width]
}

func (b *boxSpace) destination(i int, bands interval) destination {
	return b.rectangle(b.locate(i, bands))
}

func (b *boxSpace) rectangle(down, across interval) destination {
	pitch, size := len(b.window.Cols), down.len()*across.len()
	// Rows that lie exactly 4 KiB apart compete for the same few lines of the cache.
	if size == blockSize*blockSize {
		size += 16
	}
	return destination{origin: down.from*pitch + across.from, width: across.len(), height: down.len(), pitch: pitch, size: size}
}

func (b *boxSpace) chunk(i int, bands interval, scratch *chunk) *chunk {
	if scratch == nil {
		scratch = new(chunk)
	}
	down, across := b.locate(i, bands)
	scratch.setRectangle(b.extent.layout, b.window.Rows[down.from:down.to], b.window.Cols[across.from:across.to])
	scratch.destination = b.rectangle(down, across)
	scratch.padding, scratch.cells = scratch.size-scratch.cells, scratch.size
	return scratch
}

// setRectangle makes the chunk some rows by some columns of the grid, all within one block.
func (c *chunk) setRectangle(layout tiling.Map, rows, cols []int32) {
	if c.blocks == nil {
		c.blocks = make([]blockCut, 1)
	}
	cut := &c.blocks[0]
	cut.row, cut.col, cut.width, c.cells = int(rows[0]/blockSize), int(cols[0]/blockSize), 0, len(rows)*len(cols)
	height, width := blockExtent(cut.row, layout.Rows), blockExtent(cut.col, layout.Cols)
	if len(rows) == height && len(cols) == width && int(cols[width-1]-cols[0]) == width-1 {
		cut.width, cut.runs = width, wholeBlockRuns[width][:height]
		return
	}
	var room [4]run
	across := room[:0]
	for i, col := range cols {
		across = appendRun(across, run{col % blockSize, int32(i), 1})
	}
	c.ownRuns = c.ownRuns[:0]
	for i, row := range rows {
		for _, r := range across {
			c.ownRuns = append(c.ownRuns, run{row%blockSize*blockSize + r.from, int32(i*len(cols)) + r.to, r.length})
		}
	}
	cut.runs = c.ownRuns
}

// wholeBlockRuns has, for each width, the runs that take all of a block.
var wholeBlockRuns = func() (runs [blockSize + 1][blockSize]run) {
	for width := range int32(len(runs)) {
		for row := range int32(blockSize) {
			runs[width][row] = run{row * blockSize, row * width, width}
		}
	}
	return runs
}()
