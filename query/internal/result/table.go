package result

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
	"isotach/query/internal/exec"
	"isotach/query/internal/space"
	"isotach/query/internal/stage"
	"isotach/query/internal/timeline"
	"isotach/query/request"
)

// tableBatchBytes stays well below the 4 MiB that gRPC clients accept by default.
const tableBatchBytes = 1 << 20

// Table turns slabs into rows.
type Table struct{ columns []tableColumn }

type tableColumn struct {
	arrow.Field
	build func(*rows) arrow.ArrayData
}

// rows is what goes into one batch: consecutive places of some planes of a slab.
type rows struct {
	*Outline
	slab  *exec.Slab
	parts []planePart
	count int
	// spareLons holds the longitudes of a warped map, which lats works out along with the latitudes, for lons to take.
	spareLons *memory.Buffer
}

type planePart struct {
	plane, outer int
	places       small.Interval
	resultTime   *timeline.ResultTime
	member       field.Member
	level        field.Level
}

var (
	timestampType = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	float64Type   = arrow.PrimitiveTypes.Float64
)

func timestamp(t field.Time) arrow.Timestamp { return arrow.Timestamp(t) * 1e6 }

// NewTable has the columns that apply to any of the datasets.
func NewTable(outlines []*Outline) (*Table, error) {
	t, first := &Table{}, outlines[0]
	if len(outlines) > 1 {
		t.Add("dataset", arrow.BinaryTypes.String, "", func(r *rows) arrow.ArrayData { return r.texts(func(*planePart, int) string { return r.Dataset }) })
	}
	if err := t.addGroups(outlines); err != nil {
		return nil, err
	}
	timed := slices.ContainsFunc(outlines, (*Outline).hasTimes)
	if timed {
		addPerPlane(t, "run", timestampType, "", func(r *rows, p *planePart) (arrow.Timestamp, bool) {
			return timestamp(p.resultTime.Run), !r.Calendar.Timeless
		})
	}
	if slices.ContainsFunc(outlines, (*Outline).HasMembers) {
		addPerPlane(t, "member", arrow.PrimitiveTypes.Int32, "", func(_ *rows, p *planePart) (int32, bool) {
			return int32(p.member), p.member != field.NoMember
		})
	}
	if err := t.addLevels(outlines); err != nil {
		return nil, err
	}
	if timed || first.Calendar.Leads != nil {
		addPerPlane(t, "lead_hours", float64Type, "h", func(r *rows, p *planePart) (float64, bool) { return p.resultTime.Lead.Hours(), !r.Calendar.Timeless })
	}
	if timed {
		addPerPlane(t, "valid_time", timestampType, "", func(r *rows, p *planePart) (arrow.Timestamp, bool) {
			return timestamp(p.resultTime.Valid()), !r.Calendar.Timeless
		})
	}
	if first.Calendar.Dated {
		addPerPlane(t, request.DateLabel, arrow.FixedWidthTypes.Date32, "", func(r *rows, p *planePart) (arrow.Date32, bool) {
			return arrow.Date32FromTime(r.Calendar.Spans.DateOf(p.resultTime.Valid()).UTC()), true
		})
	}
	if first.Places.Track != nil {
		t.addTrack(outlines)
	} else {
		t.addPeriods(outlines)
	}
	t.addPlaces(first.Places)
	for i, out := range first.Columns {
		if slices.ContainsFunc(outlines, func(o *Outline) bool { return len(o.Columns) != len(first.Columns) }) {
			return nil, fault.Invalid.Keyf("dataset", "the datasets give different columns; rank histograms need the same number of members")
		}
		t.Add(out.Name, arrow.PrimitiveTypes.Float32, "", func(r *rows) arrow.ArrayData { return r.values(i) })
		t.columns[len(t.columns)-1].Metadata = metadataOf(describe(out))
	}
	return t, nil
}

func (t *Table) Add(name string, kind arrow.DataType, units string, build func(*rows) arrow.ArrayData) {
	column := tableColumn{arrow.Field{Name: name, Type: kind, Nullable: true}, build}
	if units != "" {
		column.Metadata = arrow.NewMetadata([]string{"units"}, []string{units})
	}
	t.columns = append(t.columns, column)
}

func addPerPlane[T arrow.FixedWidthType](t *Table, name string, kind arrow.DataType, units string, value func(*rows, *planePart) (T, bool)) {
	t.Add(name, kind, units, func(r *rows) arrow.ArrayData { return perPlane(r, kind, value) })
}

