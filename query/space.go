package query

import (
	"context"

	"isotach/grid"
	"isotach/query/stats"
	"isotach/tiling"
)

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

// chunking is some places, cut into chunks that are the same on every grid.
type chunking interface {
	// count is the number of chunks in some bands.
	count(bands interval) int
	destination(chunk int, bands interval) destination
	// widest bounds the values, and the cells, of one chunk.
	widest() int
	// on returns how the places lie on a grid. It is nil if fields on that grid are to be left out.
	on(ctx context.Context, g *grid.Grid, nearest bool) (sampling, error)
}

// space is the places of a result: a map, points, or a list of areas.
type space interface {
	chunking
	geography() *geography
	// bands is the number of consecutive parts in which a plane can be made.
	bands() int
	// bandStart returns the first place of a band, or the size for the band after the last.
	bandStart(band int) int
	// weigh sets how much some places count in a score.
	weigh(weights []float32, places interval)
}

// sampling cuts a space on one grid into chunks. The cuts follow from the geometry alone, so sums
// over chunks are taken in the same order whatever the layout or the number of threads.
type sampling interface {
	reach() *reach
	count(bands interval) int
	// chunk returns a read-only chunk, which it may build in scratch, if that is not nil.
	chunk(i int, bands interval, scratch *chunk) *chunk
}

// reach sums up what a sampling touches in one field.
type reach struct {
	layout                        tiling.Map
	cells, patches, blocks, tiles int
	widest                        int // the cells of the largest chunk
	// bands is how many the sampling has in all.
	bands int
	// coverage is the share of each area that lies on the grid.
	coverage []float64
}

// listed is a sampling whose chunks are made beforehand.
type listed struct {
	extent reach
	chunks []chunk
}

func newListed(g *grid.Grid, chunks []chunk) *listed { return &listed{reachOf(g, chunks), chunks} }

func reachOf(g *grid.Grid, chunks []chunk) reach {
	r := reach{layout: tiling.NewMap(g.Rows(), g.Cols()), bands: 1}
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

// samplings remembers how points or areas lie on each grid.
type samplings []onGrid

type onGrid struct {
	grid    *grid.Grid
	nearest bool
	*listed
}

func (s *samplings) remember(g *grid.Grid, nearest bool, cut func() (*listed, error)) (sampling, error) {
	for _, known := range *s {
		if known.nearest == nearest && sameGrid(known.grid, g) {
			return known.listed, nil
		}
	}
	made, err := cut()
	if err != nil {
		return nil, err
	}
	*s = append(*s, onGrid{g, nearest, made})
	return made, nil
}
