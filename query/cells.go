package query

import (
	"context"
	"math"

	"isotach/fault"
	"isotach/grid"
	"isotach/tiling"
)

// This file lets a stage ask its input for the grid cells that lie under some places.

// cellsOf is the cells that a sampling takes of its grid, as places in their own right.
type cellsOf struct {
	sampling sampling
	grid     *grid.Grid
	// only leaves out fields on other grids, which would otherwise be interpolated to the cells.
	only bool
}

func (c cellsOf) count(bands interval) int { return c.sampling.count(bands) }
func (c cellsOf) widest() int              { return c.sampling.reach().widest }

func (c cellsOf) destination(i int, bands interval) destination {
	return destination{size: c.sampling.chunk(i, bands, nil).cells}
}

func (c cellsOf) on(_ context.Context, g *grid.Grid, nearest bool) (sampling, error) {
	switch {
	case sameGrid(g, c.grid):
		return plainCells{c.sampling}, nil
	case c.only:
		return nil, nil
	case 4*c.widest() > math.MaxUint16:
		return nil, fault.TooLarge.Errorf("the values would be interpolated too many times over; save the result of an earlier step, and read that")
	}
	r := &resampled{cells: c, source: g, nearest: nearest, extent: *c.sampling.reach()}
	r.extent.layout, r.extent.cells, r.extent.widest = tiling.NewMap(g.Rows(), g.Cols()), 4*r.extent.cells, 4*r.extent.widest
	r.extent.tiles = min(r.extent.tiles, r.extent.layout.Tiles())
	return r, nil
}

// plainCells has the cells of a sampling, and does not interpolate them.
type plainCells struct{ sampling }

func (p plainCells) chunk(i int, bands interval, scratch *chunk) *chunk {
	c := p.sampling.chunk(i, bands, scratch)
	if c.interpolates() {
		return &chunk{cells: c.cells, blocks: c.blocks}
	}
	return c
}

// resampled interpolates one grid at the cells of another.
type resampled struct {
	cells   cellsOf
	source  *grid.Grid
	nearest bool
	extent  reach
}

func (r *resampled) reach() *reach            { return &r.extent }
func (r *resampled) count(bands interval) int { return r.cells.count(bands) }

func (r *resampled) chunk(i int, bands interval, _ *chunk) *chunk {
	wanted, locate := r.cells.sampling.chunk(i, bands, nil), locator(r.source, r.nearest)
	c := &chunk{stencils: make([]stencil, wanted.cells)}
	wanted.eachCell(func(index int32, cell grid.Cell) {
		c.addStencil(int(index), locate(r.cells.grid.Position(int(cell.Row), int(cell.Col))))
	})
	return c
}

// cellSet says which cells of a grid a map has.
type cellSet struct {
	// rows and cols have the place of each of the grid's in the map, counting from 1, or else 0.
	rows, cols []int32
	inside     []bool
	width      int
}

// cellSet returns nil if the sheet has all cells.
func (s *sheet) cellSet() *cellSet {
	w := &s.window
	if len(w.Rows) == s.grid.Rows() && len(w.Cols) == s.grid.Cols() && w.Inside == nil {
		return nil
	}
	set := &cellSet{make([]int32, s.grid.Rows()), make([]int32, s.grid.Cols()), w.Inside, len(w.Cols)}
	for i, row := range w.Rows {
		set.rows[row] = int32(i + 1)
	}
	for i, col := range w.Cols {
		set.cols[col] = int32(i + 1)
	}
	return set
}

// blankOthers makes those of a chunk's cells missing, in each row of values, that are not in the set.
func (s *cellSet) blankOthers(c *chunk, values []float32) {
	c.eachCell(func(index int32, cell grid.Cell) {
		row, col := int(s.rows[cell.Row]), int(s.cols[cell.Col])
		if row == 0 || col == 0 || s.inside != nil && !s.inside[(row-1)*s.width+col-1] {
			for at := int(index); at < len(values); at += c.cells {
				values[at] = missing
			}
		}
	})
}
