package query

import (
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/field"
	"isotach/field/units"
)

// Keys of the metadata of schemas and columns.
const (
	ShapeKey    = "isotach:shape"
	SnapshotKey = "isotach:snapshot"
	AxesKey     = "isotach:axes"
	lacksKey    = "isotach:lacks"
	periodKey   = "isotach:period"
	udunitsKey  = "isotach:udunits"
)

// Axes describes an array. It travels as JSON under AxesKey.
type Axes struct {
	Dims   []string              `json:"dims"`
	Coords map[string]Coordinate `json:"coords"`
	Attrs  map[string]string     `json:"attrs"`
	// Cells is set for a map whose dimensions are y and x. Maps that have the same have the same Coordinates.
	Cells string `json:"cells,omitempty"`
}

// Coordinate labels some dimensions of an array, or none.
type Coordinate struct {
	Dims []string `json:"dims"`
	// Type is time or duration (both in seconds), int, float or text.
	Type string `json:"type"`
	// Values is a flat list, with null where there is no value.
	Values any    `json:"values"`
	Units  string `json:"units,omitempty"`
}

// dimensions returns the names and lengths of the array's dimensions, less the dropped ones.
func (o *outline) dimensions() (names []string, lengths []int64) {
	add := func(name string, length int, kept bool) {
		if kept {
			names, lengths = append(names, name), append(lengths, int64(length))
		}
	}
	add(o.outerName(), o.calendar.outer, !o.calendar.dropOuter)
	add("member", len(o.members), o.hasMembers() && !o.dropMember)
	add("level", len(o.levels), o.vertical != nil && !o.dropLevel)
	add("lead", o.calendar.inner, !o.calendar.dropInner)
	if g := o.geography; g.isMap() {
		add("lat", len(g.lats), !g.isWarped())
		add("lon", len(g.lons), !g.isWarped())
		add("y", len(g.window.Rows), g.isWarped())
		add("x", len(g.window.Cols), g.isWarped())
	}
	add(o.geography.dimension, o.geography.size, o.geography.dimension != "")
	return names, lengths
}

func (o *outline) outerName() string {
	if o.calendar.timeline {
		return "valid_time"
	}
	return "run"
}

func joinNumbers(numbers []int64) string {
	var text []byte
	for i, number := range numbers {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, number, 10)
	}
	return string(text)
}

func arraySchema(o *outline, snapshots []int64, withAxes bool) (*arrow.Schema, error) {
	dims, lengths := o.dimensions()
	keys, values := []string{ShapeKey, SnapshotKey}, []string{joinNumbers(lengths), joinNumbers(snapshots)}
	fields := make([]arrow.Field, len(o.columns))
	for i, out := range o.columns {
		fields[i] = arrow.Field{Name: out.Name, Type: arrow.PrimitiveTypes.Float32}
	}
	if withAxes {
		periods := periodNames([]*outline{o}, "period")
		for i, out := range o.columns {
			fields[i].Metadata = o.arrayMetadata(out, dims, periods[i])
		}
		text, err := json.Marshal(o.axes(dims, periods))
		if err != nil {
			return nil, err
		}
		keys, values = append(keys, AxesKey), append(values, string(text))
	}
	metadata := arrow.NewMetadata(keys, values)
	return arrow.NewSchema(fields, &metadata), nil
}

func metadataOf(about map[string]string) arrow.Metadata {
	maps.DeleteFunc(about, func(_, value string) bool { return value == "" })
	return arrow.MetadataFrom(about)
}

func (o *outline) arrayMetadata(out *output, dims []string, period string) arrow.Metadata {
	var lacks []string
	if slices.Contains(dims, "level") && out.SingleLevel {
		lacks = append(lacks, "level")
	}
	if slices.Contains(dims, "member") && !out.hasMembers {
		lacks = append(lacks, "member")
	}
	about := describe(out)
	about[lacksKey], about[periodKey] = strings.Join(lacks, ","), period
	about[udunitsKey] = units.UDUNITS(out.Units)
	return metadataOf(about)
}

