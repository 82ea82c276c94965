package grid

import (
	"encoding/binary"
	"math"
	"slices"
	"sync/atomic"

	"github.com/paulmach/orb"

	"isotach/fault"
)

// maxLinked bounds the patches whose links a grid holds decoded, and linksBytes is about what one takes.
const (
	maxLinked  = 1024
	linksBytes = 96 << 10
)

// unstructured is a mesh of cells of any shape, folded into rows and columns so that cells which are near each
// other on the globe are so there too. It keeps its centres as a curvilinear grid does, but none of that grid's
// geometry holds: a cell's outline and its neighbours come from its patch's links.
type unstructured struct {
	centres *mesh
	// stored has where each patch's links end (uint32), then those. It is empty if only the centres are known.
	stored []byte
	data   []byte
	linked []atomic.Pointer[links]
}

// IsUnstructured reports whether the grid is an unstructured mesh, whose rows and columns are only a storage order.
func (g *Grid) IsUnstructured() bool {
	_, ok := g.shape.(*unstructured)
	return ok
}

// The binary form is the length of the centres' part (uint32), that part (a curvilinear grid without its header), then the
// links.
func newUnstructured(centres *mesh, stored []byte) *Grid {
	start := binary.LittleEndian.AppendUint32(header(kindUnstructured, centres.rows, centres.cols), uint32(len(centres.data)-headerBytes))
	u := &unstructured{centres: centres, data: slices.Concat(start, centres.data[headerBytes:], stored), linked: newSlots[links](min(centres.patches, maxLinked))}
	u.stored = u.data[len(u.data)-len(stored):]
	return newGrid(u, centres.rows, centres.cols, u.data)
}

func unmarshalUnstructured(rows, cols int, body []byte) (*Grid, error) {
	if len(body) < 4 || int(binary.LittleEndian.Uint32(body)) > len(body)-4 {
		return nil, wrongLength(rows, cols, body)
	}
	end := 4 + int(binary.LittleEndian.Uint32(body))
	centres, err := readMesh(rows, cols, body[4:end])
	if err != nil {
		return nil, err
	}
	stored, at := body[end:], 4*centres.patches
	for i := 0; i < centres.patches && len(stored) > 0; i++ {
		if at > len(stored) || int(binary.LittleEndian.Uint32(stored[4*i:])) < at {
			return nil, fault.Invalid.Errorf("the links of patch %d are out of place", i)
		}
		at = int(binary.LittleEndian.Uint32(stored[4*i:]))
	}
	if len(stored) > 0 && at != len(stored) {
		return nil, wrongLength(rows, cols, body)
	}
	return newUnstructured(centres, stored), nil
}

func (u *unstructured) marshal() []byte                          { return slices.Clip(u.data) }
func (u *unstructured) position(row, col int) (lat, lon float64) { return u.centres.position(row, col) }
func (u *unstructured) bounds() Box                              { return u.centres.bounds() }
func (u *unstructured) spacing() float64                         { return u.centres.spacingOf(u.areasOf) }
func (u *unstructured) cover(loops []loop) []Span                { return u.centres.coverOf(u, loops) }

func (u *unstructured) narrow(w Window, box Box, stride int) Window {
	return u.centres.narrow(w, box, stride)
}

// locate is not used for this shape: Bilinear and Nearest call interpolating and holding.
func (*unstructured) locate(float64, float64) (rows bracket, cols [2]bracket, inside bool) { return }

func (u *unstructured) memory() int {
	return u.centres.memory() + len(u.data) + len(u.linked)*linksBytes
}

func (u *unstructured) patchAt(row, col int) *patch {
	return u.centres.patch(u.centres.indexOf(row, col))
}

func (u *unstructured) area(row, col int) float64 {
	return float64(u.areasOf(u.patchAt(row, col))[offsetInPatch(row, col)])
}

func (u *unstructured) areasOf(p *patch) *[patchCells]float32 {
	return lazily(&p.areas, func(areas *[patchCells]float32) {
		l := u.linksOf(p.index)
		for i := range areas {
			sum := 0.0
			for from, to := range l.edges(i) {
				sum += triangleArea(l.points[i], from, to)
			}
			areas[i] = float32(math.Abs(sum) * earthRadius * earthRadius)
		}
	})
}

func (u *unstructured) partsOf(p *patch) tree { return u.linksOf(p.index).parts }

