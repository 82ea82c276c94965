package result

import (
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/field"
	"isotach/field/units"
	"isotach/internal/buffer"
	"isotach/internal/small"
	"isotach/query/internal/exec"
	"isotach/query/internal/stage"
	"isotach/query/internal/timeline"
	"isotach/query/request"
)

// dimensions returns the names and lengths of the array's dimensions, less the dropped ones.
func (o *Outline) dimensions() (names []string, lengths []int64) {
	add := func(name string, length int, kept bool) {
		if kept {
			names, lengths = append(names, name), append(lengths, int64(length))
		}
	}
	add(o.outerName(), o.Calendar.Outer, !o.Calendar.DropOuter && o.Calendar.Groups == nil)
	for _, axis := range o.Calendar.Groups {
		add(axis.Name, len(axis.Labels), true)
	}
	add("member", len(o.Members), o.HasMembers() && !o.DropMember)
	add("level", len(o.Levels), o.Vertical != nil && !o.DropLevel)
	add("lead", o.Calendar.Inner, !o.Calendar.DropInner)
	if g := o.Places; g.IsMap() {
		add("lat", len(g.Lats), !g.IsWarped())
		add("lon", len(g.Lons), !g.IsWarped())
		add("y", len(g.Window.Rows), g.IsWarped())
		add("x", len(g.Window.Cols), g.IsWarped())
	}
	add(o.Places.Dimension, o.Places.Size, o.Places.Dimension != "")
	return names, lengths
}

func (o *Outline) outerName() string {
	if o.Calendar.Timeline {
		return "valid_time"
	}
	return "run"
}

func ArraySchema(o *Outline, snapshots []int64, withAxes bool) (*arrow.Schema, error) {
	dims, lengths := o.dimensions()
	keys, values := []string{request.ShapeKey, request.SnapshotKey}, []string{request.JoinNumbers(lengths), request.JoinNumbers(snapshots)}
	fields := make([]arrow.Field, len(o.Columns))
	for i, out := range o.Columns {
		fields[i] = arrow.Field{Name: out.Name, Type: arrow.PrimitiveTypes.Float32}
	}
	if withAxes {
		periods := periodNames([]*Outline{o}, "period")
		for i, out := range o.Columns {
			fields[i].Metadata = o.arrayMetadata(out, dims, periods[i])
		}
		text, err := json.Marshal(o.axes(dims, periods))
		if err != nil {
			return nil, err
		}
		keys, values = append(keys, request.AxesKey), append(values, string(text))
	}
	metadata := arrow.NewMetadata(keys, values)
	return arrow.NewSchema(fields, &metadata), nil
}

func metadataOf(about map[string]string) arrow.Metadata {
	maps.DeleteFunc(about, func(_, value string) bool { return value == "" })
	return arrow.MetadataFrom(about)
}

func (o *Outline) arrayMetadata(out *stage.Column, dims []string, period string) arrow.Metadata {
	var lacks []string
	if slices.Contains(dims, "level") && out.SingleLevel {
		lacks = append(lacks, "level")
	}
	if slices.Contains(dims, "member") && !out.HasMembers {
		lacks = append(lacks, "member")
	}
	about := describe(out)
	about[request.LacksKey], about[request.PeriodKey] = strings.Join(lacks, ","), period
	about[request.UdunitsKey] = units.UDUNITS(out.Units)
	return metadataOf(about)
}

func (o *Outline) axes(dims, periods []string) request.Axes {
	a := request.Axes{Dims: append([]string{}, dims...), Coords: map[string]request.Coordinate{}, Attrs: map[string]string{"dataset": o.Dataset}}
	maps.Copy(a.Attrs, o.Attributes)
	if o.Analysis && o.Calendar.Groups == nil {
		a.Attrs["analysis"] = "true"
	}
	if !o.Calendar.Timeless {
		o.addTimes(&a, periods)
	} else if o.Places.Track != nil {
		o.addTrack(&a, periods)
	}
	if o.HasMembers() {
		addCoordinate(&a, "member", "int", "", o.Members, "member")
	}
	if o.Vertical != nil {
		addCoordinate(&a, "level", "float", o.Vertical.LevelUnits, small.Collect(o.Levels, func(l field.Level) float64 { return l.Value }), "level")
	}
	if o.HasLayers() {
		addCoordinate(&a, "level_to", "float", o.Vertical.LevelUnits, small.Collect(o.Levels, func(l field.Level) any { return orNull(l.To, l.Layer) }), "level")
	}
	g := o.Places
	if g.Lats != nil {
		addCoordinate(&a, "lat", "float", "degrees_north", g.Lats, "lat", "point")
		addCoordinate(&a, "lon", "float", "degrees_east", g.Lons, "lon", "point")
	}
	if g.IsWarped() {
		cells := g.Digest()
		a.Cells = hex.EncodeToString(cells[:])
		addCoordinate(&a, "y", "int", "", g.Window.Rows, "y")
		addCoordinate(&a, "x", "int", "", g.Window.Cols, "x")
	}
	if g.Ids != nil {
		addCoordinate(&a, g.Dimension, "text", "", g.Ids, g.Dimension)
	} else if g.Dimension != "" {
		addCoordinate(&a, g.Dimension, "int", "", small.CountFrom(0, int32(g.Size)), g.Dimension)
	}
	return a
}

