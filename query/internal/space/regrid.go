package space

import (
	"context"
	"slices"
	"sync"
	"weak"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/memo"
	"isotach/internal/small"
	"isotach/tiling"
)

// These bound the rows and columns of the target in one chunk of a regridded map.
const regridRows, regridCols = 32, 64

// maxOverlappedSide bounds how many source cells wide a target cell may be, for a conservative mean.
const maxOverlappedSide = 1024

// regridSpace is a map whose cells are interpolated from whatever grid a field has.
type regridSpace struct {
	*boxSpace // on the target
	method    method
	// height and width are those of a chunk.
	height, width int
	digest        digest
	samplings     []*regridded
	memo          *memo.Cache
}

func newRegridSpace(target *boxSpace, source *grid.Grid, how method, cache *memo.Cache) (Space, error) {
	s := &regridSpace{boxSpace: target, method: how, height: regridRows, width: regridCols, digest: target.Digest(), memo: cache}
	if side := target.Grid.Spacing() / source.Spacing(); how.conservative && side > maxOverlappedSide {
		return nil, fault.TooLarge.Keyf("grid", "a cell is %.0f of the data's across, more than the limit of %d; use areas", side, maxOverlappedSide)
	} else if how.conservative {
		// A chunk takes every cell that lies under it, and those should fit the processor's cache.
		s.height, s.width = max(1, min(regridRows, int(2*regridRows/side))), max(1, min(regridCols, int(4*regridCols/side)))
	}
	return s, nil
}

func (s *regridSpace) Bands() int { return small.CeilDiv(len(s.Window.Rows), s.height) }

func (s *regridSpace) BandStart(band int) int {
	return min(s.places.Size, band*s.height*len(s.Window.Cols))
}

func (s *regridSpace) across() int                    { return small.CeilDiv(len(s.Window.Cols), s.width) }
func (s *regridSpace) Count(bands small.Interval) int { return bands.Len() * s.across() }

func (s *regridSpace) Destination(i int, bands small.Interval) Destination {
	pitch, top, left := len(s.Window.Cols), (bands.From+i/s.across())*s.height, i%s.across()*s.width
	width, height := min(s.width, pitch-left), min(s.height, len(s.Window.Rows)-top)
	return Destination{Origin: top*pitch + left, Width: width, Height: height, Pitch: pitch, Size: width * height}
}

func (s *regridSpace) Widest() int {
	widest := min(s.places.Size, s.height*s.width)
	for _, on := range s.samplings {
		widest = max(widest, on.extent.widest)
	}
	return widest
}

func (s *regridSpace) On(_ context.Context, g *grid.Grid, nearest bool) (Sampling, error) {
	how := s.method.orNearest(nearest)
	for _, known := range s.samplings {
		if known.method == how && grid.Same(known.source, g) {
			return known, nil
		}
	}
	r := &regridded{target: s, source: g, method: how, across: s.across()}
	r.kept = keptWeights(s.memo, weightsKey{weak.Make(g), s.digest, how, s.height, s.width}, s.Bands()*r.across)
	r.estimateReach(s.Bands())
	s.samplings = append(s.samplings, r)
	return r, nil
}

// regridded is the sampling of a regridded map on one source grid. Its chunks are made when they are first needed, on
// the thread that needs them.
type regridded struct {
	target *regridSpace
	source *grid.Grid
	method method
	kept   *weightSet
	across int // chunks in a band
	extent reach
}

func (r *regridded) Reach() *reach                  { return &r.extent }
func (r *regridded) Count(bands small.Interval) int { return bands.Len() * r.across }

func (r *regridded) Chunk(i int, bands small.Interval, _ *Chunk) *Chunk {
	i += bands.From * r.across
	c := r.kept.chunks[i].Load()
	if c == nil {
		c = r.newChunk(r.target.Destination(i, small.Interval{}))
		r.kept.keep(i, c)
	}
	return c
}

// estimateReach extrapolates the reach from a few chunks. Only the choice of layout and the sharing of work depend on it.
func (r *regridded) estimateReach(bands int) {
	const samples = 5
	count := bands * r.across
	chunks := make([]Chunk, min(count, samples))
	for i := range chunks {
		chunks[i] = *r.Chunk((2*i+1)*count/(2*len(chunks)), small.Interval{From: 0, To: bands}, nil)
	}
	seen := newListed(r.source, chunks).extent
	scaled := func(n int) int { return max(n, len(chunks)) * count / len(chunks) }
	r.extent = reach{
		Layout: seen.Layout, Bands: bands, Cells: scaled(seen.Cells), Patches: scaled(seen.Patches), Blocks: scaled(seen.Blocks),
		Tiles:  min(seen.Layout.Tiles(), scaled(seen.Tiles)),
		widest: max(seen.widest, min(r.target.places.Size, r.target.height*r.target.width)),
	}
}

