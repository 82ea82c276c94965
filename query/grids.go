package query

import "isotach/grid"

// sameGrid reports whether two grids have the same cells.
func sameGrid(a, b *grid.Grid) bool { return a == b || a.ID() == b.ID() }

// withGrid adds a grid to a list, unless it has the same one.
func withGrid(grids []*grid.Grid, g *grid.Grid) []*grid.Grid {
	for _, known := range grids {
		if sameGrid(known, g) {
			return grids
		}
	}
	return append(grids, g)
}
