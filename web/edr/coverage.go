package edr

import (
	"slices"

	"isotach/field"
	"isotach/query"
	"isotach/sql/tables"
)

// answer is the values of a query, which it writes as CoverageJSON.
type answer struct {
	*selection
	*query.Labels
	columns [][]float32 // There is one for each variable.
	// mask marks the cells inside a radius or an area, and is otherwise nil.
	mask []bool
	// sharedAxes is the text of the axes that all coverages have.
	sharedAxes []byte
}

func english(text string) any { return object{"en": text} }

func newVariable(content *tables.Content) *variable {
	v := &variable{Content: content, key: append(encode(content.Name), ':')}
	v.parameter = encode(v.describe(english))
	return v
}

// write gives each member, and each of several points, a coverage of its own.
func (a *answer) write(w *writer) {
	perMember, body := 1, a.writeGrid
	switch {
	case a.path != nil:
		perMember, body = len(a.Times)*max(1, len(a.Levels)), a.writeTrajectory
	case a.request.Points != nil:
		perMember = a.Places
	}
	count, domainType := max(1, len(a.Members))*perMember, a.domainType()
	if count > 1 {
		w.text(`{"type":"CoverageCollection","domainType":"`, domainType, `",`)
		a.writeParameters(w)
		a.writeReferencing(w)
		w.text(`"coverages":[`)
	}
	for i := 0; i < count && w.err == nil; i++ {
		w.text(`{"type":"Coverage",`)
		if a.Members != nil {
			w.text(`"isotach:member":`, memberText(a.Members[i/perMember]), ",")
		}
		if !a.analysis {
			w.text(`"isotach:run":`)
			w.time(a.run)
		}
		if count == 1 {
			a.writeParameters(w)
		}
		w.text(`"domain":{"type":"Domain","domainType":"`, domainType, `",`)
		if count == 1 {
			a.writeReferencing(w)
		}
		w.text(`"axes":{`)
		body(w, i/perMember, i%perMember)
		w.text("},")
	}
	if count > 1 {
		w.end("]}")
	} else {
		w.end("")
	}
}

func (a *answer) domainType() string {
	switch {
	case a.path != nil:
		return "Trajectory"
	case a.request.Points != nil && len(a.Levels) <= 1:
		return "PointSeries"
	case a.request.Points != nil && len(a.Times) == 1:
		return "VerticalProfile"
	}
	return "Grid"
}

func (a *answer) writeParameters(w *writer) {
	w.text(`"parameters":{`)
	for _, v := range a.variables {
		w.raw(v.key, v.parameter)
		w.text(",")
	}
	w.end("},")
}

func (a *answer) writeReferencing(w *writer) {
	w.text(`"referencing":[{"coordinates":["x","y"],"system":{"type":"GeographicCRS","id":"` + crs84 + `"}},` +
		`{"coordinates":["t"],"system":{"type":"TemporalRS","calendar":"Gregorian"}}`)
	if a.hasZ() {
		w.text(`,{"coordinates":["z"],"system":{"type":"VerticalCRS","description":{"en":`)
		w.raw(encode(a.verticalSystem()))
		w.text("}}}")
	}
	w.text("],")
}

// writeGrid writes the axes and ranges of a member's map, or of one of its points.
func (a *answer) writeGrid(w *writer, member, point int) {
	lats, lons := a.Lats, a.Lons
	if a.request.Points != nil {
		lats, lons = lats[point:point+1], lons[point:point+1]
		w.axis("x", lons)
		w.axis("y", lats)
	}
	w.raw(a.shared())
	names, shape := `"t"`, []int{len(a.Times)}
	if a.Levels != nil {
		names, shape = names+`,"z"`, append(shape, len(a.Levels))
	}
	if a.domainType() == "Grid" {
		names, shape = names+`,"y","x"`, append(shape, len(lats), len(lons))
	}
	a.writeRanges(w, names, shape, nil, func(column []float32) {
		for time := range a.Times {
			for level := range max(1, len(a.Levels)) {
				w.values(column[a.Offset(member, level, time)+point:][:len(lats)*len(lons)], a.mask)
			}
		}
	})
}

func (a *answer) shared() []byte {
	if a.sharedAxes != nil {
		return a.sharedAxes
	}
	w := writer{bytes: make([]byte, 0, 24*len(a.Times)+8*(len(a.Lats)+len(a.Lons))+64)}
	if a.request.Points == nil {
		w.axis("x", a.Lons)
		w.axis("y", a.Lats)
	}
	if a.Levels != nil {
		w.axis("z", each(a.Levels, firstSurface))
	}
	if slices.ContainsFunc(a.Levels, func(level field.Level) bool { return level.Layer }) {
		w.bytes = w.bytes[:len(w.bytes)-len("},")]
		w.text(`,"bounds":[`)
		for _, level := range a.Levels {
			if !level.Layer {
				level.To = level.Value
			}
			w.numbers(level.Value, level.To)
		}
		w.end("]},")
	}
	w.text(`"t":{"values":[`)
	for _, t := range a.Times {
		w.time(t)
	}
	w.end("]}")
	a.sharedAxes = w.bytes
	return w.bytes
}

// writeRanges ends a coverage's domain and writes its ranges. times has the index of each of the coverage's times, or is
// nil if it has them all.
func (a *answer) writeRanges(w *writer, axisNames string, shape, times []int, writeValues func(column []float32)) {
	w.text(`}},"ranges":{`)
	for i, v := range a.variables {
		w.raw(v.key)
		w.text(`{"type":"NdArray","dataType":"float","axisNames":[`, axisNames, `],"shape":[`)
		for _, length := range shape {
			w.numbers(float64(length))
		}
		w.end("],")
		if a.Periods[i] != nil {
			writePeriods(w, a.Periods[i], times)
		}
		w.text(`"values":[`)
		writeValues(a.columns[i])
		w.end("]},")
	}
	w.end("}")
}

// writePeriods says what span a sum, mean or extreme covers at each time, for which CoverageJSON has no member.
func writePeriods(w *writer, periods []field.Seconds, times []int) {
	if times != nil {
		periods = each(times, func(time int) field.Seconds { return periods[time] })
	}
	w.text(`"isotach:period_hours":[`)
	for _, period := range periods {
		if period < 0 {
			w.text(null)
		} else {
			w.numbers(period.Hours())
		}
	}
	w.end("],")
}
