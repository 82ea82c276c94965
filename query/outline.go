package query

// bytesOfLabel is a coordinate of an array: as a value, as JSON, and in the schema.
const bytesOfLabel = 48

// outline is a cube as a result shows it.
type outline struct {
	*cube
	geography *geography
}

// outlineOf takes a cube that has been through all its operators.
func outlineOf(c *cube) *outline { return &outline{c, c.space.geography()} }

// labelBytes is about the memory of an array's axes.
func (o *outline) labelBytes() int {
	const perMoment = 3 // run, lead and valid time; a period may come on top
	g := o.geography
	count := o.calendar.outer*o.calendar.inner*perMoment + len(g.lats) + len(g.lons)
	if g.dimension != "" {
		count += g.size
	}
	return count * bytesOfLabel
}

// describe returns the metadata of a column. What does not apply is empty.
func describe(v *output) map[string]string {
	about := map[string]string{
		"units": v.Units, "long_name": v.LongName, "statistic": string(v.Statistic), "kind": string(v.Kind),
		"level_type": v.LevelType, "level_units": v.LevelUnits, "vector": v.Vector, "component": string(v.Component),
	}
	for key, isSet := range map[string]bool{"single_level": v.SingleLevel, "difference": v.Difference, "static": v.Static} {
		if isSet {
			about[key] = "true"
		}
	}
	if v.alongGrid {
		about["winds"] = gridWinds
	}
	return about
}