// addCoordinate lays a coordinate along those of the dimensions that the array has.
func addCoordinate(a *request.Axes, name, kind, units string, values any, along ...string) {
	along = slices.DeleteFunc(append([]string{}, along...), func(dim string) bool { return !slices.Contains(a.Dims, dim) })
	a.Coords[name] = request.Coordinate{Dims: along, Type: kind, Values: values, Units: units}
}

func (o *Outline) addTimes(a *request.Axes, periods []string) {
	c, outer := o.Calendar, o.outerName()
	resultTimes := make([]*timeline.ResultTime, c.Outer*c.Inner)
	for i := range resultTimes {
		resultTimes[i] = c.At(i/c.Inner, i%c.Inner)
	}
	along := []string{outer, "lead"}
	if c.Groups != nil {
		along = append(o.groupNames(), "lead")
	}
	for i, name := range periods {
		if _, done := a.Coords[name]; name != "" && !done {
			addCoordinate(a, name, "duration", "", small.Collect(resultTimes, func(m *timeline.ResultTime) any {
				period := o.Columns[i].PeriodAt(m)
				return orNull(period, period != timeline.Absent)
			}), along...)
		}
	}
	if c.Dated {
		addCoordinate(a, request.DateLabel, "time", "", small.Collect(resultTimes, func(m *timeline.ResultTime) any {
			return ifPresent(m, func() any { return c.Spans.DateOf(m.Valid()) })
		}), along...)
	}
	if c.Groups != nil {
		if o.addGroups(a); c.Leads != nil {
			addCoordinate(a, "lead", "duration", "", c.Leads, "lead")
		}
		return
	}
	if c.Leads == nil {
		// Each place on the outer axis has a lead of its own; a listed run may have none.
		addCoordinate(a, "lead", "duration", "", small.Collect(resultTimes, func(m *timeline.ResultTime) any { return ifPresent(m, func() any { return m.Lead }) }), outer)
		addCoordinate(a, "valid_time", "time", "", small.Collect(resultTimes, func(m *timeline.ResultTime) any { return ifPresent(m, func() any { return m.Valid() }) }), outer)
	} else {
		addCoordinate(a, "lead", "duration", "", c.Leads, "lead")
	}
	switch {
	case c.Timeline:
		addCoordinate(a, "run", "time", "", small.Collect(resultTimes, func(m *timeline.ResultTime) field.Time { return m.Run }), outer)
	default:
		addCoordinate(a, "run", "time", "", small.Collect(c.Series, func(s timeline.Series) field.Time { return s.Run }), outer)
		var valid []field.Time
		for _, s := range c.Series {
			valid = append(valid, small.Collect(c.Leads, s.Run.Add)...)
		}
		if valid != nil {
			addCoordinate(a, "valid_time", "time", "", valid, outer, "lead")
		}
	}
}

func orNull(value any, present bool) any {
	if present {
		return value
	}
	return nil
}

func ifPresent(m *timeline.ResultTime, value func() any) any {
	if m == nil {
		return nil
	}
	return value()
}

// EmitArray sends a slab's buffers as they are, in batches of even size.
func EmitArray(schema *arrow.Schema, s *exec.Slab, emit func(arrow.RecordBatch) error) error {
	const fewestRows = 1024
	rows := s.Planes()*s.Places.Len() - s.Omitted
	batches := max(1, rows/max(fewestRows, exec.BatchValues/len(s.Values)))
	columns := make([]arrow.ArrayData, len(s.Values))
	for batch := range batches {
		first := rows * batch / batches
		n := rows*(batch+1)/batches - first
		for i, values := range s.Values {
			part := memory.SliceBuffer(values, first*arrow.Float32SizeBytes, n*arrow.Float32SizeBytes)
			columns[i] = buffer.NewData(arrow.PrimitiveTypes.Float32, n, 0, nil, part)
		}
		if err := emitBatch(schema, columns, n, emit); err != nil {
			return err
		}
	}
	return nil
}

// emitBatch takes over the caller's references to the columns.
func emitBatch(schema *arrow.Schema, columns []arrow.ArrayData, rows int, emit func(arrow.RecordBatch) error) error {
	arrays := small.Collect(columns, array.MakeFromData)
	batch := array.NewRecordBatch(schema, arrays, int64(rows))
	defer batch.Release()
	for i := range columns {
		columns[i].Release()
		arrays[i].Release()
	}
	return emit(batch)
}
