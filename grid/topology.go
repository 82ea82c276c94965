package grid

import (
	"encoding/binary"
	"math"
	"slices"

	"isotach/fault"
)

// Mesh is an unstructured grid as a file describes it.
type Mesh struct {
	// Lats and Lons are where the values are. If there are corners they may be left out, for the middle of each cell.
	Lats, Lons []float64
	// Polygons has Sides indexes for each polygon, padded with negative ones. If there are corners, the polygons are the
	// cells, and index the corners. If not, the values are at nodes, and the polygons are the faces between them. Without
	// polygons, each cell is the Voronoi cell of its centre.
	Polygons               []int32
	Sides                  int
	CornerLats, CornerLons []float64
}

// position is in microdegrees.
type position struct{ lat, lon int32 }

func positionsOf(lats, lons []float64) ([]position, error) {
	if len(lats) != len(lons) {
		return nil, fault.Invalid.Errorf("the mesh has %d latitudes and %d longitudes", len(lats), len(lons))
	}
	all := make([]position, len(lats))
	for i, lat := range lats {
		if !(math.Abs(lat) <= 90+edgeTolerance && math.Abs(lons[i]) <= MaxLongitude) {
			return nil, fault.Invalid.Errorf("the mesh's latitude %v and longitude %v are not on the globe", lat, lons[i])
		}
		all[i].lat, all[i].lon = whole(max(-90, min(90, lat)), lons[i], perMicrodegree)
	}
	return all, nil
}

func (p position) degrees() (lat, lon float64) {
	return float64(p.lat) / perMicrodegree, float64(p.lon) / perMicrodegree
}

// Unstructured makes a grid of a mesh, or of the cells whose centres lie in a box. It also returns the index in the
// mesh of each of the grid's cells, row by row, or -1 for those that fill the last row.
func Unstructured(m Mesh, box *Box) (_ *Grid, order []int32, _ error) {
	t, err := newTopology(m)
	if err != nil {
		return nil, nil, err
	}
	cells := count(len(t.centres))
	if box != nil {
		m.Lats, m.Lons = make([]float64, len(cells)), make([]float64, len(cells))
		for i, centre := range t.centres {
			m.Lats[i], m.Lons[i] = centre.degrees()
		}
		inside, err := box.Holds(m.Lats, m.Lons)
		if err != nil {
			return nil, nil, err
		}
		if cells = slices.DeleteFunc(cells, func(cell int32) bool { return !inside[cell] }); len(cells) == 0 {
			return nil, nil, fault.NotFound.Keyf("box", "no cell of the mesh lies within %s; its latitudes are %.2f to %.2f and its longitudes %.2f to %.2f",
				*box, slices.Min(m.Lats), slices.Max(m.Lats), slices.Min(m.Lons), slices.Max(m.Lons))
		}
	}
	order, rows, cols, isGlobal := fold(t.centres, cells)
	period := 0
	if isGlobal {
		period = cols
	}
	centres := source{centre: func(row, col int) (lat, lon float64) {
		if cell := order[row*cols+col]; cell >= 0 {
			return t.centres[cell].degrees()
		}
		return math.NaN(), math.NaN()
	}}.mesh(rows, cols, period)
	if len(m.Polygons) > 0 {
		return newUnstructured(centres, t.encode(centres, order)), order, nil
	}
	for i := range centres.patches { // the next centre in a row or a column need not be the furthest neighbour
		_, reach := centres.measured(i)
		centres.setReach(i, 2*reach*perMicrodegree)
	}
	return newUnstructured(centres, nil), order, nil
}

func (m *mesh) setReach(patch int, microdegrees float64) {
	binary.LittleEndian.PutUint32(m.entry(patch)[entryBytes-4:], uint32(min(microdegrees, halfTurn)))
}

// topology is polygons between nodes. The cells are the polygons if there are corners, and otherwise the nodes.
type topology struct {
	centres, corners []position
	polygons         []int32
	sides            int
	// round lists the polygons at each node.
	round buckets[int32]
	fan   []wedge
}

// buckets is a list of items for each number from 0 up, all kept in one slice.
type buckets[T any] struct {
	starts []int32
	items  []T
}

// newBuckets calls each twice: once to count the items, and once to place them.
func newBuckets[T any](count int, each func(yield func(bucket int32, item T) bool)) buckets[T] {
	b := buckets[T]{starts: make([]int32, count+2)}
	for bucket := range each {
		b.starts[bucket+2]++
	}
	for i := range count {
		b.starts[i+2] += b.starts[i+1]
	}
	b.items = make([]T, b.starts[count+1])
	for bucket, item := range each {
		b.items[b.starts[bucket+1]] = item
		b.starts[bucket+1]++
	}
	return b
}

