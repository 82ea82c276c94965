package grid

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/clip"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
)

func ring(lonLats ...float64) (r orb.Ring) {
	for pair := range slices.Chunk(lonLats, 2) {
		r = append(r, orb.Point(pair))
	}
	return append(r, r[0])
}

func polygon(lonLats ...float64) orb.MultiPolygon { return orb.MultiPolygon{{ring(lonLats...)}} }

func box(west, south, east, north float64) orb.Ring {
	return ring(west, south, east, south, east, north, west, north)
}

// star is a simple ring whose vertices lie between the two distances from a centre.
func star(r *rand.Rand, lon, lat, near, far float64, vertices int) orb.Ring {
	var lonLats []float64
	for i := range vertices {
		sin, cos := math.Sincos(2 * math.Pi * (float64(i) + r.Float64()/2) / float64(vertices))
		distance := near + r.Float64()*(far-near)
		lonLats = append(lonLats, lon+distance*cos, lat+distance*sin)
	}
	result := ring(lonLats...)
	if r.IntN(2) == 0 {
		result.Reverse()
	}
	return result
}

// ringArea integrates sin(latitude) along the ring in closed form, in km².
func ringArea(r orb.Ring) (area float64) {
	for i := 1; i < len(r); i++ {
		sine := math.Sin((r[i].Lat() + r[i-1].Lat()) / 2 * radians)
		if half := (r[i].Lat() - r[i-1].Lat()) / 2 * radians; half != 0 {
			sine *= math.Sin(half) / half
		}
		area += (r[i].Lon() - r[i-1].Lon()) * radians * sine
	}
	return math.Abs(area) * earthRadius * earthRadius
}

// overlaps checks an area and the form of its cover, and returns the cover by cell.
func overlaps(t *testing.T, g *Grid, area orb.MultiPolygon) map[Cell]float32 {
	t.Helper()
	require.NoError(t, CheckArea(area))
	cells, previous := map[Cell]float32{}, Cell{Row: -1}
	for _, span := range must(g.Cover(area)) {
		require.True(t, span.Row > previous.Row || (span.Row == previous.Row && span.Col > previous.Col+1), "spans are sorted, and as long as they can be")
		require.True(t, slices.Min(span.Overlap) > 0 && slices.Max(span.Overlap) <= 1)
		for i, overlap := range span.Overlap {
			previous = Cell{span.Row, span.Col + int32(i)}
			cells[previous] = overlap
		}
	}
	return cells
}

func coveredArea(t *testing.T, g *Grid, area orb.MultiPolygon) (total float64) {
	for cell, overlap := range overlaps(t, g, area) {
		total += float64(overlap) * g.CellArea(int(cell.Row), int(cell.Col))
	}
	return total
}

func TestCoverAgreesWithClippingEveryCell(t *testing.T) {
	eachGrid(t, func(t *testing.T, g *Grid, r *rand.Rand, _ bool) {
		for range 12 {
			size := 0.5 + r.Float64()*30
			lon, lat := g.Lons()[r.IntN(2)*r.IntN(g.Cols())]+r.NormFloat64(), max(size-90, min(90-size, g.Lats()[r.IntN(g.Rows())]+r.NormFloat64()))
			shape := orb.Polygon{star(r, lon, lat, size/2, size, 8+r.IntN(30)), star(r, lon, lat, size/10, size/4, 4+r.IntN(9))}
			written, west := shape.Clone(), []float64{-180, 0}[r.IntN(2)]
			for _, part := range written {
				for i := range part {
					part[i][0] -= turnsPast(part[i][0], west)
				}
			}
			got := overlaps(t, g, orb.MultiPolygon{written})
			for row := range g.Rows() {
				for col := range g.shape.(*rectilinear).x.cells() {
					var want float64
					for _, shift := range []float64{-360, 0, 360} {
						cell := orb.Bound{Min: orb.Point{g.shape.(*rectilinear).x.edges[col] + shift, -g.shape.(*rectilinear).y.edges[row+1]}, Max: orb.Point{g.shape.(*rectilinear).x.edges[col+1] + shift, -g.shape.(*rectilinear).y.edges[row]}}
						if cell.Intersects(shape.Bound()) {
							want += (ringArea(clip.Ring(cell, shape[0].Clone())) - ringArea(clip.Ring(cell, shape[1].Clone()))) / g.CellArea(row, col)
						}
					}
					if overlap, listed := got[Cell{int32(row), int32(col)}]; math.Abs(float64(overlap)-want) > 1e-7 || (listed && want < 1e-12) {
						t.Fatalf("cell %d, %d has %v, not %v, of %v", row, col, overlap, want, written)
					}
				}
			}
		}
	})
}

