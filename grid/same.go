package grid

// Same reports whether two grids have the same cells.
func Same(a, b *Grid) bool { return a == b || a.ID() == b.ID() }

// With adds a grid to a list, unless it has the same one.
func With(grids []*Grid, g *Grid) []*Grid {
	for _, known := range grids {
		if Same(known, g) {
			return grids
		}
	}
	return append(grids, g)
}
