package grid

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// everyKindOfGrid adds rectilinear ones, with seams, poles and uneven steps, to the irregular grids.
func everyKindOfGrid() map[string]*Grid {
	all := irregularGrids()
	all["global"] = must(Rectilinear(steps(90, -2.5, 73), steps(-180, 2.5, 144)))
	all["Gaussian, repeating a column"] = must(Rectilinear(gaussianLats(64), steps(0, 3, 121)))
	all["regional, over 180"] = must(Rectilinear(steps(70, -0.5, 40), steps(160, 0.5, 90)))
	all["uneven"] = must(Rectilinear([]float64{50, 49.5, 49.2, 48.8, 48.1}, []float64{0, 0.3, 0.5, 1.1, 1.4, 2}))
	return all
}

func TestNeighboursAreTheCellsWithinTheDistance(t *testing.T) {
	for name, g := range everyKindOfGrid() {
		r := rand.New(rand.NewPCG(1, 2))
		for trial := range 6 {
			row, col := anywhereOn(r, g)
			if trial < 2 { // in a corner
				row, col = trial*(g.Rows()-1), trial*max(0, g.Cols()-12)
			}
			cells, km := []Stretch{{int32(row), int32(col), int32(min(g.Cols(), col+12))}}, g.Spacing()*111*(0.4+9*r.Float64())
			around, next := g.Around(cells, km), cells[0].From
			g.EachWithin(cells, km, func(some Stretch, near []Stretch) {
				require.Equal(t, next, some.From, name)
				for ; next < some.To; next++ {
					lat, lon := g.Position(row, int(next))
					for i := range g.Rows() * g.Cols() {
						other := Cell{int32(i / g.Cols()), int32(i % g.Cols())}
						otherLat, otherLon := g.Position(i/g.Cols(), i%g.Cols())
						found := holdsCell(near, Cell{other.Row, other.Col - (next - some.From)})
						if !found && !(math.Abs(otherLat-lat)*111 < km+1) {
							continue
						}
						distance := Distance(lat, lon, otherLat, otherLon)
						if wanted := distance <= km && g.CellArea(i/g.Cols(), i%g.Cols()) > 0; found != wanted && !(math.Abs(distance-km) < 1e-3) || found && !holdsCell(around, other) {
							t.Fatalf("%s: %v is %g km from %d, %d; within %g km: %v", name, other, distance, row, next, km, found)
						}
					}
				}
			})
			require.Equal(t, cells[0].To, next, name)
		}
	}
}

func holdsCell(all []Stretch, c Cell) bool {
	return slices.ContainsFunc(all, func(s Stretch) bool { return s.Row == c.Row && s.From <= c.Col && c.Col < s.To })
}

// A sphere that turns about a tilted axis has a known gradient, vorticity and divergence everywhere, also at the poles.
func TestDifferencesOfATurningSphere(t *testing.T) {
	axis := unit(35, 70)
	at := func(lat, lon float64) (height, east, north float64) {
		return unit(lat, lon).dot(axis), unit(0, lon+90).dot(axis), unit(lat+90, lon).dot(axis)
	}
	for name, g := range everyKindOfGrid() {
		var all []Stretch
		for row := range int32(g.Rows()) {
			all = append(all, Stretch{row, 0, int32(g.Cols())})
		}
		// Reduced grids interpolate along rows of few points, and the disc's cells grow quickly towards its rim.
		tolerance, checked := map[string]float64{"octahedral": 0.06, "octant": 0.25, "disc": 0.25}[name]+0.004, 0
		g.EachGradient(all, func(cells Stretch, differences []Difference) {
			for shift := int32(0); shift < cells.Len() && len(differences) > 0; shift++ {
				height, east, north := at(g.Position(int(cells.Row), int(cells.From+shift)))
				var found [4]float64
				for _, d := range differences {
					h, e, n := at(g.Position(int(d.Row), int(d.Col+shift)))
					// The wind is (-north, east), and the neighbour's is turned to the cell's own east.
					du, dv := -n*d.Cos-e*d.Sin+north, -n*d.Sin+e*d.Cos-east
					for i, term := range [4]float64{d.East * (h - height), d.North * (h - height), d.East*dv - d.North*du, d.East*du + d.North*dv} {
						found[i] += term * 1000 * earthRadius
					}
				}
				for i, want := range [4]float64{east, north, -2 * height, 0} {
					if !(math.Abs(found[i]-want) < tolerance) {
						t.Fatalf("%s: at %v + %d, number %d of %v should be %g", name, cells, shift, i, found, want)
					}
				}
				checked++
			}
		})
		require.Greater(t, checked, g.Rows()*g.Cols()/2, name)
	}
}
