package grid

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
)

func eachChart(t *testing.T, test func(t *testing.T, c chart, r *rand.Rand)) {
	t.Helper()
	for name, c := range charts {
		t.Run(name, func(t *testing.T) { test(t, c, rand.New(rand.NewPCG(7, 7))) })
	}
}

func eachIrregular(t *testing.T, test func(t *testing.T, g *Grid, r *rand.Rand)) {
	t.Helper()
	for name, g := range irregularGrids() {
		t.Run(name, func(t *testing.T) { test(t, g, rand.New(rand.NewPCG(8, 8))) })
	}
}

func TestCentresAreKeptToAMillionthOfADegree(t *testing.T) {
	eachChart(t, func(t *testing.T, c chart, _ *rand.Rand) {
		lats, lons := positions(c.Rows(), c.Cols(), func(row, col int) (lat, lon float64) { return c.centre(float64(row), float64(col)) })
		for _, made := range []*Grid{c.Grid, must(Curvilinear(c.Rows(), c.Cols(), lats, lons))} {
			g, worst := must(Unmarshal(must(made.MarshalBinary()))), 0.0
			require.Equal(t, made.ID(), g.ID())
			for i := range lats {
				lat, lon := g.Position(i/g.Cols(), i%g.Cols())
				worst = max(worst, math.Abs(lat-lats[i]), math.Abs(math.Remainder(lon-lons[i], 360)))
				require.True(t, g.Bounds().grown(1e-9).holds(lat, lon))
			}
			assert.Less(t, worst, 1e-6)
		}
	})
}

func TestAFineGridIsStoredInLittleRoom(t *testing.T) {
	g := charts["Lambert, fine"]
	assert.Less(t, len(must(g.MarshalBinary())), g.Rows()*g.Cols()/3)
	assert.InEpsilon(t, 3/earthRadius/radians, g.Spacing(), 1e-2)
}

func TestEveryCentreFindsItself(t *testing.T) {
	eachIrregular(t, func(t *testing.T, g *Grid, _ *rand.Rand) {
		for i := range g.Rows() * g.Cols() {
			row, col := i/g.Cols(), i%g.Cols()
			lat, lon := g.Position(row, col)
			if want := only(int32(row), int32(col)); g.CellArea(row, col) > 0 && (g.Bilinear(lat, lon) != want || g.Nearest(lat, lon-360) != want) {
				require.Fail(t, "another stencil", "row %d, column %d: %v", row, col, g.Bilinear(lat, lon))
			}
		}
	})
}

func TestPointsAreWhereTheProjectionPutsThem(t *testing.T) {
	eachChart(t, func(t *testing.T, c chart, r *rand.Rand) {
		width := float64(c.Cols() - 1)
		if c.wraps {
			width = 180
		}
		for i := range 4000 {
			row, col := r.Float64()*float64(c.Rows()-1), r.Float64()*width
			if i%8 == 0 && !c.wraps { // on the edge
				row, col = []float64{0, row, float64(c.Rows() - 1), row}[i/8%4], []float64{col, 0, col, width}[i/8%4]
			}
			s := c.Bilinear(c.centre(row, col))
			require.Positive(t, s.N, "row %v, column %v", row, col)
			var down, across, sum float64
			for k, cell := range s.Cells[:s.N] {
				sum += s.Weights[k]
				down += s.Weights[k] * (float64(cell.Row) - row)
				across += s.Weights[k] * math.Remainder(float64(cell.Col)-col, 180)
			}
			require.InDelta(t, 1, sum, 1e-12)
			require.Less(t, math.Hypot(down, across), c.slack*2, "row %v, column %v", row, col)
			nearest := c.Nearest(c.centre(row, col)).Cells[0]
			require.Less(t, max(math.Abs(float64(nearest.Row)-row), math.Abs(math.Remainder(float64(nearest.Col)-col, 180))), 0.5+c.slack*2)
		}
	})
}

