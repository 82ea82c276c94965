package query

import (
	"context"

	"isotach/grid"
	"isotach/query/stats"
	"isotach/tiling"
)

// interval is a half-open range of indexes.
type interval struct{ from, to int }

func (i interval) len() int { return i.to - i.from }

// geography describes the places of a result: the values of one plane.
type geography struct {
	size int
	// dimension is "point" or "area". It is empty for a map, and for scores, which have no place.
	dimension string
	ids       []string
	// lats and lons are a rectilinear map's axes, or each point's position.
	lats, lons []float64
	*sheet     // of a map
}

func (g *geography) isMap() bool { return g.sheet != nil }

// isWarped reports whether it is a map in which each cell has a latitude and longitude of its own.
func (g *geography) isWarped() bool { return g.isMap() && g.lats == nil }

// space is where a request reads: a box, points or areas.
type space interface {
	geography() *geography
	// bands is the number of consecutive parts in which a plane can be made.
	bands() int
	// bandStart returns the first place of a band, or the size for the band after the last.
	bandStart(band int) int
	// weigh sets how much some places count in a score.
	weigh(weights []float32, places interval)
	// on returns how the space lies on a grid.
	on(ctx context.Context, g *grid.Grid, nearest bool) (sampling, error)
}

// sampling cuts a space on one grid into chunks. The cuts follow from the geometry alone, so sums
// over chunks are taken in the same order whatever the layout or the number of threads.
type sampling interface {
	reach() *reach
	count(bands interval) int
	// chunk returns a read-only chunk, which it may build in scratch.
	chunk(i int, bands interval, scratch *chunk) *chunk
}

// reach sums up what a sampling touches in one field.
type reach struct {
	layout                        tiling.Map
	cells, patches, blocks, tiles int
	widest                        int // the cells of the largest chunk
	// coverage is the share of each area that lies on the grid.
	coverage []float64
}

// chunk is a few cells that go through every step together, and fit the processor's cache.
type chunk struct {
	cells int
	// padding is how many of the cells, at the end, are there only to space the rows of a frame.
	padding int
	blocks  []blockCut
	// stencils turn the cells into values at points. Without them or a lattice, the cells are the values.
	stencils []stencil
	lattice  *lattice
	destination
	shares  []share // what the values count for, if the space is reduced
	ownRuns []run   // room for a cut's runs
}

// destination says where a chunk's values go in a plane: along runs, or else into a rectangle.
type destination struct {
	places                       []run
	origin, width, height, pitch int
}

func (c *chunk) interpolates() bool { return c.stencils != nil || c.lattice != nil }

func (c *chunk) values() int {
	switch {
	case c.stencils != nil:
		return len(c.stencils)
	case c.lattice != nil:
		return c.width * c.height
	}
	return c.cells
}

// blockCut picks cells of one block for a chunk.
type blockCut struct {
	row, col int
	runs     []run
	// width is set if the chunk is this block, whole: it can then be decoded in place.
	width int
}

// run is a stretch of values to copy.
type run struct{ from, to, length int32 }

func copyRuns(dst, src []float32, runs []run) {
	for _, r := range runs {
		if r.length == 1 {
			dst[r.to] = src[r.from]
		} else {
			copy(dst[r.to:r.to+r.length], src[r.from:r.from+r.length])
		}
	}
}

// appendRun appends a run, or lengthens the last if it carries on from it.
func appendRun(runs []run, next run) []run {
	if n := len(runs) - 1; n >= 0 && runs[n].from+runs[n].length == next.from && runs[n].to+runs[n].length == next.to {
		runs[n].length += next.length
		return runs
	}
	return append(runs, next)
}

// share is the weight that consecutive values of a chunk have in one area or group.
type share struct {
	place   int
	first   int
	weights []float32
	// cut has the same weights for summing many rows at once, if isCut.
	cut   stats.Weights
	isCut bool
}

const blockSize = tiling.BlockSize

// blockExtent returns how many rows or columns a block has, given those of the grid.
func blockExtent(block, cells int) int { return min(blockSize, cells-block*blockSize) }

// listed is a sampling whose chunks are made beforehand.
type listed struct {
	extent reach
	chunks []chunk
}

func newListed(g *grid.Grid, chunks []chunk) *listed { return &listed{reachOf(g, chunks), chunks} }

func reachOf(g *grid.Grid, chunks []chunk) reach {
	r := reach{layout: tiling.NewMap(g.Rows(), g.Cols())}
	lastTile := -1
	for i := range chunks {
		r.cells += chunks[i].cells
		r.widest = max(r.widest, chunks[i].cells)
		for _, cut := range chunks[i].blocks {
			r.blocks++
			r.patches += countPatches(cut.runs)
			if tile := r.layout.TileOf(cut.row, cut.col); tile != lastTile {
				r.tiles, lastTile = r.tiles+1, tile
			}
		}
	}
	r.tiles = min(r.tiles, r.layout.Tiles())
	return r
}

// newWeighed is newListed for chunks whose shares have their final weights.
func newWeighed(g *grid.Grid, chunks []chunk) *listed {
	for _, c := range chunks {
		for i := range c.shares {
			s := &c.shares[i]
			s.cut, s.isCut = stats.NewWeights(s.weights, s.first, c.values())
		}
	}
	return newListed(g, chunks)
}

func (l *listed) reach() *reach                            { return &l.extent }
func (l *listed) count(interval) int                       { return len(l.chunks) }
func (l *listed) chunk(i int, _ interval, _ *chunk) *chunk { return &l.chunks[i] }

// scattered is what points and areas have in common: one band, and a sampling for each grid.
type scattered struct {
	places    geography
	samplings []onGrid
}

type onGrid struct {
	grid    *grid.Grid
	nearest bool
	*listed
}

func (s *scattered) geography() *geography  { return &s.places }
func (s *scattered) bands() int             { return 1 }
func (s *scattered) bandStart(band int) int { return band * s.places.size }

func (s *scattered) remember(g *grid.Grid, nearest bool, cut func() (*listed, error)) (sampling, error) {
	for _, known := range s.samplings {
		if known.nearest == nearest && sameGrid(known.grid, g) {
			return known.listed, nil
		}
	}
	made, err := cut()
	if err != nil {
		return nil, err
	}
	s.samplings = append(s.samplings, onGrid{g, nearest, made})
	return made, nil
}
