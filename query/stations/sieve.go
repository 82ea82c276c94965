package stations

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/grid"
	"isotach/query/request"
	"isotach/station"
)

// sieve picks reports by place and level.
type sieve struct {
	// Each test returns which rows pass.
	tests  []func(*station.Table) []bool
	near   []float64
	count  int
	radius float64
}

func newSieve(r *request.StationRequest) (s sieve, err error) {
	if r.Box != nil {
		if len(r.Box) != 4 {
			return s, fault.Invalid.Keyf("box", "give four numbers (west, south, east, north), not %d", len(r.Box))
		}
		box := grid.Box{West: r.Box[0], South: r.Box[1], East: r.Box[2], North: r.Box[3]}
		if _, err := box.Holds(nil, nil); err != nil {
			return s, err
		}
		s.tests = append(s.tests, func(t *station.Table) []bool {
			inside, _ := box.Holds(t.Lat, t.Lon) // it has been checked
			return inside
		})
	}
	if r.Areas != nil {
		if len(r.Areas.Shapes) == 0 {
			return s, request.EmptyList("areas")
		}
		region, err := grid.Polygons(slices.Concat(r.Areas.Shapes...))
		if err != nil {
			return s, fault.Blame("areas", err)
		}
		s.tests = append(s.tests, func(t *station.Table) []bool { return grid.Holds(region, t.Lat, t.Lon) })
	}
	return s, cmp.Or(s.chooseLevels(r.Level), s.chooseNearest(r))
}

func parseFloat(key string, text request.Text, otherwise float64) (float64, error) {
	if text == "" {
		return otherwise, nil
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	if err != nil || number-number != 0 {
		return 0, fault.Invalid.Keyf(key, "%q is not a number", text)
	}
	return number, nil
}

func (s *sieve) chooseLevels(levels request.Selector) error {
	if levels.IsZero() {
		return nil
	}
	from, fromErr := parseFloat("level", levels.From, math.Inf(-1))
	to, toErr := parseFloat("level", levels.To, math.Inf(1))
	err, listed := cmp.Or(fromErr, toErr), map[float64]bool{}
	for _, text := range levels.Values {
		level, failure := parseFloat("level", text, math.NaN())
		listed[level], err = true, cmp.Or(err, failure)
	}
	// Pressures are often given from the ground up.
	from, to = min(from, to), max(from, to)
	s.tests = append(s.tests, func(t *station.Table) []bool {
		passes := make([]bool, t.Len())
		for row, level := range t.Level {
			passes[row] = listed[level] || levels.Form == request.ValueRange && from <= level && level <= to
		}
		return passes
	})
	return err
}

func (s *sieve) chooseNearest(r *request.StationRequest) (err error) {
	s.radius, err = parseFloat("radius", r.Radius, math.Inf(1))
	switch {
	case err != nil:
		return err
	case r.Near == nil && (r.Count != 0 || r.Radius != ""):
		return fault.Invalid.Keyf("near", "count and radius need a place to be near")
	case r.Near == nil:
		return nil
	case len(r.Near) != 2 || math.Abs(r.Near[0]) > 90 || math.Abs(r.Near[1]) > grid.MaxLongitude:
		return fault.Invalid.Keyf("near", "give a latitude between -90 and 90 and then a longitude, not %v", r.Near)
	case r.Count < 0:
		return fault.Invalid.Keyf("count", "%d is not 1 or more", r.Count)
	case s.radius < 0:
		return fault.Invalid.Keyf("radius", "%v km is not a distance", s.radius)
	}
	if s.near, s.count = r.Near, cmp.Or(r.Count, math.MaxInt); r.Count == 0 && r.Radius == "" {
		s.count = 1
	}
	return nil
}

func (s *sieve) sieves() bool { return s.tests != nil || s.near != nil }

// apply returns the rows that pass the sieve, from a table of reports that are all of one time.
func (s *sieve) apply(t *station.Table) *station.Table {
	if !s.sieves() {
		return t
	}
	rows := make([]int, t.Len())
	for row := range rows {
		rows[row] = row
	}
	for _, test := range s.tests {
		passes := test(t)
		rows = slices.DeleteFunc(rows, func(row int) bool { return !passes[row] })
	}
	if s.near == nil {
		return t.Take(rows)
	}
	rows, distances := s.nearest(t, rows)
	measured := *t
	measured.Columns = append(slices.Clip(t.Columns), station.Column{Element: distanceElement, Numbers: distances})
	return measured.Take(rows)
}

// nearest returns those of rows that belong to the nearest stations, nearest first, and the distance of each row of the
// table. If a station's position differs between levels, as a radiosonde's does, its nearest level counts.
func (s *sieve) nearest(t *station.Table, rows []int) (chosen []int, distances []float64) {
	type candidate struct {
		distance float64
		from, to int32 // in rows
	}
	order := func(a, b candidate) int { return cmp.Or(cmp.Compare(a.distance, b.distance), int(a.from-b.from)) }
	var best []candidate
	distances, reach := make([]float64, t.Len()), s.radius
	for i := 0; i < len(rows); {
		c := candidate{math.Inf(1), int32(i), 0}
		for id := t.ID[rows[i]]; i < len(rows) && t.ID[rows[i]] == id; i++ {
			row := rows[i]
			distances[row] = grid.Distance(s.near[0], s.near[1], t.Lat[row], t.Lon[row])
			c.distance, c.to = min(c.distance, distances[row]), int32(i+1)
		}
		if c.distance <= reach {
			best = append(best, c)
		}
		if len(best)/2 > s.count {
			slices.SortFunc(best, order)
			best, reach = best[:s.count], best[s.count-1].distance
		}
	}
	slices.SortFunc(best, order)
	for _, c := range best[:min(len(best), s.count)] {
		chosen = append(chosen, rows[c.from:c.to]...)
	}
	return chosen, distances
}
