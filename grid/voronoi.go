package grid

import (
	"cmp"
	"math"
	"slices"
)

// This file has the geometry of an unstructured grid that follows from its centres alone.

// neighbours finds the nearest centres to each of a series of cells.
type neighbours struct {
	centres *mesh
	// searches holds a search for each radius used so far, by level. The radius of a level is 2^(level/2) km.
	searches map[int]search
	level    int
	found    []neighbour
	near     []Stretch
}

// neighbour is a centre as it looks from another.
type neighbour struct {
	Cell
	vector
}

// squaredChord returns the squared straight distance to the neighbour on the unit sphere. It stays precise for a very near
// one.
func (n *neighbour) squaredChord() float64 { return n.x*n.x + n.y*n.y + (1-n.z)*(1-n.z) }

func newNeighbours(centres *mesh) *neighbours {
	return &neighbours{centres: centres, searches: map[int]search{}}
}

// of returns the count nearest centres to a cell, or all if there are fewer, nearest first. They are valid until the next
// call.
func (n *neighbours) of(cell Cell, from *viewpoint, count int) []neighbour {
	const wholeGlobe = 29 // 2^14.5 km is more than half way round it
	for ; ; n.level++ {
		if n.searches[n.level] == nil {
			n.searches[n.level] = n.centres.newSearch(Circle{Kilometres: math.Exp2(float64(n.level) / 2)}.angle())
		}
		n.near, n.found = n.searches[n.level].appendNear(n.near[:0], Stretch{cell.Row, cell.Col, cell.Col + 1}), n.found[:0]
		for _, s := range n.near {
			for col := s.From; col < s.To; col++ {
				if v, exists := n.centres.seen(from, int(s.Row), int(col)); exists && !v.isAt(vector{z: 1}) {
					n.found = append(n.found, neighbour{Cell{s.Row, col}, v})
				}
			}
		}
		if len(n.found) > count || n.level >= wholeGlobe {
			break
		}
	}
	if len(n.found) > 3*count {
		n.level--
	}
	slices.SortStableFunc(n.found, func(a, b neighbour) int { return cmp.Compare(a.squaredChord(), b.squaredChord()) })
	return n.found[:min(count, len(n.found))]
}

// voronoi gives each cell all that is nearer to its centre than to any other. The triangles are then Delaunay's.
type voronoi struct {
	*linker
	neighbours  *neighbours
	ring, spare []voronoiCorner
}

// voronoiCorner lies in the plane that touches the globe at the centre, where great circles are straight.
type voronoiCorner struct {
	x, y float64
	// beyond is the neighbour across the edge to the next corner, or nil at the rim of the mesh.
	beyond *neighbour
}

func (v *voronoi) link(i int) {
	const considered, bounding, rimSides = 16, 6, 8
	from := viewFrom(v.patch.position(uint(i)))
	near := v.neighbours.of(v.cells[i], &from, considered)
	if len(near) == 0 {
		return
	}
	// A Voronoi cell at the rim of the mesh is unbounded, so start from an octagon that reaches to the sixth nearest
	// centre.
	radius := math.Sqrt(near[min(bounding, len(near))-1].squaredChord())
	v.ring = v.ring[:0]
	for side := range rimSides {
		sin, cos := math.Sincos(2 * math.Pi * float64(side) / rimSides)
		v.ring = append(v.ring, voronoiCorner{x: radius * cos, y: radius * sin})
	}
	for k := range near {
		v.cut(&near[k])
	}
	for k, corner := range v.ring {
		v.corners = append(v.corners, v.addPoint(unit(from.position(vector{corner.x, corner.y, 1})), Cell{}))
		// Each of a triangle's three cells keeps it. Where four centres lie on a circle they may not find the same ones.
		if a, b := corner.beyond, v.ring[(k+1)%len(v.ring)].beyond; a != nil && b != nil {
			v.addTriangle(a.Cell, b.Cell)
		}
	}
}

// cut removes from the ring the part that is nearer to a neighbour than to the cell's own centre.
func (v *voronoi) cut(n *neighbour) {
	past := func(c voronoiCorner) float64 { return c.x*n.x + c.y*n.y - n.squaredChord()/2 }
	kept := v.spare[:0]
	for k, corner := range v.ring {
		next := v.ring[(k+1)%len(v.ring)]
		here, there := past(corner), past(next)
		if here <= 0 {
			kept = append(kept, corner)
		}
		if (here <= 0) != (there <= 0) {
			part := here / (here - there)
			crossing := voronoiCorner{corner.x + (next.x-corner.x)*part, corner.y + (next.y-corner.y)*part, corner.beyond}
			if here <= 0 {
				crossing.beyond = n
			}
			kept = append(kept, crossing)
		}
	}
	v.ring, v.spare = kept, v.ring
}

// appendGradient fits a plane through a cell's value to those of its nearest neighbours, by least squares.
func (n *neighbours) appendGradient(differences []Difference, cell Cell) []Difference {
	const fitted = 6
	lat, lon := n.centres.position(int(cell.Row), int(cell.Col))
	if math.IsNaN(lat) {
		return differences
	}
	from := viewFrom(lat, lon)
	near := n.of(cell, &from, fitted)
	var xx, xy, yy float64
	for _, other := range near {
		weight := 1 / other.squaredChord()
		xx, xy, yy = xx+weight*other.x*other.x, xy+weight*other.x*other.y, yy+weight*other.y*other.y
	}
	determinant := xx*yy - xy*xy
	if !(determinant > 1e-6) { // they lie in a line
		return differences
	}
	for _, other := range near {
		scale := 1 / (other.squaredChord() * determinant * 1000 * earthRadius)
		differences = append(differences, newDifference(&from, n.centres, int(other.Row), int(other.Col), (yy*other.x-xy*other.y)*scale, (xx*other.y-xy*other.x)*scale))
	}
	return differences
}