func TestPointsBeyondTheEdgeAreOutside(t *testing.T) {
	eachChart(t, func(t *testing.T, c chart, r *rand.Rand) {
		for range 300 {
			beyond := 0.05 + 3*r.Float64()*r.Float64()
			row, col := r.Float64()*float64(c.Rows()-1), r.Float64()*float64(c.Cols()-1)
			require.Zero(t, c.Bilinear(c.centre(-beyond, col)).N)
			require.Zero(t, c.Nearest(c.centre(float64(c.Rows()-1)+beyond, col)).N)
			require.Equal(t, c.wraps, c.Bilinear(c.centre(row, -beyond)).N > 0)
		}
		for _, p := range [][2]float64{{math.NaN(), 0}, {40, math.NaN()}, {91, 0}, {40, math.Inf(1)}} {
			assert.Zero(t, c.Bilinear(p[0], p[1]).N)
		}
	})
}

func TestThePoleIsOnePointAtAnyLongitude(t *testing.T) {
	for lon := -180.0; lon <= 360; lon += 45 {
		assert.Equal(t, only(33, 40), charts["north pole at a centre"].Bilinear(90, lon))
		s := charts["south pole at a corner"].Bilinear(-90, lon)
		assert.InDeltaSlice(t, []float64{0.25, 0.25, 0.25, 0.25}, s.Weights[:], 1e-5)
	}
}

func TestCellsInSpaceHaveNoPositionAndNoWeight(t *testing.T) {
	g, r := irregularGrids()["disc"], rand.New(rand.NewPCG(1, 1))
	lat, lon := g.Position(3, 3)
	assert.True(t, math.IsNaN(lat) && math.IsNaN(lon))
	assert.Zero(t, g.CellArea(3, 3))
	flags := make([]bool, g.Cols())
	for row := range g.Rows() {
		g.Positioned(row, flags)
		for col, positioned := range flags {
			lat, _ := g.Position(row, col)
			require.Equal(t, !math.IsNaN(lat), positioned)
		}
	}
	for range 5000 {
		lat, lon := r.Float64()*180-90, r.Float64()*360
		s, away := g.Bilinear(lat, lon), Distance(0, 140, lat, lon)/earthRadius/radians
		require.False(t, s.N == 0 && away < 75 || s.N > 0 && away > 90, "%v, %v", lat, lon)
		for _, cell := range s.Cells[:s.N] {
			require.Positive(t, g.CellArea(int(cell.Row), int(cell.Col)))
		}
	}
}

func TestAreasAndTurnsAreTheProjections(t *testing.T) {
	eachChart(t, func(t *testing.T, c chart, r *rand.Rand) {
		for i := range 2000 {
			row, col := anywhereOn(r, c.Grid)
			if i < 4 {
				row, col = i/2*(c.Rows()-1), i%2*min(179, c.Cols()-1)
			}
			const h = 1e-3
			at := func(down, across float64) vector { return unit(c.centre(float64(row)+down, float64(col)+across)) }
			along, below := at(0, h).minus(at(0, -h)), at(h, 0).minus(at(-h, 0))
			area := below.cross(along).dot(at(0, 0)) / (4 * h * h) * earthRadius * earthRadius
			require.InEpsilon(t, area, c.CellArea(row, col), 2*c.slack, "row %d, column %d", row, col)

			_, lon := c.Position(row, col)
			east := unit(0, lon+90)
			sin, cos := c.Turn(row, col)
			want := math.Atan2(along.dot(at(0, 0).cross(east)), along.dot(east))
			require.InDelta(t, 0, math.Remainder(math.Atan2(sin, cos)-want, 2*math.Pi), 2e-4, "row %d, column %d", row, col)
		}
		turns := make([][2]float32, c.Cols()-3)
		c.Turns(5, 3, turns)
		for i, turn := range turns {
			sin, cos := c.Turn(5, 3+i)
			require.Equal(t, [2]float32{float32(sin), float32(cos)}, turn)
		}
	})
}

