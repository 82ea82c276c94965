package space

import (
	"context"
	"slices"

	"isotach/grid"
	"isotach/internal/small"
	"isotach/query/stats"
	"isotach/tiling"
)

// This file lets a stage ask its input for the grid cells that lie under some places.

// CellsOf treats the grid cells that a sampling reads as places themselves, such as the four cells round each point.
type CellsOf struct {
	Sampling Sampling
	Grid     *grid.Grid
	// only leaves out fields on other grids, which would otherwise be interpolated to the cells.
	only bool
	// method says how fields on other grids are interpolated to the cells.
	method method
}

// CellsUnder returns the cells of a sampling. If of is a regridded map, fields on other grids are interpolated by its method.
func CellsUnder(on Sampling, g *grid.Grid, of Space) CellsOf {
	cells := CellsOf{Sampling: on, Grid: g}
	if target, ok := of.(*regridSpace); ok {
		cells.method = target.method
	}
	return cells
}

func (c CellsOf) Count(bands small.Interval) int { return c.Sampling.Count(bands) }
func (c CellsOf) Widest() int                    { return c.Sampling.Reach().widest }

func (c CellsOf) Destination(i int, bands small.Interval) Destination {
	return Destination{Size: c.Sampling.Chunk(i, bands, nil).Cells}
}

func (c CellsOf) On(_ context.Context, g *grid.Grid, nearest bool) (Sampling, error) {
	switch {
	case grid.Same(g, c.Grid):
		return plainCells{c.Sampling}, nil
	case c.only:
		return nil, nil
	}
	r := &resampled{cells: c, source: g, method: c.method.orNearest(nearest), extent: *c.Sampling.Reach()}
	each := 4
	if r.method.conservative {
		side := int(c.Grid.Spacing()/g.Spacing()) + 2
		each = side * side
	}
	r.extent.Layout, r.extent.Cells, r.extent.widest = tiling.NewMap(g.Rows(), g.Cols()), each*r.extent.Cells, each*r.extent.widest
	r.extent.Tiles = min(r.extent.Tiles, r.extent.Layout.Tiles())
	return r, nil
}

// plainCells has the cells of a sampling, and does not interpolate them.
type plainCells struct{ Sampling }

func (p plainCells) Chunk(i int, bands small.Interval, scratch *Chunk) *Chunk {
	c := p.Sampling.Chunk(i, bands, scratch)
	if c.Interpolates() {
		return &Chunk{Cells: c.Cells, Blocks: c.Blocks}
	}
	return c
}

// resampled interpolates one grid at the cells of another.
type resampled struct {
	cells  CellsOf
	source *grid.Grid
	method method
	extent reach
}

func (r *resampled) Reach() *reach                  { return &r.extent }
func (r *resampled) Count(bands small.Interval) int { return r.cells.Count(bands) }

func (r *resampled) Chunk(i int, bands small.Interval, _ *Chunk) *Chunk {
	wanted, locate := r.cells.Sampling.Chunk(i, bands, nil), locator(r.source, r.method.nearest)
	if r.method.conservative {
		c, cells := &Chunk{}, slices.Repeat([]grid.Cell{{Row: -1}}, wanted.Cells)
		wanted.eachCell(func(index int32, cell grid.Cell) { cells[index] = cell })
		c.setOverlaps(r.source, r.cells.Grid, cells, r.method.minCoverage)
		return c
	}
	c := &Chunk{stencils: make([]stencil, wanted.Cells)}
	wanted.eachCell(func(index int32, cell grid.Cell) {
		c.addStencil(int(index), locate(r.cells.Grid.Position(int(cell.Row), int(cell.Col))))
	})
	return c
}

// CellSet says which cells of a grid a map has.
type CellSet struct {
	// rows and cols have, for each row and column of the grid, its position in the map counting from 1, or 0 if the map
	// lacks it.
	rows, cols []int32
	inside     []bool
	width      int
}

// CellSet returns nil if the map has all cells.
func (s *MapCells) CellSet() *CellSet {
	w := &s.Window
	if len(w.Rows) == s.Grid.Rows() && len(w.Cols) == s.Grid.Cols() && w.Inside == nil {
		return nil
	}
	set := &CellSet{make([]int32, s.Grid.Rows()), make([]int32, s.Grid.Cols()), w.Inside, len(w.Cols)}
	for i, row := range w.Rows {
		set.rows[row] = int32(i + 1)
	}
	for i, col := range w.Cols {
		set.cols[col] = int32(i + 1)
	}
	return set
}

// BlankOthers makes those of a chunk's cells missing, in each row of values, that are not in the set.
func (s *CellSet) BlankOthers(c *Chunk, values []float32) {
	c.eachCell(func(index int32, cell grid.Cell) {
		row, col := int(s.rows[cell.Row]), int(s.cols[cell.Col])
		if row == 0 || col == 0 || s.inside != nil && !s.inside[(row-1)*s.width+col-1] {
			for at := int(index); at < len(values); at += c.Cells {
				values[at] = stats.Missing
			}
		}
	})
}

// TakesCellsAsTheyAre reports whether a sampling is known to interpolate nothing.
func TakesCellsAsTheyAre(on Sampling) bool {
	switch on.(type) {
	case *boxSpace, plainCells:
		return true
	}
	return false
}
