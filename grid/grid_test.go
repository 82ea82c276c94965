package grid

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
)

func steps(first, step float64, n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = first + float64(i)*step
	}
	return values
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// gaussianLats approximates the latitudes of a Gaussian grid with n rows.
func gaussianLats(n int) []float64 {
	lats := make([]float64, n)
	for i := range lats {
		k := float64(n)
		lats[i] = math.Asin((1-1/(8*k*k))*math.Cos(math.Pi*(float64(i)+0.75)/(k+0.5))) / radians
	}
	return lats
}

var (
	quarter     = must(Rectilinear(steps(90, -0.25, 721), steps(0, 0.25, 1440)))
	globalGrids = map[string]*Grid{
		"from 0":       must(Rectilinear(steps(90, -5, 37), steps(0, 5, 72))),
		"from -180":    must(Rectilinear(steps(87.5, -5, 36), steps(-177.5, 5, 72))),
		"from 180":     must(Rectilinear(steps(90, -6, 31), steps(180, 6, 60))),
		"repeats at 0": must(Rectilinear(steps(90, -5, 37), steps(0, 5, 73))),
		"gaussian":     must(Rectilinear(gaussianLats(32), steps(0, 5.625, 64))),
	}
	regionalGrids = map[string]*Grid{
		"straddles 0":   must(Rectilinear(steps(60, -0.7, 30), steps(350, 0.9, 30))),
		"straddles 180": must(Rectilinear(steps(10, -2, 20), steps(-200, 2, 25))),
		"uneven":        must(Rectilinear([]float64{80, 79, 78.5, 78, 77.9, 77.8, 77, 40, -30}, []float64{-100, -20, -19, -18, -17, -16.5, -16, 0, 100})),
		"one row":       must(Rectilinear([]float64{10}, steps(0, 3, 20))),
		"one column":    must(Rectilinear(steps(30, -3, 20), []float64{-5})),
		"one cell":      must(Rectilinear([]float64{10}, []float64{20})),
	}
)

func eachGrid(t *testing.T, test func(t *testing.T, g *Grid, r *rand.Rand, global bool)) {
	for i, grids := range []map[string]*Grid{globalGrids, regionalGrids} {
		for name, g := range grids {
			t.Run(name, func(t *testing.T) { test(t, g, rand.New(rand.NewPCG(1, uint64(len(name)))), i == 0) })
		}
	}
}

func TestCoordinatesMustBeOrdered(t *testing.T) {
	for _, bad := range [][2][]float64{
		{nil, {0}}, {{0}, nil}, {{0, 1}, {0}}, {{91}, {0}}, {{math.NaN()}, {0}}, {{0}, {359, 0}}, {{0}, {1, 1}}, {{0}, {5e5}},
	} {
		_, err := Rectilinear(bad[0], bad[1])
		assert.Equal(t, fault.Invalid, fault.KindOf(err), "%v", bad)
	}
}

func TestIdentity(t *testing.T) {
	assert.Equal(t, "1440 x 721, 90N..90S, 0E..359.75E", quarter.String())
	ids := map[ID]bool{}
	eachGrid(t, func(t *testing.T, g *Grid, _ *rand.Rand, _ bool) {
		data := must(g.MarshalBinary())
		assert.Equal(t, g, must(Unmarshal(data)))
		_, err := Unmarshal(data[:len(data)-1])
		assert.Equal(t, fault.Corrupt, fault.KindOf(err))
		assert.False(t, ids[g.ID()])
		ids[g.ID()] = true
	})
	id := func(noise float64) ID { return must(Rectilinear([]float64{noise}, steps(noise, 0.0703125, 5120))).ID() }
	assert.Equal(t, id(-1e-12), id(1e-12))
	assert.NotEqual(t, id(0), id(1e-5))
}

func TestGlobalCellsAddUpToTheSphere(t *testing.T) {
	for name, g := range globalGrids {
		var total float64
		for row := range g.Rows() {
			for col := range g.Cols() {
				total += g.CellArea(row, col)
			}
		}
		assert.InEpsilon(t, 4*math.Pi*earthRadius*earthRadius, total, 1e-12, name)
	}
}

