package result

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
	// Periods has, for each column, the length of the period that ends at each time, negative where there is no value.
	// Along a trajectory it has that of each place. It is nil for an instant.
	Periods [][]field.Seconds
	// Places is the number of values in a plane.
	Places int

	timeFirst bool
}

// Labels describes an array that reads one run, the best of all runs, or an analysis.
func (o *Outline) Labels() *Labels {
	c := o.Calendar
	l := &Labels{
		Times: make([]field.Time, c.Outer*c.Inner), Periods: make([][]field.Seconds, len(o.Columns)),
		Lats: o.Places.Lats, Lons: o.Places.Lons, Places: o.Places.Size, timeFirst: c.Timeline,
	}
	if o.HasMembers() {
		l.Members = o.Members
	}
	if o.Vertical != nil {
		l.Levels = o.Levels
	}
	for i := range l.Times {
		m := c.At(i/c.Inner, i%c.Inner)
		l.Times[i] = m.Valid()
		for k := range o.Columns {
			if column := o.Columns[k]; column.Spanned() && o.Places.Track != nil {
				l.Periods[k] = column.Periods[1:]
			} else if column.Spanned() {
				l.Periods[k] = append(l.Periods[k], column.PeriodAt(m))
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
