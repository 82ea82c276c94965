package ingest

import (
	"cmp"
	"math"
	"slices"

	"isotach/fault"
	"isotach/grid"
	"isotach/ingest/source"
)

// crop is the part of a grid that --box chooses: the cells that a request with that box would give.
type crop struct {
	from grid.ID
	box  grid.Box
	grid *grid.Grid
	// cells gives, for each cell of the cropped grid, its index in the whole field, or -1 past the end of a reduced grid's
	// row.
	cells []int32
}

// cropper remembers the latest crops.
type cropper struct {
	crops  []*crop
	values []float32
}

// cut returns a field's part within a box. The values, if it has any, are valid until the next call.
func (c *cropper) cut(g *grid.Grid, values []float32, box grid.Box) (*grid.Grid, []float32, error) {
	i := slices.IndexFunc(c.crops, func(known *crop) bool { return known.from == g.ID() && known.box == box })
	if i < 0 {
		made, err := newCrop(g, box)
		if err != nil {
			return nil, nil, err
		}
		c.crops, i = append([]*crop{made}, c.crops[:min(len(c.crops), gridSlots-1)]...), 0
	}
	if values == nil {
		return c.crops[i].grid, nil, nil
	}
	cells := c.crops[i].cells
	c.values = source.Pick(slices.Grow(c.values[:0], len(cells))[:len(cells)], values, cells)
	return c.crops[i].grid, c.values, nil
}

var errTwoPieces = fault.Invalid.Keyf("box", "it leaves the grid at one edge and comes back at the other, which would make two grids; it is given as west, south, east, north")

func newCrop(g *grid.Grid, box grid.Box) (*crop, error) {
	w, err := g.Window(&box, 1)
	if err != nil {
		return nil, err
	}
	c := &crop{from: g.ID(), box: box}
	if g.IsReduced() {
		return c, c.cutParallels(g, &w)
	}
	for _, row := range w.Rows {
		for _, col := range w.Cols {
			c.cells = append(c.cells, row*int32(g.Cols())+col)
		}
	}
	if g.IsRectilinear() {
		if widestStep(w.Lons) > 1.5*widestStep(g.Lons()) {
			return nil, errTwoPieces
		}
		c.grid, err = grid.Rectilinear(w.Lats, w.Lons)
		return c, err
	}
	lats, lons := make([]float64, len(c.cells)), make([]float64, len(c.cells))
	for i := range w.Rows {
		w.Positions(i, lats[i*len(w.Cols):], lons[i*len(w.Cols):])
	}
	c.grid, err = grid.Curvilinear(len(w.Rows), len(w.Cols), lats, lons)
	return c, fault.Blame("box", err)
}

func widestStep(lons []float64) (widest float64) {
	for i := 1; i < len(lons); i++ {
		widest = max(widest, lons[i]-lons[i-1])
	}
	return widest
}

// cutParallels keeps of each row of a reduced grid the points within the box, from west to east.
func (c *crop) cutParallels(g *grid.Grid, w *grid.Window) (err error) {
	width := len(w.Cols)
	lats, lons := make([]float64, width), make([]float64, width)
	lines, kept := make([]grid.Parallel, len(w.Rows)), make([][]int32, len(w.Rows))
	for i, row := range w.Rows {
		w.Positions(i, lats, lons)
		var inside []int
		for k, isInside := range w.Inside[i*width:][:width] {
			if isInside {
				inside = append(inside, k)
			}
		}
		slices.SortFunc(inside, func(a, b int) int { return cmp.Compare(lons[a], lons[b]) })
		lat, first := g.Position(int(row), 0)
		_, second := g.Position(int(row), 1)
		line := grid.Parallel{Lat: lat, Step: second - first, Count: len(inside)}
		if math.IsNaN(line.Step) { // the row has one point
			line.Step = g.Spacing()
		}
		if len(inside) > 0 {
			if line.West = lons[inside[0]]; lons[inside[len(inside)-1]]-line.West > (float64(line.Count)-0.5)*line.Step {
				return errTwoPieces
			}
		}
		for _, k := range inside {
			kept[i] = append(kept[i], row*int32(g.Cols())+w.Cols[k])
		}
		lines[i] = line
	}
	if c.grid, err = grid.Reduced(lines); err != nil {
		return fault.Blame("box", err)
	}
	for _, cells := range kept {
		c.cells = append(append(c.cells, cells...), slices.Repeat([]int32{-1}, c.grid.Cols()-len(cells))...)
	}
	return nil
}