func TestWindowAgreesWithASearchOfEveryCell(t *testing.T) {
	eachGrid(t, func(t *testing.T, g *Grid, r *rand.Rand, _ bool) {
		for range 1000 {
			lon := func() float64 {
				return []float64{float64(r.IntN(900) - 360), g.Lons()[r.IntN(g.Cols())] - 360*float64(r.IntN(2))}[r.IntN(2)]
			}
			box, stride := Box{lon(), float64(r.IntN(101) - 90), lon(), float64(10 + r.IntN(81))}, 1+r.IntN(2)*r.IntN(5)
			east := box.East
			for east < box.West-1e-9 {
				east += 360
			}
			var want Window
			for row, lat := range g.Lats() {
				if lat >= box.South-1e-9 && lat <= box.North+1e-9 {
					want.Rows, want.Lats = append(want.Rows, int32(row)), append(want.Lats, lat)
				}
			}
			for shift := -1080.0; shift <= 1080; shift += 360 {
				for col, lon := range g.Lons() {
					if lon < g.Lons()[0]+360 && lon+shift >= box.West-1e-9 && lon+shift <= min(east+1e-9, box.West+360-1e-9) {
						want.Cols, want.Lons = append(want.Cols, int32(col)), append(want.Lons, lon+shift)
					}
				}
			}
			got, err := g.Window(&box, stride)
			if want.Rows == nil || want.Cols == nil {
				require.Equal(t, fault.NotFound, fault.KindOf(err), "%v", box)
				require.ErrorContains(t, err, g.String())
				continue
			}
			require.NoError(t, err)
			require.Len(t, got.Cols, (len(want.Cols)+stride-1)/stride, "%v", box)
			require.Len(t, got.Rows, (len(want.Rows)+stride-1)/stride, "%v", box)
			for i, col := range got.Cols {
				if col != want.Cols[i*stride] || math.Abs(got.Lons[i]-want.Lons[i*stride]) > 1e-9 {
					t.Fatalf("%v gives %v, not every %d of %v", box, got, stride, want)
				}
			}
			require.Equal(t, thin(want.Rows, stride), got.Rows)
			require.Equal(t, thin(want.Lats, stride), got.Lats)
		}
	})
}

func TestWindowOfRoundedCoordinates(t *testing.T) {
	lons := steps(0, 0.1, 3600)
	assert.Equal(t, []float64{-0.2, -0.1, 0, 0.1}, must(must(Rectilinear([]float64{0}, lons)).Window(&Box{-0.2, 0, 0.1, 0}, 1)).Lons)
	for i, lon := range lons {
		lons[i] = float64(float32(lon))
	}
	g := must(Rectilinear([]float64{float64(float32(30.1))}, lons))
	for col := range 3599 {
		w := must(g.Window(&Box{float64(col) / 10, 30.1, float64(col+1) / 10, 30.1}, 1))
		require.Equal(t, []int32{int32(col), int32(col + 1)}, w.Cols)
	}
}

func TestWindowOfTheWholeGrid(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(10, func() { _, _ = quarter.Window(nil, 1) }))
	assert.Len(t, must(globalGrids["repeats at 0"].Window(nil, 1)).Cols, 73)
	assert.Equal(t, []int32{0}, must(quarter.Window(nil, math.MaxInt)).Cols)
	for _, box := range []Box{{0, 10, 5, 5}, {15, 70, 55, 140}, {math.NaN(), 0, 1, 1}, {0, 0, 1e9, 1}} {
		_, err := quarter.Window(&box, 1)
		assert.Equal(t, fault.Invalid, fault.KindOf(err), "%v", box)
	}
}

// Weights that reproduce latitude, longitude and their product, from adjacent cells, are bilinear.
func TestStencilsReproduceThePoint(t *testing.T) {
	eachGrid(t, func(t *testing.T, g *Grid, r *rand.Rand, global bool) {
		north, south, west, east := g.Lats()[0], g.Lats()[g.Rows()-1], g.Lons()[0], g.Lons()[g.Cols()-1]
		if global {
			east = west + 360
		}
		for range 2000 {
			lat, lon := south+r.Float64()*(north-south), west+r.Float64()*(east-west)+360*float64(r.IntN(3)-1)
			offsets := func(c Cell) (dy, dx float64) { return g.Lats()[c.Row] - lat, math.Remainder(g.Lons()[c.Col]-lon, 360) }
			s := g.Bilinear(lat, lon)
			var sums [4]float64
			for k, cell := range s.Cells[:s.N] {
				dy, dx := offsets(cell)
				for i, term := range [4]float64{1, dy, dx, dy * dx} {
					sums[i] += s.Weights[k] * term
				}
				require.Positive(t, s.Weights[k])
				require.Contains(t, []int32{0, 1}, cell.Row-s.Cells[0].Row)
				require.Contains(t, []int32{0, 1, 1 - int32(g.shape.(*rectilinear).x.cells())}, cell.Col-s.Cells[0].Col)
			}
			require.InDeltaSlice(t, []float64{1, 0, 0, 0}, sums[:], 1e-5, "%v, %v", lat, lon)

			dy, dx := offsets(g.Nearest(lat, lon).Cells[0])
			require.False(t, slices.ContainsFunc(g.Lats(), func(other float64) bool { return math.Abs(other-lat) < math.Abs(dy) }))
			require.False(t, slices.ContainsFunc(g.Lons(), func(other float64) bool { return math.Abs(math.Remainder(other-lon, 360)) < math.Abs(dx)-1e-9 }))
		}
	})
}

