package grid

// Stencil is the cells from which a value at a point is made. Only the first N count, and their
// weights are positive and add up to 1. N is 0 outside the grid.
type Stencil struct {
	Cells   [4]Cell
	Weights [4]float64
	N       int
}

// Bilinear returns the stencil for bilinear interpolation. Points beyond the outermost centres, or next to a cell without a
// position, are outside. Between a global grid's last row and the pole, only that row is used: reaching over the pole would
// mix wind components of opposite sense. On an unstructured grid the interpolation is linear between three centres.
func (g *Grid) Bilinear(lat, lon float64) (s Stencil) {
	if u, ok := g.shape.(*unstructured); ok {
		return u.interpolating(lat, lon)
	}
	if rows, cols, inside := g.shape.locate(lat, lon); inside {
		s.addRow(rows.cells[0], 1-rows.weight, cols[0])
		s.addRow(rows.cells[1], rows.weight, cols[1])
	}
	return s
}

// Nearest returns the stencil of the nearest row and column; midway, the earlier row and the later
// column. The same points are outside as for Bilinear. On an unstructured grid it is the cell that holds the point.
func (g *Grid) Nearest(lat, lon float64) Stencil {
	if u, ok := g.shape.(*unstructured); ok {
		return u.holding(lat, lon)
	}
	rows, cols, inside := g.shape.locate(lat, lon)
	switch {
	case !inside:
		return Stencil{}
	case rows.weight > 0.5:
		return only(rows.cells[1], cols[1].nearer())
	}
	return only(rows.cells[0], cols[0].nearer())
}

func (s *Stencil) addRow(row int32, share float64, cols bracket) {
	for i, colWeight := range [2]float64{1 - cols.weight, cols.weight} {
		if weight := share * colWeight; weight > 0 {
			s.Cells[s.N], s.Weights[s.N] = Cell{row, cols.cells[i]}, weight
			s.N++
		}
	}
}

func only(row, col int32) Stencil {
	return Stencil{Cells: [4]Cell{{row, col}}, Weights: [4]float64{1}, N: 1}
}

func (b bracket) nearer() int32 {
	if b.weight >= 0.5 {
		return b.cells[1]
	}
	return b.cells[0]
}