func TestEverySpellingOfAnAreaCoversTheSame(t *testing.T) {
	for name, test := range map[string]struct {
		area      float64
		spellings []orb.MultiPolygon
	}{
		"antimeridian": {ringArea(box(170, -11, 190, 13)), []orb.MultiPolygon{
			{{box(170, -11, 190, 13)}}, {{box(170, -11, -170, 13)}}, {{box(-190, 13, -170, -11)}},
			{{box(170, -11, 180, 13)}, {box(-180, -11, -170, 13)}},
			polygon(170, -11, 180, -11, -180, -11, -170, -11, -170, 13, -180, 13, 180, 13, 170, 13),
		}},
		"greenwich": {ringArea(box(-8, 50, 2, 59)), []orb.MultiPolygon{{{box(-8, 50, 2, 59)}}, {{box(352, 50, 2, 59)[:4]}}}},
		"world": {4 * math.Pi * earthRadius * earthRadius, []orb.MultiPolygon{
			{{box(-180, -90, 180, 90)}}, {{box(0, -90, 360, 90)}}, {{box(-180, -90, 0, 90)}, {box(0, -90, 180, 90)}},
		}},
		"world with a hole at the seam": {ringArea(box(-180, -90, 180, 90)) - ringArea(box(170, 0, 190, 9)), []orb.MultiPolygon{
			{{box(-180, -90, 180, 90), box(170, 0, -170, 9)}}, {{box(0, -90, 360, 90), box(-190, 0, -170, 9)}},
		}},
		"arctic": {ringArea(box(0, 66, 360, 90)), []orb.MultiPolygon{
			{{box(-180, 66, 180, 90)}}, polygon(0, 66, 120, 66, 240, 66), polygon(180, 66, 90, 66, 0, 66, -90, 66, -180, 66),
			polygon(-180, 66, -60, 66, 60, 66, 180, 66, 180, 90, -180, 90),
		}},
		"ring round the antarctic": {ringArea(box(0, -70, 360, -60)), []orb.MultiPolygon{
			{{box(-180, -70, 180, -60)}}, {{ring(10, -60, 130, -60, -110, -60), ring(0, -70, -120, -70, 120, -70)}},
		}},
	} {
		for _, g := range globalGrids {
			first := overlaps(t, g, test.spellings[0])
			for _, spelling := range test.spellings {
				assert.InEpsilon(t, test.area, coveredArea(t, g, spelling), 1e-7, name)
				assert.InDeltaMapValues(t, first, overlaps(t, g, spelling), 1e-7, name)
			}
		}
	}
}

func TestCoverOfSmallAndAlignedAreas(t *testing.T) {
	roof := box(114.3, 30.6, 114.30001, 30.60001)
	assert.InEpsilon(t, ringArea(roof), coveredArea(t, quarter, orb.MultiPolygon{{roof}}), 1e-4)

	tenths := must(Rectilinear(steps(60, -0.1, 300), steps(300, 0.1, 500)))
	cells := overlaps(t, tenths, orb.MultiPolygon{{box(-39.95, 40.05, -39.65, 40.25)}})
	assert.Len(t, cells, 6, "cells that only touch the area are left out")
	assert.Equal(t, float32(1), cells[Cell{199, 201}])

	assert.Empty(t, overlaps(t, tenths, orb.MultiPolygon{{box(0, 40, 10, 50)}}))
	assert.Len(t, overlaps(t, tenths, orb.MultiPolygon{{box(-180, -90, 180, 90)}}), 300*500)
}