func (u *unstructured) ringOf(room []orb.Point, p *patch, row, col int32) []orb.Point {
	l, ring := u.linksOf(p.index), room[:0]
	point := func(v vector) orb.Point {
		lat, lon := v.position()
		return orb.Point{lon, lat}
	}
	for from, to := range l.edges(int(offsetInPatch(int(row), int(col)))) {
		if len(ring) == 0 {
			ring = append(ring, point(from))
		}
		ring = appendArc(ring, point(to), 1)
	}
	return closeRoundPole(ring)
}

func (u *unstructured) outline(row, col int) []orb.Point {
	return anticlockwise(u.ringOf(nil, u.patchAt(row, col), int32(row), int32(col)))
}

// near yields the cells whose outlines or triangles may hold a point, by their links and their place in the patch.
func (u *unstructured) near(lat, lon float64) func(yield func(*links, int) bool) {
	return func(yield func(*links, int) bool) {
		if !(math.Abs(lat) <= 90) || math.IsInf(lon, 0) {
			return
		}
		lon, index := lon-turnsPast(lon, -180), u.centres.index()
		for i := index.leafAt(0, lat, lon); i < len(index); i = index.leafAt(i+1, lat, lon) {
			l := u.linksOf(u.centres.indexOf(int(index[i].top), int(index[i].left)))
			for k := l.parts.leafAt(0, lat, lon); k < len(l.parts); k = l.parts.leafAt(k+1, lat, lon) {
				for cell := range l.parts[k].cells {
					if !yield(l, int(offsetInPatch(int(cell.Row), int(cell.Col)))) {
						return
					}
				}
			}
		}
	}
}

func (r rectangle) cells(yield func(Cell) bool) {
	for row := r.top; row < r.bottom; row++ {
		for col := r.left; col < r.right; col++ {
			if !yield(Cell{row, col}) {
				return
			}
		}
	}
}

// holding returns the stencil of the cell that a point lies in.
func (u *unstructured) holding(lat, lon float64) Stencil {
	at := unit(lat, lon)
	for l, i := range u.near(lat, lon) {
		for from, to := range l.edges(i) {
			if _, isInside := shares(at, [3]vector{l.points[i], from, to}); isInside {
				return only(l.cells[i].Row, l.cells[i].Col)
			}
		}
	}
	return Stencil{}
}

// interpolating returns the stencil that is linear in a triangle of centres. At the rim of the mesh, where a point
// is in a cell but in no triangle, it is that cell.
func (u *unstructured) interpolating(lat, lon float64) (s Stencil) {
	at := unit(lat, lon)
	for l, i := range u.near(lat, lon) {
		for _, others := range l.trianglesOf(i) {
			points := [3]int32{int32(i), others[0], others[1]}
			weights, isInside := shares(at, [3]vector{l.points[i], l.points[others[0]], l.points[others[1]]})
			if !isInside {
				continue
			}
			for k, weight := range weights {
				if weight > 0 {
					s.Cells[s.N], s.Weights[s.N], s.N = l.cells[points[k]], weight, s.N+1
				}
			}
			return s
		}
	}
	return u.holding(lat, lon)
}

// shares returns the barycentric weights of a point in a triangle on the sphere, which add up to 1.
func shares(at vector, corners [3]vector) (weights [3]float64, isInside bool) {
	// A point on an edge must be in one of the two triangles, however it is rounded.
	const slack = 1e-9
	a, b, c := corners[0].minus(at), corners[1].minus(at), corners[2].minus(at)
	weights = [3]float64{at.dot(b.cross(c)), at.dot(c.cross(a)), at.dot(a.cross(b))}
	scale, sum := 1/(weights[0]+weights[1]+weights[2]), 0.0
	for i := range weights {
		if corners[i].isAt(at) {
			weights = [3]float64{}
			weights[i] = 1
			return weights, true
		}
	}
	for i := range weights {
		if weights[i] *= scale; !(weights[i] >= -slack && weights[i] <= 1+slack) {
			return weights, false
		} else if weights[i] <= slack {
			weights[i] = 0
		}
		sum += weights[i]
	}
	for i := range weights {
		weights[i] /= sum
	}
	// The same weights hold for the far side of the globe.
	return weights, at.dot(corners[0].plus(corners[1]).plus(corners[2])) > 0
}
