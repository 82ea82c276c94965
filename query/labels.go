package query

import "isotach/field"

// Labels are the axes of an array that has one time axis, for a front that lays the values out itself.
// The slices are read-only.
type Labels struct {
	// Members and Levels are nil where no variable has any.
	Members []field.Member
	Levels  []field.Level
	Times   []field.Time
	// Lats and Lons are a rectilinear map's axes, or each point's position.
	Lats, Lons []float64
	// Periods has, for each column, the span that ends at each time, negative where there is no value.
	// It is nil for an instant.
	Periods [][]field.Seconds
	// Places is the number of values in a plane.
	Places int

	timeFirst bool
}

// labels describes an array that reads one run, the best of all runs, or an analysis.
func (o *outline) labels() *Labels {
	c := o.calendar
	l := &Labels{
		Times: make([]field.Time, c.outer*c.inner), Periods: make([][]field.Seconds, len(o.columns)),
		Lats: o.geography.lats, Lons: o.geography.lons, Places: o.geography.size, timeFirst: c.timeline,
	}
	if o.hasMembers() {
		l.Members = o.members
	}
	if o.vertical != nil {
		l.Levels = o.levels
	}
	for i := range l.Times {
		m := c.at(i/c.inner, i%c.inner)
		l.Times[i] = m.valid()
		for k := range o.columns {
			if column := o.columns[k]; column.spanned() {
				l.Periods[k] = append(l.Periods[k], column.periodAt(m))
			}
		}
	}
	return l
}

// Offset returns where a plane starts in each column, given its indexes on the axes.
func (l *Labels) Offset(member, level, time int) int {
	members, levels := max(1, len(l.Members)), max(1, len(l.Levels))
	if l.timeFirst {
		return ((time*members+member)*levels + level) * l.Places
	}
	return ((member*levels+level)*len(l.Times) + time) * l.Places
}