// weightsScratch is what making a chunk needs.
type weightsScratch struct {
	blockMasks
	corners [regridRows * regridCols][4]touched
}

var weightsScratches = sync.Pool{New: func() any { return &weightsScratch{blockMasks: blockMasks{numbers: map[[2]int]int{}}} }}

func (r *regridded) newChunk(to Destination) *Chunk {
	window, rows, cols := r.target.Window, small.Interval{From: to.Origin / to.Pitch}, small.Interval{From: to.Origin % to.Pitch}
	rows.To, cols.To = rows.From+to.Height, cols.From+to.Width
	window.Rows, window.Lats = every(window.Rows, rows, 1), every(window.Lats, rows, 1)
	window.Cols, window.Lons = every(window.Cols, cols, 1), every(window.Lons, cols, 1)
	c := &Chunk{Destination: to}
	switch locate, same := locator(r.source, r.method.nearest), grid.Same(r.source, r.target.Grid); {
	case r.method.conservative && !same:
		cells := make([]grid.Cell, to.Size)
		for i := range cells {
			cells[i] = grid.Cell{Row: window.Rows[i/to.Width], Col: window.Cols[i%to.Width]}
		}
		c.setOverlaps(r.source, r.target.Grid, cells, r.method.minCoverage)
	case r.source.IsRectilinear() && window.Lats != nil:
		c.setLattice(r.source, locate, window.Lats, window.Lons)
	default:
		c.setStencils(&window, locate, same)
	}
	layout := tiling.NewMap(r.source.Rows(), r.source.Cols())
	slices.SortStableFunc(c.Blocks, func(a, b BlockCut) int { return layout.TileOf(a.Row, a.Col) - layout.TileOf(b.Row, b.Col) })
	return c
}

// setStencils makes the chunk interpolate at the cells of a window. If those are the source's own, it takes them as they are.
func (c *Chunk) setStencils(window *grid.Window, locate func(lat, lon float64) grid.Stencil, same bool) {
	width, height := c.Width, c.Height
	c.stencils = make([]stencil, width*height)
	s, _ := weightsScratches.Get().(*weightsScratch)
	defer weightsScratches.Put(s)
	s.blocks = s.blocks[:0]
	clear(s.numbers)
	var lats, lons [regridCols]float64
	for row := range height {
		window.Positions(row, lats[:width], lons[:width])
		for col := range width {
			at := grid.Stencil{Cells: [4]grid.Cell{{Row: window.Rows[row], Col: window.Cols[col]}}, Weights: [4]float64{1}, N: 1}
			if !same {
				at = locate(lats[col], lons[col])
			}
			i := row*width + col
			c.stencils[i] = stencil{count: int32(at.N), weights: at.Weights}
			for k, cell := range at.Cells[:at.N] {
				s.corners[i][k] = s.touch(cell)
			}
		}
	}
	s.cut(c)
	for i := range c.stencils {
		for k, at := range s.corners[i][:c.stencils[i].count] {
			c.stencils[i].cells[k] = s.indexOf(at)
		}
	}
}

// TileGuesser is a sampling whose chunks are too costly to make only to learn their tiles.
type TileGuesser interface{ GuessTiles() []int32 }

// GuessTiles returns the map tiles under a sample of the target's cells, at least two across each tile. It may miss a
// tile that is only grazed. An exact list would need all the weights, which the workers make later, in parallel.
func (r *regridded) GuessTiles() (tiles []int32) {
	steps := max(16, 2*max(r.source.Rows(), r.source.Cols())/(tiling.TileBlocks*BlockSize))
	window := r.target.Window
	window.Rows, window.Lats = spaced(window.Rows, steps), spaced(window.Lats, steps)
	window.Cols, window.Lons = spaced(window.Cols, steps), spaced(window.Lons, steps)
	lats, lons := make([]float64, len(window.Cols)), make([]float64, len(window.Cols))
	for row := range window.Rows {
		window.Positions(row, lats, lons)
		for col := range lats {
			if at := r.source.Nearest(lats[col], lons[col]); at.N > 0 {
				tiles = append(tiles, int32(r.extent.Layout.TileOf(int(at.Cells[0].Row/BlockSize), int(at.Cells[0].Col/BlockSize))))
			}
		}
	}
	return small.Distinct(tiles)
}

// spaced returns at most steps+1 evenly spaced items of a list, including the first and the last.
func spaced[T any](all []T, steps int) []T {
	if len(all) <= steps {
		return all
	}
	some := make([]T, steps+1)
	for i := range some {
		some[i] = all[i*(len(all)-1)/steps]
	}
	return some
}
