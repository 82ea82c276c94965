package request

import (
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/query/places"
)

// trajectoryReach is how far before and after a trajectory stored times are looked for.
const trajectoryReach = 7 * 24 * field.Hour

// checkTrajectory refuses the keys that do not go with a trajectory.
func (r *Request) checkTrajectory() error {
	t := r.Trajectory
	if t == nil {
		return nil
	}
	others := *r
	switch others.Trajectory = nil; {
	case len(t.Time) == 0 || len(t.Time) != len(t.Points.Lat) || slices.ContainsFunc(t.Points.Numbers, func(c places.Numbers) bool { return len(c.Values) != len(t.Time) }):
		return fault.Invalid.Keyf("trajectory", "it needs at least one row, and columns of one length")
	case others.HasPlaces() || r.Reduce != "" || !r.Time.IsZero():
		return fault.Invalid.Keyf("trajectory", "says where and when to read, so it does not go with points, areas, reduce, box, grid or time")
	case t.Levels() != nil && !r.Level.IsZero():
		return fault.Invalid.Keyf("level", "the trajectory has levels of its own")
	case r.Then != nil || r.Verify != nil || r.Pool != nil:
		return fault.Invalid.Keyf("trajectory", "each of its rows has a time of its own, which then, verify and pool cannot take; put the trajectory in the last then")
	}
	return nil
}

// AlongTrajectory returns the request with the points, levels and times that its trajectory needs, if it has one.
func (r *Request) AlongTrajectory() *Request {
	t := r.Trajectory
	if t == nil {
		return r
	}
	own := *r
	first, last := max(field.MinTime, slices.Min(t.Time).Add(-trajectoryReach)), min(field.MaxTime, slices.Max(t.Time).Add(trajectoryReach))
	if own.Points, own.Time = &t.Points, Range(first.String(), last.String()); t.Levels() != nil {
		own.Level = One(PointPrefix + places.LevelColumn)
	}
	return &own
}

func (r *Request) followsTrajectory() bool {
	return r.Trajectory != nil || r.Then != nil && r.Next().followsTrajectory()
}
