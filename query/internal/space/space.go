// Package space cuts the places of a request, be they a map, points or areas, into chunks of grid cells.
package space

import (
	"context"

	"isotach/grid"
	"isotach/internal/small"
	"isotach/query/stats"
	"isotach/tiling"
)

// Places describes the places of a result: the values of one plane.
type Places struct {
	Size int
	// Dimension is "point" or "area". It is empty for a map, and for scores, which have no place.
	Dimension string
	Ids       []string
	// Lats and Lons are a rectilinear map's axes, or each point's position.
	Lats, Lons []float64
	*MapCells         // of a map
	Track      *Track // of a trajectory
}

func (g *Places) IsMap() bool { return g.MapCells != nil }

// IsWarped reports whether it is a map in which each cell has a latitude and longitude of its own.
func (g *Places) IsWarped() bool { return g.IsMap() && g.Lats == nil }

// Chunking is some places, cut into chunks that are the same on every grid.
type Chunking interface {
	// Count is the number of chunks in some bands.
	Count(bands small.Interval) int
	Destination(chunk int, bands small.Interval) Destination
	// Widest bounds the values, and the cells, of one chunk.
	Widest() int
	// On returns how the places lie on a grid. It is nil if fields on that grid are to be left out.
	On(ctx context.Context, g *grid.Grid, nearest bool) (Sampling, error)
}

// Space is the places of a result: a map, points, or a list of areas.
type Space interface {
	Chunking
	Places() *Places
	// Bands is the number of consecutive parts in which a plane can be made.
	Bands() int
	// BandStart returns the first place of a band, or the size for the band after the last.
	BandStart(band int) int
	// Weigh sets how much some places count in a score.
	Weigh(weights []float32, places small.Interval)
}

// Sampling cuts a space on one grid into chunks. The cuts follow from the geometry alone, so sums
// over chunks are taken in the same order whatever the layout or the number of threads.
type Sampling interface {
	Reach() *reach
	Count(bands small.Interval) int
	// Chunk returns a read-only chunk, which it may build in scratch, if that is not nil.
	Chunk(i int, bands small.Interval, scratch *Chunk) *Chunk
}

// reach sums up what a sampling touches in one field.
type reach struct {
	Layout                        tiling.Map
	Cells, Patches, Blocks, Tiles int
	widest                        int // the cells of the largest chunk
	// Bands is the number of bands in the whole sampling.
	Bands int
	// coverage is the share of each area that lies on the grid.
	coverage []float64
}

// listed is a sampling whose chunks are made beforehand.
type listed struct {
	extent reach
	chunks []Chunk
}

func newListed(g *grid.Grid, chunks []Chunk) *listed { return &listed{reachOf(g, chunks), chunks} }

func reachOf(g *grid.Grid, chunks []Chunk) reach {
	r := reach{Layout: tiling.NewMap(g.Rows(), g.Cols()), Bands: 1}
	lastTile := -1
	for i := range chunks {
		r.Cells += chunks[i].Cells
		r.widest = max(r.widest, chunks[i].Cells)
		for _, cut := range chunks[i].Blocks {
			r.Blocks++
			r.Patches += countPatches(cut.Runs)
			if tile := r.Layout.TileOf(cut.Row, cut.Col); tile != lastTile {
				r.Tiles, lastTile = r.Tiles+1, tile
			}
		}
	}
	r.Tiles = min(r.Tiles, r.Layout.Tiles())
	return r
}

// newWeighed is newListed for chunks whose shares have their final weights.
func newWeighed(g *grid.Grid, chunks []Chunk) *listed {
	for _, c := range chunks {
		for i := range c.Shares {
			s := &c.Shares[i]
			s.Cut, s.IsCut = stats.NewWeights(s.Weights, s.First, c.Values())
		}
	}
	return newListed(g, chunks)
}

func (l *listed) Reach() *reach                                  { return &l.extent }
func (l *listed) Count(small.Interval) int                       { return len(l.chunks) }
func (l *listed) Chunk(i int, _ small.Interval, _ *Chunk) *Chunk { return &l.chunks[i] }

// samplings remembers how points or areas lie on each grid.
type samplings []onGrid

type onGrid struct {
	grid    *grid.Grid
	nearest bool
	*listed
}

func (s *samplings) remember(g *grid.Grid, nearest bool, cut func() (*listed, error)) (Sampling, error) {
	for _, known := range *s {
		if known.nearest == nearest && grid.Same(known.grid, g) {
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
