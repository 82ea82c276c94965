package edr

import (
	"isotach/fault"
	"isotach/internal/small"
	"isotach/query/places"
	"isotach/query/request"
)

// trajectory asks for the vertices of a path, interpolated to their own times and levels if they have any.
func (s *selection) trajectory(p parameters) error {
	path, err := parseVertices(p["coords"], "LINESTRING")
	switch {
	case err != nil:
		return err
	case path.levels != nil && s.levels != nil:
		return fault.Invalid.Keyf("z", "the path has levels of its own (Z)")
	case path.times != nil && s.times != nil:
		return fault.Invalid.Keyf("datetime", "the path has times of its own (M)")
	case len(s.variables.levels()) == 0:
		path.levels = nil
	case path.levels != nil:
		path.Numbers = []places.Numbers{{Name: places.LevelColumn, Values: path.levels}}
	}
	if s.path = path; path.times != nil {
		s.request.Trajectory = &places.Trajectory{Points: path.Points, Time: path.times}
	} else if s.request.Points = &path.Points; path.levels != nil {
		s.request.Level = request.One(request.PointPrefix + places.LevelColumn)
	}
	return nil
}

// hasZ reports whether the answer's places have levels.
func (a *answer) hasZ() bool { return a.Levels != nil || a.path != nil && a.path.levels != nil }

// writeTrajectory writes the axes and ranges of one of a member's coverages. There is one for each time and level, unless
// the path has its own.
func (a *answer) writeTrajectory(w *writer, member, index int) {
	path, time, level := a.path, index/max(1, len(a.Levels)), index%max(1, len(a.Levels))
	w.text(`"composite":{"dataType":"tuple","coordinates":["t","x","y"`)
	if a.hasZ() {
		w.text(`,"z"`)
	}
	w.text(`],"values":[`)
	for i := range path.Lat {
		if w.text("["); path.times != nil {
			w.time(path.times[i])
		} else {
			w.time(a.Times[time])
		}
		if w.numbers(path.Lon[i], path.Lat[i]); path.levels != nil {
			w.numbers(path.levels[i])
		} else if a.Levels != nil {
			w.numbers(a.Levels[level].Value)
		}
		w.end("],")
	}
	w.end("]}")
	var times []int // It stays nil for a path with times, for which the engine gives a period for each vertex.
	if path.times == nil {
		times = make([]int, len(path.Lat))
		small.Fill(times, time)
	}
	a.writeRanges(w, `"composite"`, []int{len(path.Lat)}, times, func(column []float32) {
		w.values(column[a.Offset(member, level, time):][:len(path.Lat)], nil)
	})
}
