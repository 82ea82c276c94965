package edr

import (
	"slices"

	"isotach/fault"
	"isotach/field"
)

// trajectory moves each vertex to the nearest stored time and level, and selects those. The engine then
// reads every vertex at each of them, and the answer picks its own.
func (s *selection) trajectory(p parameters) error {
	path, err := parseVertices(p["coords"], "LINESTRING")
	switch {
	case err != nil:
		return err
	case path.levels != nil && s.levels != nil:
		return fault.Invalid.Keyf("z", "the path has levels of its own (Z)")
	case path.times != nil && s.times != nil:
		return fault.Invalid.Keyf("datetime", "the path has times of its own (M)")
	}
	s.path, s.request.Points = path, &path.Points
	if path.times != nil {
		s.times = snap(path.times, s.timeAxis())
	}
	if levels := s.variables.levels(); len(levels) == 0 {
		path.levels = nil
	} else if path.levels != nil {
		s.levels = snap(path.levels, each(levels, firstSurface))
	}
	return nil
}

// snap replaces each value by the nearest on an ascending axis, the lesser of two. Those beyond its ends stay.
func snap[T ~int64 | ~float64](values, axis []T) (c choice) {
	for i, value := range values {
		if above, _ := slices.BinarySearch(axis, value); above > 0 && above < len(axis) {
			if values[i] = axis[above]; value-axis[above-1] <= axis[above]-value {
				values[i] = axis[above-1]
			}
		}
		c = append(c, stretch{low: float64(values[i]), high: float64(values[i])})
	}
	return slices.Compact(c)
}

// stop is a vertex's time and level, and their indexes in the result, which are negative if it has none.
type stop struct {
	time            field.Time
	level           float64
	atTime, atLevel int
}

// stops places each vertex. The indexes given serve where the path has no times or no levels of its own.
func (a *answer) stops(time, level int) []stop {
	stops := make([]stop, len(a.path.Lat))
	for i := range stops {
		s := &stops[i]
		*s = stop{time: a.Times[time], atTime: time, atLevel: level}
		if a.path.times != nil {
			var found bool
			s.time = a.path.times[i]
			if s.atTime, found = slices.BinarySearch(a.Times, s.time); !found {
				s.atTime = -1
			}
		}
		if a.path.levels != nil {
			s.level = a.path.levels[i]
			s.atLevel = slices.IndexFunc(a.Levels, func(l field.Level) bool { return l.Value == s.level })
		} else if a.Levels != nil {
			s.level = a.Levels[level].Value
		}
	}
	return stops
}

// trajectoryCoverages returns how many times and levels have a coverage of their own.
func (a *answer) trajectoryCoverages() (times, levels int) {
	times, levels = 1, 1
	if a.path.times == nil {
		times = len(a.Times)
	}
	if a.path.levels == nil {
		levels = max(1, len(a.Levels))
	}
	return times, levels
}

// writeTrajectory writes the axes and ranges of one of a member's coverages.
func (a *answer) writeTrajectory(w *writer, member, index int) {
	_, levels := a.trajectoryCoverages()
	stops := a.stops(index/levels, index%levels)
	w.text(`"composite":{"dataType":"tuple","coordinates":["t","x","y"`)
	if a.Levels != nil {
		w.text(`,"z"`)
	}
	w.text(`],"values":[`)
	for i, s := range stops {
		w.text("[")
		w.time(s.time)
		w.numbers(a.path.Lon[i], a.path.Lat[i])
		if a.Levels != nil {
			w.numbers(s.level)
		}
		w.end("],")
	}
	w.end("]}")
	times := each(stops, func(s stop) int { return s.atTime })
	a.writeRanges(w, `"composite"`, []int{len(stops)}, times, func(column []float32) {
		for i, s := range stops {
			if s.atTime < 0 || s.atLevel < 0 {
				w.text(null)
			} else {
				w.values(column[a.Offset(member, s.atLevel, s.atTime)+i:][:1], nil)
			}
		}
	})
}
