package grid

import (
	"math"
	"slices"
)

// This file finds the cells whose centres lie within a distance of other cells' centres. A column that repeats
// another is nobody's neighbour, so that no place counts twice.

// Around returns, sorted, some cells that include all those within a distance of the given ones.
func (g *Grid) Around(cells []Stretch, kilometres float64) []Stretch {
	search, all := g.newSearch(kilometres), slices.Clone(cells)
	for _, s := range cells {
		if all = search.appendNear(all, s); len(all) > 1<<12 && len(all) > cap(all)*3/4 {
			all = Merge(all)
		}
	}
	return Merge(all)
}

// EachWithin visits the given cells in order, with the sorted cells within a distance of each, which are valid only during
// the call. Consecutive cells whose neighbours are the same but for a shift by one column are visited as one stretch, with
// the neighbours of its first cell.
func (g *Grid) EachWithin(cells []Stretch, kilometres float64, visit func(cells Stretch, near []Stretch)) {
	search, even := g.newSearch(kilometres), g.hasEvenColumns()
	var near, other []Stretch
	for _, s := range cells {
		for s.Len() > 0 {
			near = search.appendNear(near[:0], Stretch{s.Row, s.From, s.From + 1})
			// With evenly spaced columns, neighbourhoods differ only near the grid's edge or seam. So it is enough to
			// compare the two ends of a stretch.
			n := int32(1)
			for step := s.Len() - 1; step > 0; step = min(step, s.Len()-n) {
				if !even {
					step = 1
				}
				last := s.From + n - 1 + step
				if other = search.appendNear(other[:0], Stretch{s.Row, last, last + 1}); isShifted(near, other, last-s.From) {
					n += step
				} else {
					step /= 2
				}
			}
			visit(Stretch{s.Row, s.From, s.From + n}, near)
			s.From += n
		}
	}
}

func isShifted(near, other []Stretch, by int32) bool {
	return slices.EqualFunc(near, other, func(a, b Stretch) bool { return b == Stretch{a.Row, a.From + by, a.To + by} })
}

func (g *Grid) hasEvenColumns() bool {
	r, ok := g.shape.(*rectilinear)
	return ok && r.x.isEven
}

// search finds neighbours on one kind of grid.
type search interface {
	// appendNear appends, sorted, the neighbours of one cell. For several cells it may append a few too many.
	appendNear(near []Stretch, cells Stretch) []Stretch
}

func (g *Grid) newSearch(kilometres float64) search {
	angle := Circle{Kilometres: kilometres}.angle()
	switch s := g.shape.(type) {
	case *mesh:
		return s.newSearch(angle)
	case *unstructured:
		return s.centres.newSearch(angle)
	}
	return &parallelSearch{grid: g.shape.(alongParallels), angle: angle, row: -1}
}

// alongParallels is a grid whose rows are parallels.
type alongParallels interface {
	shape
	latitudes() *axis
	// meridians returns the longitudes of a row's cells, without those that repeat others.
	meridians(row int) meridians
}

// meridians is the ascending longitudes of a row: some that are listed, or else evenly spaced ones.
type meridians struct {
	axis       *axis
	west, step float64
	count      int
	wraps      bool
}

func (p *parallels) latitudes() *axis { return &p.y }

func (g *rectilinear) meridians(int) meridians {
	return meridians{axis: &g.x, west: g.lons[0], count: g.x.cells(), wraps: g.x.wraps}
}

func (g *reduced) meridians(row int) meridians {
	p := &g.lines[row]
	return meridians{west: p.West, step: p.Step, count: p.Count, wraps: p.wraps()}
}

// upTo counts the cells whose longitude is at most lon.
func (m *meridians) upTo(lon float64) int32 {
	switch {
	case lon < m.west:
		return 0
	case m.axis != nil:
		return int32(m.axis.floor(m.axis.nodes[:m.count], lon) + 1)
	}
	return int32(min(float64(m.count), (lon-m.west)/m.step+1))
}

type parallelSearch struct {
	grid  alongParallels
	angle float64
	// reaches is cached for row, the row of the previous call.
	row     int32
	reaches []rowReach
}

// rowReach is how many degrees east and west a circle reaches along a row.
type rowReach struct {
	meridians
	row     int32
	degrees float64
}

func (s *parallelSearch) setRow(row int32) {
	y := s.grid.latitudes()
	own := y.nodes[row]
	s.row, s.reaches = row, s.reaches[:0]
	first, end := y.between(own-s.angle/radians, own+s.angle/radians)
	for other := first; other < end; other++ {
		spare := haversine(s.angle) - haversine((y.nodes[other]-own)*radians)
		if scale := math.Cos(own*radians) * math.Cos(y.nodes[other]*radians); spare >= 0 {
			s.reaches = append(s.reaches, rowReach{s.grid.meridians(other), int32(other), 2 * math.Asin(math.Sqrt(min(1, spare/max(scale, 1e-300)))) / radians})
		}
	}
}

func (s *parallelSearch) appendNear(near []Stretch, cells Stretch) []Stretch {
	if cells.Row != s.row {
		s.setRow(cells.Row)
	}
	_, west := s.grid.position(int(cells.Row), int(cells.From))
	if math.IsNaN(west) {
		return near
	}
	own := s.grid.meridians(int(cells.Row))
	if own.axis == nil { // the rest of a short row has no position
		cells.To = min(cells.To, int32(own.count))
	}
	_, east := s.grid.position(int(cells.Row), int(cells.To-1))
	for i := range s.reaches {
		r := &s.reaches[i]
		from, to := west-r.degrees, east+r.degrees
		if to-from >= 360-snapTolerance {
			near = appendStretch(near, Stretch{r.row, 0, int32(r.count)})
			continue
		}
		// It meets the row in at most two pieces: after the row's seam, and before it.
		shift := turnsPast(from, r.west)
		near = appendStretch(near, Stretch{r.row, 0, r.upTo(to - shift - 360)})
		near = appendStretch(near, Stretch{r.row, r.upTo(from - shift), r.upTo(to - shift)})
	}
	return near
}