func TestTheCellsOfAWholeGlobeAddUpToIt(t *testing.T) {
	for name, g := range map[string]*Grid{"octahedral": octahedral(24), "rotated": newChart(91, 180, 0, tilted(90, 2)).Grid} {
		assert.InEpsilon(t, 4*math.Pi*earthRadius*earthRadius, coveredArea(t, g, world()), 1e-6, name)
	}
}

func TestWindowsHoldJustTheCentresInTheBox(t *testing.T) {
	eachIrregular(t, func(t *testing.T, g *Grid, r *rand.Rand) {
		for range 40 {
			lat, lon := g.Position(anywhereOn(r, g))
			reach := func() float64 { return g.Spacing() * 40 * r.Float64() * r.Float64() }
			b := Box{lon - min(179, 3*reach()), max(-90, lat-reach()), lon + min(179, 3*reach()), min(90, lat+reach())}
			var want []Cell
			for i := range g.Rows() * g.Cols() {
				lat, lon := g.Position(i/g.Cols(), i%g.Cols())
				const slack = edgeTolerance
				if lat >= b.South-slack && lat <= b.North+slack && math.Mod(lon-b.West+slack+720, 360) <= b.East-b.West+2*slack && g.CellArea(i/g.Cols(), i%g.Cols()) > 0 {
					want = append(want, Cell{int32(i / g.Cols()), int32(i % g.Cols())})
				}
			}
			b.West, b.East = math.Mod(b.West+720, 360), math.Remainder(b.East, 360)
			if b.East-b.West < -360 || b.East > b.West {
				b.East = math.Mod(b.East+360, 360)
			}
			w := must(g.Window(&b, 1))
			var got []Cell
			lats, lons := make([]float64, len(w.Cols)), make([]float64, len(w.Cols))
			for i, row := range w.Rows {
				w.Positions(i, lats, lons)
				for k, col := range w.Cols {
					if w.Inside[i*len(w.Cols)+k] {
						got = append(got, Cell{row, col})
						require.True(t, lons[k] >= b.West-edgeTolerance && lons[k] < b.West+360)
					}
				}
			}
			slices.SortFunc(got, func(a, b Cell) int { return int(a.Row-b.Row)<<16 + int(a.Col-b.Col) })
			require.True(t, slices.Equal(want, got), "%s", b)
			require.Equal(t, []int32{want[0].Row, want[len(want)-1].Row}, []int32{w.Rows[0], w.Rows[len(w.Rows)-1]})
			for _, col := range []int32{w.Cols[0], w.Cols[len(w.Cols)-1]} {
				require.True(t, slices.ContainsFunc(want, func(c Cell) bool { return c.Col == col }))
			}

			stride := 2 + r.IntN(4)
			thinned := must(g.Window(&b, stride))
			require.Len(t, thinned.Inside, len(thinned.Rows)*len(thinned.Cols))
			for i, inside := range thinned.Inside {
				require.True(t, inside == w.Inside[i/len(thinned.Cols)*stride*len(w.Cols)+i%len(thinned.Cols)*stride])
			}
		}
	})
}

func TestAWindowGoesOverTheSeamOrSaysThatItIsEmpty(t *testing.T) {
	w := must(charts["rotated, round the globe"].Window(&Box{-4, 49, 4, 51}, 1))
	assert.Equal(t, []int32{179, 0, 1}, w.Cols)
	_, err := charts["Lambert, over 180"].Window(&Box{0, 30, 10, 40}, 1)
	assert.Equal(t, fault.NotFound, fault.KindOf(err))
	assert.ErrorContains(t, err, "93 x 65 curvilinear, 61.1971N..11.1134N, 122.5543E..232.5152E")
}

