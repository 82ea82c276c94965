// Package result turns slabs into Arrow tables and arrays.
package result

import (
	"isotach/query/internal/space"
	"isotach/query/internal/stage"
	"isotach/query/request"
)

// bytesOfLabel is the memory of one label on an array's axis: as a value, as JSON, and in the schema.
const bytesOfLabel = 48

// Outline is a cube as a result shows it.
type Outline struct {
	*stage.Cube
	Places *space.Places
}

// OutlineOf takes a cube that has been through all its operators.
func OutlineOf(c *stage.Cube) *Outline { return &Outline{c, c.Space.Places()} }

// LabelBytes is about the memory of an array's axes.
func (o *Outline) LabelBytes() int {
	const perResultTime = 3 // run, lead and valid time; a period may come on top
	g := o.Places
	count := o.Calendar.Outer*o.Calendar.Inner*perResultTime + len(g.Lats) + len(g.Lons)
	if g.Dimension != "" {
		count += g.Size
	}
	return count * bytesOfLabel
}

// describe returns the metadata of a column. What does not apply is empty.
func describe(v *stage.Column) map[string]string {
	about := map[string]string{
		"units": v.Units, "long_name": v.LongName, "statistic": string(v.Statistic), "kind": string(v.Kind),
		"level_type": v.LevelType, "level_units": v.LevelUnits, "vector": v.Vector, "component": string(v.Component),
	}
	for key, isSet := range map[string]bool{"single_level": v.SingleLevel, "difference": v.Difference, "static": v.Static} {
		if isSet {
			about[key] = "true"
		}
	}
	if v.AlongGrid {
		about["winds"] = request.GridWinds
	}
	return about
}