// meshSearch narrows the cells down in steps: to those near a patch, near a few of its cells, and near one.
type meshSearch struct {
	*mesh
	angle, chord       float64
	patch              int
	few                Stretch
	nearPatch, nearFew []candidate
	scratch            []candidate
}

func (m *mesh) newSearch(angle float64) search {
	return &meshSearch{mesh: m, angle: angle, chord: 2 * math.Sin(angle/2), patch: -1}
}

// fewCells is the length of the stretches of a row that share their candidates.
const fewCells = 8

// candidate is some cells of one patch.
type candidate struct {
	Stretch
	centres *[patchSide][3]float32 // of the patch's whole row
	// step bounds the chord between neighbours in it. It is infinite if some have no position.
	step float64
}

func (s *meshSearch) appendNear(near []Stretch, cells Stretch) []Stretch {
	for cells.Len() > 0 {
		few := Stretch{cells.Row, cells.From / fewCells * fewCells, min(int32(s.cols), (cells.From/fewCells+1)*fewCells)}
		if patch := s.indexOf(int(few.Row), int(few.From)); patch != s.patch {
			s.setPatch(patch)
		}
		if few != s.few {
			s.few, s.nearFew = few, s.keepNear(s.nearFew[:0], s.nearPatch, rectangle{few.Row, few.From, few.Row + 1, few.To})
		}
		end := min(cells.To, few.To)
		s.scratch = s.keepNear(s.scratch[:0], s.nearFew, rectangle{cells.Row, cells.From, cells.Row + 1, end})
		for i := range s.scratch {
			near = appendStretch(near, s.scratch[i].Stretch)
		}
		cells.From = end
	}
	return near
}

func (s *meshSearch) setPatch(patch int) {
	centres, _ := s.measured(patch)
	box, index, all := centres.reaching(s.angle/radians+edgeTolerance), s.index(), s.scratch[:0]
	for i := 0; i < len(index) && !box.isEmpty(); i++ {
		if b := &index[i]; b.box.isEmpty() || !box.meets(b.box) {
			i = b.next - 1
		} else if index.isLeaf(i) {
			all = s.appendRows(all, b.rectangle)
		}
	}
	s.patch, s.scratch, s.nearPatch = patch, all, s.keepNear(s.nearPatch[:0], all, s.rectangleOf(patch))
	slices.SortFunc(s.nearPatch, func(a, b candidate) int { return int(a.Row-b.Row)*maxSide + int(a.From-b.From) })
}

// appendRows appends the rows of a patch.
func (s *meshSearch) appendRows(all []candidate, r rectangle) []candidate {
	centres := s.mesh.patch(s.indexOf(int(r.top), int(r.left))).directionsOf()
	for row := r.top; row < r.bottom; row++ {
		c := candidate{Stretch{row, r.left, min(r.right, s.distinctCols())}, (*[patchSide][3]float32)(centres[row%patchSide*patchSide:]), 0}
		for i := int32(1); i < c.Len(); i++ {
			gap := widen(c.centres[i]).minus(widen(c.centres[i-1]))
			c.step = max(c.step, gap.dot(gap))
		}
		if c.step = math.Sqrt(c.step); !(c.step > 0) {
			c.step = math.Inf(1)
		}
		all = append(all, c)
	}
	return all
}

// keepNear appends the parts of the candidates that lie in a ball round all neighbours of some cells.
func (s *meshSearch) keepNear(kept, candidates []candidate, cells rectangle) []candidate {
	middle, radius := s.ballRound(cells)
	radius += s.chord
	for i := 0; i < len(candidates) && !math.IsNaN(radius); i++ {
		c, open := candidates[i], false
		for col, end := c.From, c.To; col < end; {
			gap := widen(c.centres[col%patchSide]).minus(middle)
			beyond, next := math.Sqrt(gap.dot(gap))-radius, col+1
			// Skip the next cells that are too near to this one to lie on the other side of the ball's surface.
			if steps := math.Abs(beyond) / c.step; steps > 1 {
				next = min(end, next+int32(min(steps*0.999, patchSide)))
			}
			if beyond <= 0 && !open {
				c.From = col
				kept = append(kept, c)
			}
			if open, col = beyond <= 0, next; open {
				kept[len(kept)-1].To = next
			}
		}
	}
	return kept
}

// ballRound returns a ball that holds the centres of some cells of one patch. Its radius is NaN if they have none.
func (s *meshSearch) ballRound(cells rectangle) (middle vector, radius float64) {
	centres := s.mesh.patch(s.indexOf(int(cells.top), int(cells.left))).directionsOf()
	each := func(yield func(vector) bool) {
		for row := int(cells.top); row < int(cells.bottom); row++ {
			for col := int(cells.left); col < int(cells.right); col++ {
				if v := widen(centres[offsetInPatch(row, col)]); !math.IsNaN(v.x) && !yield(v) {
					return
				}
			}
		}
	}
	count := 0.0
	for v := range each {
		middle, count = middle.plus(v), count+1
	}
	if middle = middle.times(1 / count); count == 0 {
		return middle, math.NaN()
	}
	for v := range each {
		gap := v.minus(middle)
		radius = max(radius, gap.dot(gap))
	}
	return middle, math.Sqrt(radius) * (1 + 1e-9)
}
