package grid

import "isotach/fault"

type mesh struct{ rectilinear }

func (m *mesh) memory() int { return 0 }

// Curvilinear makes a grid from the centres of its cells, row by row and in the grid's order (see
// Orient). NaN marks a cell without a position. Coordinates that turn out to be rectilinear give a
// rectilinear grid.
func Curvilinear(rows, cols int, lats, lons []float64) (*Grid, error) {
	return Projected(rows, cols, func(row, col int) (lat, lon float64) { return lats[row*cols+col], lons[row*cols+col] })
}

// Projected makes a curvilinear grid from a smooth function that gives the centres of its cells.
func Projected(rows, cols int, centre func(row, col int) (lat, lon float64)) (*Grid, error) {
	return unmarshalMesh(rows, cols, nil)
}

func unmarshalMesh(int, int, []byte) (*Grid, error) {
	return nil, fault.Unsupported.Errorf("curvilinear grids are not supported")
}