func TestCoversAddUpToTheAreaOfThePolygon(t *testing.T) {
	eachChart(t, func(t *testing.T, c chart, r *rand.Rand) {
		for tried := 0; tried < 25; {
			lat, lon := c.Position(anywhereOn(r, c.Grid))
			size := c.Spacing() * (0.1 + 12*r.Float64())
			outer, hole := star(r, lon, lat, size/2, size, 8+r.IntN(60)), star(r, lon, lat, size/20, size/5, 7)
			if slices.ContainsFunc(outer, func(p orb.Point) bool { return c.Bilinear(p.Lat(), p.Lon()).N == 0 }) || c.wraps && math.Abs(lat) > 20 {
				continue
			}
			tried++
			require.InEpsilon(t, ringArea(outer)-ringArea(hole), coveredArea(t, c.Grid, orb.MultiPolygon{{outer, hole}}), 1e-3)
		}
	})
	for name, pole := range map[string]float64{"north pole at a centre": 1, "south pole at a corner": -1} {
		for _, lat := range []float64{80, 89.9} {
			ring := polygon(0, pole*lat, 120, pole*lat, -120, pole*lat)
			assert.InEpsilon(t, 2*math.Pi*earthRadius*earthRadius*(1-math.Sin(lat*radians)), coveredArea(t, charts[name].Grid, ring), 1e-3, name)
		}
	}
}

func TestOverlapsAgreeWithSamplingEachCell(t *testing.T) {
	eachChart(t, func(t *testing.T, c chart, r *rand.Rand) {
		for _, corner := range []int{0, 16, 33} {
			lat, lon := c.Position(corner, corner) // partly outside the grid, or across patches
			if math.Abs(lat) > 90-6*c.Spacing() {
				continue
			}
			outline := star(r, lon, lat, 2*c.Spacing(), 5*c.Spacing(), 9)
			got := overlaps(t, c.Grid, orb.MultiPolygon{{outline}})
			require.NotEmpty(t, got)
			for row := max(0, corner-8); row < corner+8; row++ {
				for col := max(0, corner-8); col < corner+8; col++ {
					const n = 24
					hits := 0.0
					for i := range n * n {
						y, x := c.centre(float64(row)+(float64(i/n)+0.5)/n-0.5, float64(col)+(float64(i%n)+0.5)/n-0.5)
						if planar.RingContains(outline, orb.Point{lon + math.Remainder(x-lon, 360), y}) {
							hits++
						}
					}
					require.InDelta(t, hits/n/n, got[Cell{int32(row), int32(col)}], 0.03+c.slack, "row %d, column %d", row, col)
				}
			}
		}
	})
}

func TestTheWorldAndItsHalvesCoverEveryCellOnce(t *testing.T) {
	eachIrregular(t, func(t *testing.T, g *Grid, _ *rand.Rand) {
		_, lon := g.Position(g.Rows()/2, g.Cols()/3)
		all := overlaps(t, g, world())
		west := overlaps(t, g, polygon(lon-180, -90, lon-90, -90, lon, -90, lon+3, 90, lon-87, 90, lon-177, 90))
		east := overlaps(t, g, polygon(lon, -90, lon+90, -90, lon+180, -90, lon+183, 90, lon+93, 90, lon+3, 90))
		for i := range g.Rows() * g.Cols() {
			cell, want := Cell{int32(i / g.Cols()), int32(i % g.Cols())}, 0.0
			if g.CellArea(i/g.Cols(), i%g.Cols()) > 0 {
				want = 1
			}
			if math.Abs(float64(all[cell])-want) > 1e-6 || math.Abs(float64(west[cell]+east[cell])-want) > 1e-6 {
				require.Fail(t, "not once", "%v: %v, and %v + %v", cell, all[cell], west[cell], east[cell])
			}
		}
	})
}

