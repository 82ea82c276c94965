package grid

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/paulmach/orb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// quartered returns the nodes and the triangles of an octahedron whose faces are quartered so many times.
func quartered(times int) (nodes []vector, faces []int32) {
	nodes = []vector{{1, 0, 0}, {0, 1, 0}, {-1, 0, 0}, {0, -1, 0}, {0, 0, 1}, {0, 0, -1}}
	for i := range int32(4) {
		faces = append(faces, i, (i+1)%4, 4, i, (i+1)%4, 5) // half of them are clockwise
	}
	for range times {
		middles := map[[2]int32]int32{}
		middle := func(a, b int32) int32 {
			edge := [2]int32{min(a, b), max(a, b)}
			if middles[edge] == 0 {
				middles[edge], nodes = int32(len(nodes)), append(nodes, nodes[a].plus(nodes[b]).normal())
			}
			return middles[edge]
		}
		var finer []int32
		for f := range slices.Chunk(faces, 3) {
			a, b, c := middle(f[0], f[1]), middle(f[1], f[2]), middle(f[2], f[0])
			finer = append(finer, f[0], a, c, a, f[1], b, c, b, f[2], a, b, c)
		}
		faces = finer
	}
	return nodes, faces
}

func degreesOf(points []vector) (lats, lons []float64) {
	for _, p := range points {
		lat, lon := p.position()
		lats, lons = append(lats, lat), append(lons, lon)
	}
	return lats, lons
}

// meshes describes one globe in the three ways that files do.
func meshes() map[string]Mesh {
	nodes, faces := quartered(5)
	var centres []vector
	for f := range slices.Chunk(faces, 3) {
		centres = append(centres, nodes[f[0]].plus(nodes[f[1]]).plus(nodes[f[2]]))
	}
	nodeLats, nodeLons := degreesOf(nodes)
	lats, lons := degreesOf(centres)
	return map[string]Mesh{
		"cells":   {Lats: lats, Lons: lons, Polygons: faces, Sides: 3, CornerLats: nodeLats, CornerLons: nodeLons},
		"nodes":   {Lats: nodeLats, Lons: nodeLons, Polygons: faces, Sides: 3},
		"centres": {Lats: lats, Lons: lons},
	}
}

func TestAnUnstructuredGlobe(t *testing.T) {
	for name, m := range meshes() {
		t.Run(name, func(t *testing.T) {
			made, order, err := Unstructured(m, nil)
			require.NoError(t, err)
			stored, _ := made.MarshalBinary()
			g, err := Unmarshal(stored)
			require.NoError(t, err)
			require.Equal(t, made.ID(), g.ID())
			require.Equal(t, count(len(m.Lats)), slices.Sorted(slices.Values(order[:len(m.Lats)])))
			centre := func(c Cell) vector { return unit(g.Position(int(c.Row), int(c.Col))) }

			total := 0.0
			for i, cell := range order[:len(m.Lats)] {
				place := Cell{int32(i / g.cols), int32(i % g.cols)}
				require.Equal(t, only(place.Row, place.Col), g.Bilinear(m.Lats[cell], m.Lons[cell]))
				total += g.CellArea(i/g.cols, i%g.cols)
			}
			assert.InEpsilon(t, 4*math.Pi*earthRadius*earthRadius, total, 1e-6)

			// The weights must put the centres' mean at the point.
			random := rand.New(rand.NewPCG(1, 2))
			for i := range 3000 {
				lat, lon := math.Asin(2*random.Float64()-1)/radians, 720*random.Float64()-360
				if i < 100 {
					lat = 90 - float64(i)/30
				}
				s, mean := g.Bilinear(lat, lon), vector{}
				for k := range s.N {
					mean = mean.plus(centre(s.Cells[k]).times(s.Weights[k]))
				}
				require.True(t, mean.normal().isAt(unit(lat, lon)), "%v, %v has %v", lat, lon, s)
				require.Greater(t, centre(g.Nearest(lat, lon).Cells[0]).dot(unit(lat, lon)), math.Cos(4*radians))
			}

			for _, b := range []Box{{-20, 30, 40, 70}, {170, -10, 200, 10}, {-180, 80, 180, 90}, {10, 80, 50, 90}, {10, 10, 10.1, 10.1}} {
				area := orb.MultiPolygon{{{{b.West, b.South}, {(b.West + b.East) / 2, b.South}, {b.East, b.South}, {b.East, b.North}, {(b.West + b.East) / 2, b.North}, {b.West, b.North}, {b.West, b.South}}}}
				spans, err := g.Cover(area)
				require.NoError(t, err)
				covered := 0.0
				for _, s := range spans {
					for k, overlap := range s.Overlap {
						covered += float64(overlap) * g.CellArea(int(s.Row), int(s.Col)+k)
					}
				}
				expected, _ := Area(area)
				assert.InEpsilon(t, expected, covered, 1e-3, "%v", b)
			}

			// The gradient of the sine of the latitude.
			g.EachGradient([]Stretch{{int32(g.rows / 3), 0, int32(g.cols)}}, func(cells Stretch, differences []Difference) {
				own, east, north := centre(Cell{cells.Row, cells.From}), 0.0, 0.0
				for _, d := range differences {
					east, north = east+d.East*(centre(d.Cell).z-own.z), north+d.North*(centre(d.Cell).z-own.z)
				}
				assert.InDelta(t, 0, east*1000*earthRadius, 0.02)
				assert.InDelta(t, math.Sqrt(1-own.z*own.z), north*1000*earthRadius, 0.02)
			})
		})
	}
}

func TestAPartOfAMeshAcrossTheAntimeridian(t *testing.T) {
	for name, m := range meshes() {
		g, order, err := Unstructured(m, &Box{150, 10, -140, 60})
		require.NoError(t, err)
		assert.Less(t, len(order), len(m.Lats)/10, name)
		assert.InDelta(t, 185, (g.Bounds().West+g.Bounds().East)/2, 2, name)
		assert.Equal(t, 3, g.Bilinear(33.3, 181.1).N, name)
		assert.Zero(t, g.Bilinear(0, 181).N+g.Nearest(30, 130).N+g.Bilinear(-33.3, 1.1).N, name)
	}
}

func TestBadMeshesAreRefusedAndDamagedLinksDoNoHarm(t *testing.T) {
	three := []float64{0, 1, 2}
	for cause, m := range map[string]Mesh{
		"no cells":         {},
		"not on the globe": {Lats: []float64{math.NaN()}, Lons: []float64{0}},
		"names node 3":     {Lats: three, Lons: three, Polygons: []int32{1, 2, 3}, Sides: 3},
		"1 outlines":       {Lats: three, Lons: three, Polygons: []int32{0, 1, 2}, Sides: 3, CornerLats: three, CornerLons: three},
	} {
		_, _, err := Unstructured(m, nil)
		assert.ErrorContains(t, err, cause)
	}
	g, _, err := Unstructured(meshes()["cells"], &Box{0, 0, 20, 20})
	require.NoError(t, err)
	stored, _ := g.MarshalBinary()
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		damaged := slices.Clone(stored)
		damaged[len(damaged)-1-random.IntN(len(g.shape.(*unstructured).stored))] = byte(random.Uint32())
		if g, err := Unmarshal(damaged); err == nil {
			_, _ = g.Cover(orb.MultiPolygon{{{{5, 5}, {15, 5}, {9, 15}, {5, 5}}}})
			assert.LessOrEqual(t, g.Bilinear(10, 10).N, 3)
		}
	}
}