func (o *outline) axes(dims, periods []string) Axes {
	a := Axes{Dims: append([]string{}, dims...), Coords: map[string]Coordinate{}, Attrs: map[string]string{"dataset": o.dataset}}
	maps.Copy(a.Attrs, o.attributes)
	if o.analysis {
		a.Attrs["analysis"] = "true"
	}
	if !o.calendar.timeless {
		o.addTimes(&a, periods)
	}
	if o.hasMembers() {
		a.add("member", "int", "", o.members, "member")
	}
	if o.vertical != nil {
		a.add("level", "float", o.vertical.LevelUnits, collect(o.levels, func(l field.Level) float64 { return l.Value }), "level")
	}
	if o.hasLayers() {
		a.add("level_to", "float", o.vertical.LevelUnits, collect(o.levels, func(l field.Level) any { return orNull(l.To, l.Layer) }), "level")
	}
	g := o.geography
	if g.lats != nil {
		a.add("lat", "float", "degrees_north", g.lats, "lat", "point")
		a.add("lon", "float", "degrees_east", g.lons, "lon", "point")
	}
	if g.isWarped() {
		cells := g.digest()
		a.Cells = hex.EncodeToString(cells[:])
		a.add("y", "int", "", g.window.Rows, "y")
		a.add("x", "int", "", g.window.Cols, "x")
	}
	if g.ids != nil {
		a.add(g.dimension, "text", "", g.ids, g.dimension)
	} else if g.dimension != "" {
		a.add(g.dimension, "int", "", countFrom(0, int32(g.size)), g.dimension)
	}
	return a
}

// add lays a coordinate along those of the dimensions that the array has.
func (a *Axes) add(name, kind, units string, values any, along ...string) {
	along = slices.DeleteFunc(append([]string{}, along...), func(dim string) bool { return !slices.Contains(a.Dims, dim) })
	a.Coords[name] = Coordinate{along, kind, values, units}
}

func (o *outline) addTimes(a *Axes, periods []string) {
	c, outer := o.calendar, o.outerName()
	moments := make([]*moment, c.outer*c.inner)
	for i := range moments {
		moments[i] = c.at(i/c.inner, i%c.inner)
	}
	for i, name := range periods {
		if _, done := a.Coords[name]; name != "" && !done {
			a.add(name, "duration", "", collect(moments, func(m *moment) any {
				period := o.columns[i].periodAt(m)
				return orNull(period, period != absent)
			}), outer, "lead")
		}
	}
	if c.leads == nil {
		// Each place on the outer axis has a lead of its own; a listed run may have none.
		a.add("lead", "duration", "", collect(moments, func(m *moment) any { return ifPresent(m, func() any { return m.lead }) }), outer)
		a.add("valid_time", "time", "", collect(moments, func(m *moment) any { return ifPresent(m, func() any { return m.valid() }) }), outer)
	} else {
		a.add("lead", "duration", "", c.leads, "lead")
	}
	switch {
	case o.scored:
	case c.timeline:
		a.add("run", "time", "", collect(moments, func(m *moment) field.Time { return m.run }), outer)
	default:
		a.add("run", "time", "", collect(c.series, func(s series) field.Time { return s.run }), outer)
		var valid []field.Time
		for _, s := range c.series {
			valid = append(valid, collect(c.leads, s.run.Add)...)
		}
		if valid != nil {
			a.add("valid_time", "time", "", valid, outer, "lead")
		}
	}
}

func orNull(value any, present bool) any {
	if present {
		return value
	}
	return nil
}

func ifPresent(m *moment, value func() any) any {
	if m == nil {
		return nil
	}
	return value()
}

// emitArray sends a slab's buffers as they are, in batches of even size.
func emitArray(schema *arrow.Schema, s *slab, emit func(arrow.RecordBatch) error) error {
	const fewestRows = 1024
	rows := s.planes()*s.places.len() - s.omitted
	batches := max(1, rows/max(fewestRows, batchValues/len(s.values)))
	columns := make([]arrow.ArrayData, len(s.values))
	for batch := range batches {
		first := rows * batch / batches
		n := rows*(batch+1)/batches - first
		for i, values := range s.values {
			part := memory.SliceBuffer(values, first*arrow.Float32SizeBytes, n*arrow.Float32SizeBytes)
			columns[i] = newData(arrow.PrimitiveTypes.Float32, n, 0, nil, part)
		}
		if err := emitBatch(schema, columns, n, emit); err != nil {
			return err
		}
	}
	return nil
}

// newData takes over the caller's references to the buffers.
func newData(kind arrow.DataType, rows, nulls int, buffers ...*memory.Buffer) arrow.ArrayData {
	data := array.NewData(kind, rows, buffers, nil, nulls, 0)
	for _, buffer := range buffers {
		if buffer != nil {
			buffer.Release()
		}
	}
	return data
}

// emitBatch takes over the caller's references to the columns.
func emitBatch(schema *arrow.Schema, columns []arrow.ArrayData, rows int, emit func(arrow.RecordBatch) error) error {
	arrays := collect(columns, array.MakeFromData)
	batch := array.NewRecordBatch(schema, arrays, int64(rows))
	defer batch.Release()
	for i := range columns {
		columns[i].Release()
		arrays[i].Release()
	}
	return emit(batch)
}