func TestStencilsAreExactAtGridPoints(t *testing.T) {
	eachGrid(t, func(t *testing.T, g *Grid, r *rand.Rand, _ bool) {
		for row, lat := range g.Lats() {
			for col, lon := range g.Lons() {
				want := Stencil{Cells: [4]Cell{{int32(row), int32(col % g.shape.(*rectilinear).x.cells())}}, Weights: [4]float64{1}, N: 1}
				lon += 360*float64(r.IntN(3)-1) + 1e-12*r.NormFloat64()
				require.Equal(t, want, g.Bilinear(lat, lon))
				require.Equal(t, want, g.Nearest(lat, lon))
			}
		}
	})
}

func TestStencilsAtTheEndsOfTheGrid(t *testing.T) {
	gaussian := globalGrids["gaussian"]
	assert.Equal(t, Stencil{[4]Cell{{0, 63}, {0, 0}}, [4]float64{0.5, 0.5}, 2}, gaussian.Bilinear(90, -2.8125))
	assert.Equal(t, Cell{31, 0}, gaussian.Nearest(-89.9, 359).Cells[0])
	assert.Equal(t, Cell{0, 1}, quarter.Nearest(89.875, 0.125).Cells[0])

	band := must(Rectilinear(steps(60, -5, 25), steps(0, 5, 72)))
	region := regionalGrids["straddles 0"]
	for _, s := range []Stencil{
		band.Bilinear(61, 0), region.Bilinear(50, -10.01), region.Nearest(50, 17), region.Nearest(60.01, 0), region.Bilinear(50, 180),
		quarter.Bilinear(90.1, 0), quarter.Bilinear(math.NaN(), 0), quarter.Bilinear(0, math.NaN()), quarter.Nearest(0, math.Inf(1)),
	} {
		assert.Zero(t, s.N)
	}
}

func FuzzUnmarshal(f *testing.F) {
	f.Add(must(regionalGrids["uneven"].MarshalBinary()), 10.0, 20.0)
	f.Add(must(must(Rectilinear([]float64{45, -45}, []float64{0, 180, 360})).MarshalBinary()), 90.0, -1.0)
	f.Add(must(octahedral(2).MarshalBinary()), 10.0, 20.0)
	f.Add(must(newChart(7, 6, 0, lambert(7, 6, 20, 3)).MarshalBinary()), 38.5, 20.0)
	f.Add(must(newChart(3, 4, 0, tilted(60, 90)).MarshalBinary()), 10.0, 20.0)
	f.Fuzz(func(t *testing.T, data []byte, lat, lon float64) {
		g, err := Unmarshal(data)
		if err != nil || g.Cols() > 1e4 {
			return
		}
		require.Equal(t, data, must(g.MarshalBinary()))
		g.Turn(g.Rows()-1, g.Cols()-1)
		g.Spacing()
		s := g.Bilinear(lat, lon)
		for _, cell := range s.Cells[:s.N] {
			require.True(t, int(cell.Row) < g.Rows() && int(cell.Col) < g.Cols())
		}
		_, _ = g.Window(&Box{lon, -90, lat, 90}, 1)
		_, _ = g.Cover(polygon(lon, lat, 0, 0, 40, -5))
	})
}

func BenchmarkBilinear(b *testing.B) {
	for i := 0; b.Loop(); i++ {
		quarter.Bilinear(float64(i%1700)/10-85, float64(i%3571)/10-180)
	}
}