func TestCoverOfAnOutlineThatKeepsComingBack(t *testing.T) {
	spikes := star(rand.New(rand.NewPCG(5, 5)), 0, 20, 1, 20, 3000)
	assert.InEpsilon(t, ringArea(spikes), coveredArea(t, quarter, orb.MultiPolygon{{spikes}}), 1e-7)
}

func TestCheckAreaNamesTheFault(t *testing.T) {
	for want, area := range map[string]orb.MultiPolygon{
		"crosses itself at longitude 5, latitude 5":   polygon(0, 0, 10, 10, 10, 0, 0, 10),
		"crosses itself at longitude 180, latitude 5": polygon(175, 0, -175, 10, -175, 0, 175, 10),
		"crosses itself, or a hole lies outside":      polygon(0, 0, 5, 5, 12, 12, 12, -2, 5, 5, 0, 10),
		"a hole lies outside":                         {{box(0, 0, 5, 5), box(7, 7, 8, 8)}},
		"overlaps itself near longitude 1":            {{box(0, 0, 5, 5)}, {box(361, 1, 362, 2)}},
		"overlaps itself near longitude 0":            {{box(0, 0, 5, 5)}, {box(0, 0, 5, 5)}},
		"no area":                                     polygon(0, 0, 1, 1, 2, 2),
		"empty":                                       {{}},
		"at least 3":                                  polygon(0, 0, 1, 1, 1, 1),
		"longitude first":                             polygon(30, 114, 31, 114, 31, 115),
		"not on the globe":                            polygon(0, 0, math.NaN(), 1, 1, 1),
		"either way round":                            {{box(-100, 0, 100, 10)}},
		"more than once":                              polygon(0, 60, 120, 61, 240, 62, 0, 63, 120, 64, 240, 65),
	} {
		err := CheckArea(area)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, fault.Invalid, fault.KindOf(err))
	}
}

func TestRingsMayTouch(t *testing.T) {
	for name, area := range map[string]orb.MultiPolygon{
		"at a corner":       {{box(0, 0, 5, 5)}, {box(5, 5, 9, 9)}},
		"along a diagonal":  {{ring(0, 0, 0.9, 0.3, 0, 1)}, {ring(0.3, 0.1, 0.6, 0.2, 0.5, -1)}},
		"hole at the shell": {{box(0, 0, 5, 5), ring(0, 2, 2, 1, 2, 3)}},
		"island in a lake":  {{box(0, 0, 9, 9), box(2, 2, 7, 7)}, {box(4, 4, 5, 5)}},
		"spike":             polygon(0, 0, 5, 0, 9, 0, 5, 0, 5, 5),
	} {
		assert.NoError(t, CheckArea(area), name)
	}
}

func sideOf(a, b, p orb.Point) float64 { return (b[0]-a[0])*(p[1]-a[1]) - (b[1]-a[1])*(p[0]-a[0]) }

// bruteForce tests every pair of edges, and counts the windings about many points of [0, 3] x [0, 3].
func bruteForce(area orb.MultiPolygon) (crosses, woundOnce bool) {
	var edges [][2]orb.Point
	for _, part := range area.Clone() {
		for i, r := range part {
			if (r.Orientation() == orb.CCW) == (i > 0) {
				r.Reverse()
			}
			for k := 1; k < len(r); k++ {
				edges = append(edges, [2]orb.Point{r[k-1], r[k]})
			}
		}
	}
	for _, e := range edges {
		for _, f := range edges {
			crosses = crosses || (sideOf(e[0], e[1], f[0])*sideOf(e[0], e[1], f[1]) < 0 && sideOf(f[0], f[1], e[0])*sideOf(f[0], f[1], e[1]) < 0)
		}
	}
	for k := range 40 * 40 {
		p, winding := orb.Point{float64(k%40)*0.075 + 0.01234, float64(k/40)*0.075 + 0.03456}, 0.0
		for _, e := range edges {
			if rise := e[1][1] - e[0][1]; (e[0][1] < p[1]) != (e[1][1] < p[1]) && sideOf(e[0], e[1], p)*rise > 0 {
				winding += math.Copysign(1, rise)
			}
		}
		if winding < 0 || winding > 1 {
			return crosses, false
		}
		woundOnce = woundOnce || winding == 1
	}
	return crosses, woundOnce
}