func (b *buckets[T]) at(bucket int32) []T { return b.items[b.starts[bucket]:b.starts[bucket+1]] }

// maxValence bounds the sides of a polygon and the polygons at a node, since the work grows with their square.
const maxValence = 1024

func newTopology(m Mesh) (t *topology, err error) {
	t = &topology{polygons: m.Polygons, sides: max(1, m.Sides)}
	if t.centres, err = positionsOf(m.Lats, m.Lons); err != nil {
		return nil, err
	}
	if t.corners, err = positionsOf(m.CornerLats, m.CornerLons); err != nil {
		return nil, err
	}
	nodes, polygons := len(t.centres), len(t.polygons)/t.sides
	if len(t.corners) > 0 {
		nodes = len(t.corners)
	}
	isCentred := len(t.centres) > 0 || len(t.corners) == 0
	switch {
	case len(t.centres) == 0 && (isCentred || polygons == 0):
		return nil, fault.Invalid.Errorf("the mesh has no cells")
	case t.sides > maxValence || len(t.polygons) > math.MaxInt32/4:
		return nil, fault.TooLarge.Errorf("the mesh has %d polygons of %d sides, which is too many", polygons, t.sides)
	case len(t.polygons)%t.sides != 0 || isCentred && len(t.corners) > 0 && polygons != len(t.centres):
		return nil, fault.Invalid.Errorf("the mesh has %d cells and %d outlines", len(t.centres), polygons)
	case len(t.polygons) > 0 && int(slices.Max(t.polygons)) >= nodes:
		return nil, fault.Invalid.Errorf("the mesh names node %d, counted from 0, and has only %d", slices.Max(t.polygons), nodes)
	}
	for polygon := 0; !isCentred && polygon < polygons; polygon++ {
		t.centres = append(t.centres, middle(t.corners, t.polygon(int32(polygon))...))
	}
	t.round = newBuckets(nodes, func(yield func(node, polygon int32) bool) {
		for polygon := range int32(polygons) {
			for _, node := range t.polygon(polygon) {
				yield(node, polygon)
			}
		}
	})
	for node := range int32(nodes) {
		if n := len(t.round.at(node)); n > maxValence {
			return nil, fault.TooLarge.Errorf("%d polygons of the mesh meet at one node, and the limit is %d", n, maxValence)
		}
	}
	return t, nil
}

// polygon returns a polygon's nodes without the padding, which is a negative index or a repeat of one of its nodes.
func (t *topology) polygon(i int32) []int32 {
	nodes := t.polygons[int(i)*t.sides:][:t.sides]
	for k, node := range nodes {
		if node < 0 || slices.Contains(nodes[:k], node) {
			return nodes[:k]
		}
	}
	return nodes
}

// wedge is a polygon at a node, between the edges to two other nodes.
type wedge struct{ polygon, from, to int32 }

// fans yields the polygons round a node in their order. There is one closed fan, or some open ones at the mesh's rim.
func (t *topology) fans(node int32) func(yield func(fan []wedge, isClosed bool) bool) {
	return func(yield func([]wedge, bool) bool) {
		rest := t.fan[:0]
		for _, polygon := range t.round.at(node) {
			nodes := t.polygon(polygon)
			k := slices.Index(nodes, node)
			rest = append(rest, wedge{polygon, nodes[(k+len(nodes)-1)%len(nodes)], nodes[(k+1)%len(nodes)]})
		}
		for t.fan = rest; len(rest) > 0; {
			// It grows at one end, and is then turned round to grow at the other.
			n := extend(rest, 1)
			slices.Reverse(rest[:n])
			for i := range n {
				rest[i].from, rest[i].to = rest[i].to, rest[i].from
			}
			if n = extend(rest, n); !yield(rest[:n], n > 2 && rest[0].from == rest[n-1].to) {
				return
			}
			rest = rest[n:]
		}
	}
}

// extend grows the fan wedges[:n] at its end, with those of the other wedges that continue it. It returns the new length.
func extend(wedges []wedge, n int) int {
	for ; n < len(wedges); n++ {
		edge := wedges[n-1].to
		next := slices.IndexFunc(wedges[n:], func(w wedge) bool { return w.from == edge || w.to == edge })
		if next < 0 {
			break
		}
		w := wedges[n+next]
		if w.from != edge {
			w.from, w.to = w.to, w.from
		}
		wedges[n+next], wedges[n] = wedges[n], w
	}
	return n
}

