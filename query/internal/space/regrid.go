package space

import (
	"context"
	"slices"
	"sync"
	"weak"

	"isotach/grid"
	"isotach/internal/memo"
	"isotach/internal/small"
	"isotach/tiling"
)

// A chunk of a regridded map is so many rows and columns of the target. With four corners each, its cells
// can be numbered in 16 bits.
const regridRows, regridCols = 32, 64

// regridSpace is a map whose cells are interpolated as points are, from whatever grid a field has.
type regridSpace struct {
	*boxSpace // on the target
	nearest   bool
	digest    digest
	samplings []*regridded
	memo      *memo.Cache
}

func (s *regridSpace) Bands() int { return small.CeilDiv(len(s.Window.Rows), regridRows) }

func (s *regridSpace) BandStart(band int) int {
	return min(s.places.Size, band*regridRows*len(s.Window.Cols))
}

func (s *regridSpace) across() int                    { return small.CeilDiv(len(s.Window.Cols), regridCols) }
func (s *regridSpace) Count(bands small.Interval) int { return bands.Len() * s.across() }

func (s *regridSpace) Destination(i int, bands small.Interval) Destination {
	pitch, top, left := len(s.Window.Cols), (bands.From+i/s.across())*regridRows, i%s.across()*regridCols
	width, height := min(regridCols, pitch-left), min(regridRows, len(s.Window.Rows)-top)
	return Destination{Origin: top*pitch + left, Width: width, Height: height, Pitch: pitch, Size: width * height}
}

func (s *regridSpace) Widest() int {
	widest := min(s.places.Size, regridRows*regridCols)
	for _, on := range s.samplings {
		widest = max(widest, on.extent.widest)
	}
	return widest
}

func (s *regridSpace) On(_ context.Context, g *grid.Grid, nearest bool) (Sampling, error) {
	nearest = nearest || s.nearest
	for _, known := range s.samplings {
		if known.nearest == nearest && grid.Same(known.source, g) {
			return known, nil
		}
	}
	r := &regridded{target: s.boxSpace, source: g, nearest: nearest, across: s.across()}
	r.kept = keptWeights(s.memo, weightsKey{weak.Make(g), s.digest, nearest}, s.Bands()*r.across)
	r.estimateReach(s.Bands())
	s.samplings = append(s.samplings, r)
	return r, nil
}

// regridded is a target on one source. Its chunks are made when they are first needed, on the thread that needs them.
type regridded struct {
	target  *boxSpace
	source  *grid.Grid
	nearest bool
	kept    *weightSet
	across  int // chunks in a band
	extent  reach
}

func (r *regridded) Reach() *reach                  { return &r.extent }
func (r *regridded) Count(bands small.Interval) int { return bands.Len() * r.across }

func (r *regridded) Chunk(i int, bands small.Interval, _ *Chunk) *Chunk {
	i += bands.From * r.across
	c := r.kept.chunks[i].Load()
	if c == nil {
		c = r.newChunk(i/r.across*regridRows, i%r.across*regridCols)
		r.kept.keep(i, c)
	}
	return c
}

// estimateReach scales up a few chunks. Only the choice of layout and the sharing of work depend on it.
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
		widest: max(seen.widest, min(r.target.places.Size, regridRows*regridCols)),
	}
}

// weightsScratch is what making a chunk needs.
type weightsScratch struct {
	blockMasks
	corners [regridRows * regridCols][4]touched
}

var weightsScratches = sync.Pool{New: func() any { return &weightsScratch{blockMasks: blockMasks{numbers: map[[2]int]int{}}} }}

func (r *regridded) newChunk(top, left int) *Chunk {
	window := r.target.Window
	pitch := len(window.Cols)
	window.Cols = window.Cols[left:min(pitch, left+regridCols)]
	if window.Lons != nil {
		window.Lons = window.Lons[left:][:len(window.Cols)]
	}
	width, height := len(window.Cols), min(regridRows, len(window.Rows)-top)
	c := &Chunk{Destination: Destination{Origin: top*pitch + left, Width: width, Height: height, Pitch: pitch}}
	locate := locator(r.source, r.nearest)
	if r.source.IsRectilinear() && window.Lats != nil {
		c.setLattice(r.source, locate, window.Lats[top:][:height], window.Lons)
	} else {
		window.Rows = window.Rows[top:][:height]
		if window.Lats != nil {
			window.Lats = window.Lats[top:][:height]
		}
		c.setStencils(&window, locate, grid.Same(r.source, r.target.Grid))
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
			c.stencils[i].cells[k] = uint16(s.indexOf(at))
		}
	}
}

// TileGuesser is a sampling whose chunks are too costly to make only to learn their tiles.
type TileGuesser interface{ GuessTiles() []int32 }

// GuessTiles returns the map tiles under a lattice of the target's cells, two or more across a tile. That may miss a tile which is
// only grazed, but finding them all takes every weight, and those are made on all cores.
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

// spaced goes from the first of a list to the last in at most some even steps.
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