// On a coarse lattice, random rings are full of the cases that trouble a sweep: vertical, collinear
// and touching edges.
func TestCheckAreaAgreesWithBruteForce(t *testing.T) {
	r, accepted := rand.New(rand.NewPCG(2, 2)), [4]int{}
	random := func(most int) (points orb.Ring) {
		for _, k := range r.Perm(16)[:3+r.IntN(most-2)] {
			points = append(points, orb.Point{float64(k % 4), float64(k / 4)})
		}
		return append(points, points[0])
	}
	for round := range 12000 {
		area := []orb.MultiPolygon{
			{{random(7)}}, {{random(4), random(3)}}, {{random(4)}, {random(4)}}, {{box(0, 0, 3, 3), random(3), random(4)}},
		}[round%4]
		crosses, woundOnce := bruteForce(area)
		err := CheckArea(area)
		if err == nil {
			accepted[round%4]++
		}
		if !woundOnce || !crosses { // a crossing that encloses nothing wrongly may pass or not
			require.Equal(t, woundOnce, err == nil, "%v: %v", area, err)
		}
	}
	assert.Greater(t, slices.Min(accepted[:]), 50)
}

func FuzzArea(f *testing.F) {
	f.Add([]byte{0, 0, 20, 0, 20, 20, 0, 20})
	f.Add([]byte{0, 70, 60, 70, 120, 70, 180, 70, 180, 90, 0, 90})
	g := globalGrids["gaussian"]
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) < 2 {
			return
		}
		var lonLats []float64
		for pair := range slices.Chunk(data[:len(data)&^1], 2) {
			lonLats = append(lonLats, float64(pair[0])*2-180, float64(int8(pair[1])))
		}
		if area := polygon(lonLats...); CheckArea(area) == nil {
			require.InEpsilon(t, ringArea(must(flatten(area))[0].points), coveredArea(t, g, area), 1e-6)
		}
	})
}

func BenchmarkCatchments(b *testing.B) {
	r := rand.New(rand.NewPCG(3, 3))
	areas := make([]orb.MultiPolygon, 500)
	for i := range areas {
		areas[i] = orb.MultiPolygon{{star(r, 70+r.Float64()*70, 15+r.Float64()*40, 0.7, 0.9, 50)}}
	}
	b.Run("cover", func(b *testing.B) {
		for b.Loop() {
			for _, area := range areas {
				must(quarter.Cover(area))
			}
		}
	})
	b.Run("check", func(b *testing.B) {
		for b.Loop() {
			for _, area := range areas {
				must(0, CheckArea(area))
			}
		}
	})
}

func BenchmarkCheckAreaOfALongCoast(b *testing.B) {
	area := orb.MultiPolygon{{star(rand.New(rand.NewPCG(4, 4)), 0, 0, 10, 10.0001, 1_000_000)}}
	for b.Loop() {
		must(0, CheckArea(area))
	}
}

// Long spikes put half of all edges on the sweep line at once.
func BenchmarkCheckAreaOfAMillionVertices(b *testing.B) {
	area := orb.MultiPolygon{{star(rand.New(rand.NewPCG(4, 4)), 0, 0, 1, 40, 1_000_000)}}
	for b.Loop() {
		must(0, CheckArea(area))
	}
}

func TestTheSweepPassesWhatIsPlainlySimple(t *testing.T) {
	r, plain := rand.New(rand.NewPCG(8, 8)), 0
	for range 20_000 {
		ring := make(orb.Ring, 3+r.IntN(5))
		for i := range ring { // on so few places, edges often touch and fold back
			ring[i] = orb.Point{float64(r.IntN(5)), float64(r.IntN(5))}
		}
		if loops, err := flatten(orb.MultiPolygon{{ring}}); err == nil && loops[0].isPlainlySimple() {
			require.NoError(t, checkBySweep(loops), ring)
			plain++
		}
	}
	require.Greater(t, plain, 1000)
}
