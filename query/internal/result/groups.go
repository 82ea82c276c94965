package result

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
	"isotach/query/internal/timeline"
	"isotach/query/request"
)

// This file shows the axes that take the place of time, such as the month of a climatology.

// hasTimes reports whether the values have a run, a lead and a valid time.
func (o *Outline) hasTimes() bool { return !o.Calendar.Timeless && o.Calendar.Groups == nil }

func (o *Outline) groupNames() []string {
	return small.Collect(o.Calendar.Groups, func(axis timeline.GroupAxis) string { return axis.Name })
}

// addGroups gives a table a column for each group axis.
func (t *Table) addGroups(outlines []*Outline) error {
	first := outlines[0]
	if slices.ContainsFunc(outlines, func(o *Outline) bool { return !slices.Equal(o.groupNames(), first.groupNames()) }) {
		return fault.Invalid.Keyf("dataset", "the datasets' times are not grouped alike; with time, a climatology is read at valid times")
	}
	for i, axis := range first.Calendar.Groups {
		label := func(r *rows, p *planePart) any { return r.Calendar.GroupLabel(i, p.outer) }
		switch axis.Labels[0].(type) {
		case int32:
			addPerPlane(t, axis.Name, arrow.PrimitiveTypes.Int32, "", func(r *rows, p *planePart) (int32, bool) { return label(r, p).(int32), true })
		case field.Time:
			addPerPlane(t, axis.Name, timestampType, "", func(r *rows, p *planePart) (arrow.Timestamp, bool) { return timestamp(label(r, p).(field.Time)), true })
		default:
			t.Add(axis.Name, arrow.BinaryTypes.String, "", func(r *rows) arrow.ArrayData {
				return r.texts(func(p *planePart, _ int) string { return label(r, p).(string) })
			})
		}
	}
	return nil
}

// addGroups gives an array a coordinate for each group axis.
func (o *Outline) addGroups(a *request.Axes) {
	for _, axis := range o.Calendar.Groups {
		kind := "text"
		switch axis.Labels[0].(type) {
		case int32:
			kind = "int"
		case field.Time:
			kind = "time"
		}
		addCoordinate(a, axis.Name, kind, "", axis.Labels, axis.Name)
	}
}
