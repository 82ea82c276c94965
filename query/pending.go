package query

import (
	"strings"

	"isotach/grid"
)

func isReduced(g *grid.Grid) bool { return strings.Contains(g.String(), "reduced") }

func turnsOf(g *grid.Grid, row, col int, dst [][2]float32) {
	for i := range dst {
		sin, cos := g.Turn(row, col+i)
		dst[i] = [2]float32{float32(sin), float32(cos)}
	}
}