func TestRegionsPickTheSameCentresOnAnyGrid(t *testing.T) {
	eachIrregular(t, func(t *testing.T, g *Grid, r *rand.Rand) {
		lat, lon := g.Position(g.Rows()*3/4, g.Cols()/4)
		outline, circle := star(r, lon, lat, g.Spacing(), 4*g.Spacing(), 30), Circle{lat, lon, 500 * g.Spacing()}
		w := must(g.Window(nil, 1))
		inOutline, inCircle := w.Mask(must(Polygons(orb.MultiPolygon{{outline}}))), w.Mask(circle)
		for i := range inOutline {
			y, x := g.Position(i/g.Cols(), i%g.Cols())
			require.True(t, inOutline[i] == (!math.IsNaN(y) && planar.RingContains(outline, orb.Point{lon + math.Remainder(x-lon, 360), y})))
			require.True(t, inCircle[i] == (Distance(lat, lon, y, x) <= circle.Kilometres))
		}
		assert.Contains(t, inOutline, true)
	})
	assert.Equal(t, []bool{true, true, false}, must(Box{170, 0, -170, 10}.Holds([]float64{0, 10, 5}, []float64{190, -180, 0})))
}

func TestCoordinatesOfSimplerGridsAreRecognised(t *testing.T) {
	for _, g := range []*Grid{globalGrids["gaussian"], regionalGrids["straddles 0"], octahedral(8), octant()} {
		lats, lons := positions(g.Rows(), g.Cols(), g.Position)
		assert.Equal(t, g.ID(), must(Curvilinear(g.Rows(), g.Cols(), lats, lons)).ID(), "%s", g)
	}
	assert.Equal(t, []float64{179, 180, 181}, must(Curvilinear(2, 3, []float64{1, 1, 1, 0, 0, 0}, []float64{179, -180, -179, 179, 180, -179})).Lons())
}

func TestOrientUndoesFlips(t *testing.T) {
	for name, flipsCols := range map[string]bool{"Lambert, over 180": true, "south pole at a corner": false} {
		g := charts[name]
		for _, o := range []Orientation{{}, {FlipRows: true}, {FlipCols: flipsCols}, {FlipRows: true, FlipCols: flipsCols}} {
			lats, lons := positions(g.Rows(), g.Cols(), g.Position)
			Arrange(o, g.Rows(), g.Cols(), lats, nil)
			Arrange(o, g.Rows(), g.Cols(), lons, nil)
			assert.Equal(t, o, Orient(g.Rows(), g.Cols(), lats, lons), name)
		}
	}
}

func TestCurvilinearRefusesWhatIsNoGrid(t *testing.T) {
	nan := math.NaN()
	for want, c := range map[string][2][]float64{
		"not on the globe": {{1, 2, 3, 9e5}, {1, 2, 3, 4}},
		"no cell":          {{nan, nan, nan, nan}, {1, 2, 3, 4}},
		"3 latitudes":      {{1, 2, 3}, {1, 2, 3, 4}},
	} {
		_, err := Curvilinear(2, 2, c[0], c[1])
		assert.ErrorContains(t, err, want)
	}
}

func TestPatchesAreDecodedSafelyByManyAtOnce(t *testing.T) {
	known := charts["Lambert, fine"]
	g := must(Unmarshal(must(known.MarshalBinary())))
	g.shape.(*mesh).decoded = newSlots[patch](2) // so that they also push each other out
	var users sync.WaitGroup
	for seed := range uint64(4) {
		users.Go(func() {
			r := rand.New(rand.NewPCG(seed, 0))
			for range 10 {
				row, col := anywhereOn(r, known.Grid)
				lat, lon := known.centre(float64(row)+0.3, float64(col)+0.3)
				area := orb.MultiPolygon{{star(r, lon, lat, 0.05, 0.1, 8)}}
				assert.Equal(t, known.Bilinear(lat, lon), g.Bilinear(lat, lon))
				assert.Equal(t, math.Float64bits(known.CellArea(row, col)), math.Float64bits(g.CellArea(row, col)))
				assert.Equal(t, must(known.Cover(area)), must(g.Cover(area)))
			}
		})
	}
	users.Wait()
}
