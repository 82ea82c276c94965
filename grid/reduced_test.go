package grid

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/clip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReducedStencilsAreLinearAlongBothRows(t *testing.T) {
	g, r := octahedral(24), rand.New(rand.NewPCG(2, 2))
	for range 5000 {
		lat, lon := r.Float64()*180-90, r.Float64()*1000-500
		s := g.Bilinear(lat, lon)
		var meanLat, sum float64
		eastward := map[int32]float64{}
		for i, cell := range s.Cells[:s.N] {
			y, x := g.Position(int(cell.Row), int(cell.Col))
			meanLat, sum = meanLat+s.Weights[i]*y, sum+s.Weights[i]
			eastward[cell.Row] += s.Weights[i] * math.Remainder(x-lon, 360)
			require.Less(t, math.Abs(math.Remainder(x-lon, 360)), 360/float64(20+4*min(cell.Row, 47-cell.Row)))
		}
		require.InDelta(t, 1, sum, 1e-12)
		require.InDelta(t, max(g.Bounds().South, min(g.Bounds().North, lat)), meanLat, 1e-9)
		for _, miss := range eastward {
			require.InDelta(t, 0, miss, 1e-9)
		}
		assert.Contains(t, s.Cells[:s.N], g.Nearest(lat, lon).Cells[0])
	}
}

func TestAPartOfAReducedGridHasAnOutside(t *testing.T) {
	g := octant()
	assert.Equal(t, "20 x 19 reduced, 90N..0N, 30W..60E", g.String())
	assert.Equal(t, 4, g.Bilinear(42, 59.9).N)
	for _, p := range [][2]float64{{42, 60.1}, {42, -30.1}, {-0.1, 0}, {42, 180}, {42, math.NaN()}, {42, math.Inf(1)}} {
		assert.Zero(t, g.Bilinear(p[0], p[1]).N, p)
	}
	withEmptyRow := must(Reduced([]Parallel{{Lat: 20}, {10, 0, 90, 4}, {0, 0, 45, 8}}))
	assert.Zero(t, withEmptyRow.Bilinear(12, 0).N)
	assert.Zero(t, withEmptyRow.Bilinear(5, math.NaN()).N)
	assert.Equal(t, only(1, 3), withEmptyRow.Bilinear(10, -90))
}

func TestABoxOverThePrimeMeridianLeavesOutTheMiddleOfTheRows(t *testing.T) {
	w := must(octahedral(1280).Window(&Box{-5, 45, 5, 55}, 1))
	assert.Less(t, len(w.Cols), 700)
	assert.Greater(t, w.Cols[0], w.Cols[len(w.Cols)-1])
}

func TestReducedOverlapsAreThoseOfClippedCells(t *testing.T) {
	g, r := octahedral(12), rand.New(rand.NewPCG(3, 3))
	edges := g.shape.(*reduced).y.edges
	for range 20 {
		outline := star(r, r.Float64()*60-30, r.Float64()*100-50, 3, 35, 12)
		got := overlaps(t, g, orb.MultiPolygon{{outline}})
		for row := range g.Rows() {
			count := 20 + 4*min(row, 23-row)
			for col := range count {
				lon, half := math.Remainder(360*float64(col)/float64(count), 360), 180/float64(count)
				cell := box(lon-half, -edges[row+1], lon+half, -edges[row])
				require.InEpsilon(t, ringArea(cell), g.CellArea(row, col), 1e-9)
				require.InDelta(t, ringArea(clip.Ring(cell.Bound(), outline.Clone()))/ringArea(cell), got[Cell{int32(row), int32(col)}], 1e-6)
			}
		}
	}
}

func TestReducedRefusesWhatIsNoGrid(t *testing.T) {
	for want, rows := range map[string][]Parallel{
		"at least one point":  {{Lat: 10}},
		"must descend":        {{0, 0, 90, 4}, {10, 0, 90, 4}},
		"cannot have 5 point": {{0, 0, 90, 5}},
	} {
		_, err := Reduced(rows)
		assert.ErrorContains(t, err, want)
	}
}