// triangles yields triangles of cells that fill the faces between nodes, or the rings of centres round corners.
func (t *topology) triangles(yield func(first int32, others [2]int32) bool) {
	var ring []int32
	// Cutting off every other corner, again and again, gives plump triangles.
	fill := func() {
		for at := 0; len(ring) >= 3; at = (at + 1) % len(ring) {
			next := (at + 1) % len(ring)
			yield(ring[at], [2]int32{ring[next], ring[(next+1)%len(ring)]})
			ring = slices.Delete(ring, next, next+1)
		}
	}
	for face := 0; len(t.corners) == 0 && face < len(t.polygons)/t.sides; face++ {
		ring = append(ring[:0], t.polygon(int32(face))...)
		fill()
	}
	for corner := range int32(len(t.corners)) {
		for fan, isClosed := range t.fans(corner) {
			if ring = ring[:0]; isClosed {
				for _, w := range fan {
					ring = append(ring, w.polygon)
				}
				fill()
			}
		}
	}
}

// appendOutline appends a cell's corners. A node's cell reaches to the middles of its edges and of its faces.
func (t *topology) appendOutline(outline []position, cell int32) []position {
	if len(t.corners) > 0 {
		for _, corner := range t.polygon(cell) {
			outline = append(outline, t.corners[corner])
		}
		return outline
	}
	for fan, isClosed := range t.fans(cell) {
		if len(outline) > 0 && t.isClockwise(cell, outline[1], outline[2]) != t.isClockwise(cell, middle(t.centres, cell, fan[0].from), middle(t.centres, t.polygon(fan[0].polygon)...)) {
			slices.Reverse(outline) // or else the areas of two fans would cancel
		}
		if !isClosed {
			outline = append(outline, t.centres[cell], middle(t.centres, cell, fan[0].from))
		}
		for _, w := range fan {
			outline = append(outline, middle(t.centres, t.polygon(w.polygon)...), middle(t.centres, cell, w.to))
		}
		if !isClosed {
			outline = append(outline, t.centres[cell])
		}
	}
	return outline
}

func (t *topology) isClockwise(cell int32, from, to position) bool {
	return triangleArea(unit(t.centres[cell].degrees()), unit(from.degrees()), unit(to.degrees())) < 0
}

func middle(all []position, nodes ...int32) (p position) {
	var sum vector
	for _, node := range nodes {
		sum = sum.plus(unit(all[node].degrees()))
	}
	lat, lon := sum.position()
	p.lat, p.lon = whole(lat, lon, perMicrodegree)
	return p
}

// encode returns the binary form of all patches' links. It also sets each patch's reach in centres, to cover those links.
func (t *topology) encode(centres *mesh, order []int32) []byte {
	places := slices.Repeat([]Cell{{Row: -1}}, len(t.centres))
	for i, cell := range order {
		if cell >= 0 {
			places[cell] = Cell{int32(i / centres.cols), int32(i % centres.cols)}
		}
	}
	triangles := newBuckets(len(t.centres), func(yield func(int32, [2]int32) bool) {
		for first, others := range t.triangles {
			if min(places[first].Row, places[others[0]].Row, places[others[1]].Row) >= 0 {
				yield(first, others)
			}
		}
	})
	data, seen := make([]byte, 4*centres.patches), map[position]int{}
	var outline []position
	for i := range centres.patches {
		p, reach := centres.patch(i), int64(0)
		clear(seen)
		for place := range p.cells {
			cell := order[int(place.Row)*centres.cols+int(place.Col)]
			if cell < 0 {
				continue
			}
			k := offsetInPatch(int(place.Row), int(place.Col))
			centre := position{p.lats[k], p.lons[k]}
			outline = t.appendOutline(outline[:0], cell)
			data = binary.AppendUvarint(data, uint64(len(outline)))
			for _, corner := range outline {
				if at, isSeen := seen[corner]; isSeen {
					data = binary.AppendUvarint(data, uint64(len(seen)-at))
				} else {
					seen[corner] = len(seen)
					data = binary.AppendVarint(binary.AppendVarint(append(data, 0), int64(corner.lat-centre.lat)), int64(corner.lon-centre.lon))
				}
				reach = max(reach, centre.stepTo(corner))
			}
			data = binary.AppendUvarint(data, uint64(len(triangles.at(cell))))
			for _, others := range triangles.at(cell) {
				for _, other := range others {
					data, reach = appendNeighbour(data, place, places[other]), max(reach, centre.stepTo(t.centres[other]))
				}
			}
		}
		binary.LittleEndian.PutUint32(data[4*i:], uint32(len(data)))
		centres.setReach(i, float64(reach))
	}
	clear(centres.decoded)
	return data
}

// stepTo bounds the distance to another position, in microdegrees: along the parallel, then along the meridian.
func (p position) stepTo(other position) int64 {
	up, across := int64(other.lat)-int64(p.lat), int64(other.lon)-int64(p.lon)
	across = max(across, -across)
	return max(up, -up) + min(across, 2*halfTurn-across)*cosineBound(int64(p.lat))>>10
}
