package grid

// Stencil is the cells from which a value at a point is made. Only the first N count, and their
// weights are positive and add up to 1. N is 0 outside the grid.
type Stencil struct {
	Cells   [4]Cell
	Weights [4]float64
	N       int
}

// Bilinear returns the stencil that is linear in latitude and in longitude. Between a global grid's
// last row and the pole it is that of the last row: reaching over the pole would mix wind
// components of opposite sense.
func (g *Grid) Bilinear(lat, lon float64) (s Stencil) {
	rows, cols, inside := g.locate(lat, lon)
	if !inside {
		return s
	}
	for r, rowWeight := range [2]float64{1 - rows.weight, rows.weight} {
		for c, colWeight := range [2]float64{1 - cols.weight, cols.weight} {
			if weight := rowWeight * colWeight; weight > 0 {
				s.Cells[s.N], s.Weights[s.N] = Cell{rows.cells[r], cols.cells[c]}, weight
				s.N++
			}
		}
	}
	return s
}

// Nearest returns the stencil of the nearest row and column; midway, that to the north or east.
// The same points are outside as for Bilinear.
func (g *Grid) Nearest(lat, lon float64) Stencil {
	rows, cols, inside := g.locate(lat, lon)
	if !inside {
		return Stencil{}
	}
	cell := Cell{rows.cells[0], cols.cells[0]}
	if rows.weight > 0.5 {
		cell.Row = rows.cells[1]
	}
	if cols.weight >= 0.5 {
		cell.Col = cols.cells[1]
	}
	return Stencil{Cells: [4]Cell{cell}, Weights: [4]float64{1}, N: 1}
}

func (g *Grid) locate(lat, lon float64) (rows, cols bracket, inside bool) {
	if lon < g.x.first || lon > g.x.last {
		lon -= turnsPast(lon, g.x.first)
	}
	if !(-lat >= g.y.first && -lat <= g.y.last && lon <= g.x.last) {
		return rows, cols, false
	}
	return g.y.bracket(-lat), g.x.bracket(lon), true
}