func (t *Table) addLevels(outlines []*Outline) error {
	var vertical *field.Variable
	for _, o := range outlines {
		if vertical != nil && o.Vertical != nil && o.Vertical.LevelType != vertical.LevelType {
			return fault.Invalid.Keyf("dataset", "the datasets have different vertical axes: %s and %s", vertical.LevelType, o.Vertical.LevelType)
		}
		if o.Vertical != nil {
			vertical = o.Vertical
		}
	}
	if vertical != nil {
		addPerPlane(t, "level", float64Type, vertical.LevelUnits, func(r *rows, p *planePart) (float64, bool) { return p.level.Value, r.Vertical != nil })
	}
	if slices.ContainsFunc(outlines, (*Outline).HasLayers) {
		addPerPlane(t, "level_to", float64Type, vertical.LevelUnits, func(_ *rows, p *planePart) (float64, bool) { return p.level.To, p.level.Layer })
	}
	return nil
}

func (t *Table) addPeriods(outlines []*Outline) {
	names := periodNames(outlines, "period_hours")
	for i, name := range names {
		if name == "" || slices.Index(names, name) < i {
			continue
		}
		addPerPlane(t, name, float64Type, "h", func(r *rows, p *planePart) (float64, bool) {
			period := r.Columns[i].PeriodAt(p.resultTime)
			return period.Hours(), period != timeline.Absent
		})
	}
}

// periodNames names, for each output, the coordinate that holds its periods: none for an instant,
// one for all if their periods agree, and else one for each variable.
func periodNames(outlines []*Outline, shared string) []string {
	names, agree, first := make([]string, len(outlines[0].Columns)), true, -1
	for i, out := range outlines[0].Columns {
		if !out.Spanned() {
			continue
		}
		names[i] = out.Times.Name + "_" + shared
		if first < 0 {
			first = i
		}
		for _, o := range outlines {
			agree = agree && (i >= len(o.Columns) ||
				slices.Equal(o.Columns[i].Periods, o.Columns[first].Periods))
		}
	}
	for i := range names {
		if agree && names[i] != "" {
			names[i] = shared
		}
	}
	return names
}

func (t *Table) addPlaces(g *space.Places) {
	if g.Ids != nil {
		t.Add(g.Dimension, arrow.BinaryTypes.String, "", func(r *rows) arrow.ArrayData {
			return r.texts(func(_ *planePart, place int) string { return g.Ids[place] })
		})
	} else if g.Dimension != "" {
		t.Add(g.Dimension, arrow.PrimitiveTypes.Int32, "", (*rows).placeNumbers)
	}
	if g.Lats != nil || g.IsMap() {
		t.Add("lat", float64Type, "degrees_north", (*rows).lats)
		t.Add("lon", float64Type, "degrees_east", (*rows).lons)
	}
}

func (t *Table) Schema(snapshots []int64) *arrow.Schema {
	metadata := arrow.NewMetadata([]string{request.SnapshotKey}, []string{request.JoinNumbers(snapshots)})
	return arrow.NewSchema(small.Collect(t.columns, func(c tableColumn) arrow.Field { return c.Field }), &metadata)
}

func (t *Table) Emit(schema *arrow.Schema, o *Outline, s *exec.Slab, emit func(arrow.RecordBatch) error) error {
	longestID := 0
	for _, id := range o.Places.Ids {
		longestID = max(longestID, len(id))
	}
	limit := max(1, tableBatchBytes/(RowBytes(schema)+longestID))
	r := &rows{Outline: o, slab: s}
	flush := func() error {
		if r.count == 0 {
			return nil
		}
		columns, count := small.Collect(t.columns, func(c tableColumn) arrow.ArrayData { return c.build(r) }), r.count
		r.parts, r.count = r.parts[:0], 0
		return emitBatch(schema, columns, count, emit)
	}
	stretches := make([]small.Interval, 0, 1)
	o.Places.PresentIn(s.Places, func(stretch small.Interval) { stretches = append(stretches, stretch) })
	for plane, present := range s.Present {
		at := s.Position(plane)
		for _, rest := range stretches {
			for present && rest.Len() > 0 {
				places := small.Interval{From: rest.From, To: min(rest.To, rest.From+limit-r.count)}
				r.parts = append(r.parts, planePart{plane, at[stage.OuterAxis], places, o.Calendar.At(at[stage.OuterAxis], at[stage.InnerAxis]), o.Members[at[stage.MemberAxis]], o.Levels[at[stage.LevelAxis]]})
				if r.count, rest.From = r.count+places.Len(), places.To; r.count == limit {
					if err := flush(); err != nil {
						return err
					}
				}
			}
		}
	}
	return flush()
}

// RowBytes returns about the size of a row.
func RowBytes(schema *arrow.Schema) (total int) {
	const usualText = 16
	for i := range schema.NumFields() {
		if fixed, ok := schema.Field(i).Type.(arrow.FixedWidthDataType); ok {
			total += fixed.Bytes()
		} else {
			total += usualText
		}
	}
	return total
}
