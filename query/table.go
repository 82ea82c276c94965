package query

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/fault"
	"isotach/field"
)

// tableBatchBytes stays well below the 4 MiB that gRPC clients accept by default.
const tableBatchBytes = 1 << 20

// table turns slabs into rows.
type table struct{ columns []tableColumn }

type tableColumn struct {
	arrow.Field
	build func(*rows) arrow.ArrayData
}

// rows is what goes into one batch: consecutive places of some planes of a slab.
type rows struct {
	*outline
	slab  *slab
	parts []planePart
	count int
	// spareLons is what working out the latitudes of a warped map left for the next column.
	spareLons *memory.Buffer
}

type planePart struct {
	plane  int
	places interval
	moment *moment
	member field.Member
	level  field.Level
}

var (
	timestampType = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	float64Type   = arrow.PrimitiveTypes.Float64
)

func timestamp(t field.Time) arrow.Timestamp { return arrow.Timestamp(t) * 1e6 }

// newTable has the columns that apply to any of the datasets.
func newTable(outlines []*outline) (*table, error) {
	t, first := &table{}, outlines[0]
	if len(outlines) > 1 {
		t.add("dataset", arrow.BinaryTypes.String, "", func(r *rows) arrow.ArrayData { return r.texts(func(int) string { return r.dataset }) })
	}
	timed := slices.ContainsFunc(outlines, func(o *outline) bool { return !o.calendar.timeless })
	if timed && !first.scored {
		addPerPlane(t, "run", timestampType, "", func(r *rows, p *planePart) (arrow.Timestamp, bool) {
			return timestamp(p.moment.run), !r.calendar.timeless
		})
	}
	if slices.ContainsFunc(outlines, (*outline).hasMembers) {
		addPerPlane(t, "member", arrow.PrimitiveTypes.Int32, "", func(_ *rows, p *planePart) (int32, bool) {
			return int32(p.member), p.member != field.NoMember
		})
	}
	if err := t.addLevels(outlines); err != nil {
		return nil, err
	}
	if timed {
		addPerPlane(t, "lead_hours", float64Type, "h", func(r *rows, p *planePart) (float64, bool) { return p.moment.lead.Hours(), !r.calendar.timeless })
	}
	if timed && !first.scored {
		addPerPlane(t, "valid_time", timestampType, "", func(r *rows, p *planePart) (arrow.Timestamp, bool) {
			return timestamp(p.moment.valid()), !r.calendar.timeless
		})
	}
	t.addPeriods(outlines)
	t.addPlaces(first.geography)
	for i, out := range first.columns {
		if slices.ContainsFunc(outlines, func(o *outline) bool { return len(o.columns) != len(first.columns) }) {
			return nil, fault.Invalid.Keyf("dataset", "the datasets give different columns; rank histograms need the same number of members")
		}
		t.add(out.Name, arrow.PrimitiveTypes.Float32, "", func(r *rows) arrow.ArrayData { return r.values(i) })
		t.columns[len(t.columns)-1].Metadata = metadataOf(describe(out))
	}
	return t, nil
}

func (t *table) add(name string, kind arrow.DataType, units string, build func(*rows) arrow.ArrayData) {
	column := tableColumn{arrow.Field{Name: name, Type: kind, Nullable: true}, build}
	if units != "" {
		column.Metadata = arrow.NewMetadata([]string{"units"}, []string{units})
	}
	t.columns = append(t.columns, column)
}

func addPerPlane[T arrow.FixedWidthType](t *table, name string, kind arrow.DataType, units string, value func(*rows, *planePart) (T, bool)) {
	t.add(name, kind, units, func(r *rows) arrow.ArrayData { return perPlane(r, kind, value) })
}

func (t *table) addLevels(outlines []*outline) error {
	var vertical *field.Variable
	for _, o := range outlines {
		if vertical != nil && o.vertical != nil && o.vertical.LevelType != vertical.LevelType {
			return fault.Invalid.Keyf("dataset", "the datasets have different vertical axes: %s and %s", vertical.LevelType, o.vertical.LevelType)
		}
		if o.vertical != nil {
			vertical = o.vertical
		}
	}
	if vertical != nil {
		addPerPlane(t, "level", float64Type, vertical.LevelUnits, func(r *rows, p *planePart) (float64, bool) { return p.level.Value, r.vertical != nil })
	}
	if slices.ContainsFunc(outlines, (*outline).hasLayers) {
		addPerPlane(t, "level_to", float64Type, vertical.LevelUnits, func(_ *rows, p *planePart) (float64, bool) { return p.level.To, p.level.Layer })
	}
	return nil
}

func (t *table) addPeriods(outlines []*outline) {
	names := periodNames(outlines, "period_hours")
	for i, name := range names {
		if name == "" || slices.Index(names, name) < i {
			continue
		}
		addPerPlane(t, name, float64Type, "h", func(r *rows, p *planePart) (float64, bool) {
			period := r.columns[i].periodAt(p.moment)
			return period.Hours(), period != absent
		})
	}
}

// periodNames names, for each output, the coordinate that holds its periods: none for an instant,
// one for all if their periods agree, and else one for each variable.
func periodNames(outlines []*outline, shared string) []string {
	names, agree, first := make([]string, len(outlines[0].columns)), true, -1
	for i, out := range outlines[0].columns {
		if !out.spanned() {
			continue
		}
		names[i] = out.times.name + "_" + shared
		if first < 0 {
			first = i
		}
		for _, o := range outlines {
			agree = agree && (i >= len(o.columns) ||
				slices.Equal(o.columns[i].periods, o.columns[first].periods))
		}
	}
	for i := range names {
		if agree && names[i] != "" {
			names[i] = shared
		}
	}
	return names
}

func (t *table) addPlaces(g *geography) {
	if g.ids != nil {
		t.add(g.dimension, arrow.BinaryTypes.String, "", func(r *rows) arrow.ArrayData {
			return r.texts(func(place int) string { return g.ids[place] })
		})
	} else if g.dimension != "" {
		t.add(g.dimension, arrow.PrimitiveTypes.Int32, "", (*rows).placeNumbers)
	}
	if g.lats != nil || g.isMap() {
		t.add("lat", float64Type, "degrees_north", (*rows).lats)
		t.add("lon", float64Type, "degrees_east", (*rows).lons)
	}
}

func (t *table) schema(snapshots []int64) *arrow.Schema {
	metadata := arrow.NewMetadata([]string{SnapshotKey}, []string{joinNumbers(snapshots)})
	return arrow.NewSchema(collect(t.columns, func(c tableColumn) arrow.Field { return c.Field }), &metadata)
}

func (t *table) emit(schema *arrow.Schema, o *outline, s *slab, emit func(arrow.RecordBatch) error) error {
	longestID := 0
	for _, id := range o.geography.ids {
		longestID = max(longestID, len(id))
	}
	limit := max(1, tableBatchBytes/(rowBytes(schema)+longestID))
	r := &rows{outline: o, slab: s}
	flush := func() error {
		if r.count == 0 {
			return nil
		}
		columns, count := collect(t.columns, func(c tableColumn) arrow.ArrayData { return c.build(r) }), r.count
		r.parts, r.count = r.parts[:0], 0
		return emitBatch(schema, columns, count, emit)
	}
	stretches := make([]interval, 0, 1)
	o.geography.presentIn(s.places, func(stretch interval) { stretches = append(stretches, stretch) })
	for plane, present := range s.present {
		at := s.position(plane)
		for _, rest := range stretches {
			for present && rest.len() > 0 {
				places := interval{rest.from, min(rest.to, rest.from+limit-r.count)}
				r.parts = append(r.parts, planePart{plane, places, o.calendar.at(at[outerAxis], at[innerAxis]), o.members[at[memberAxis]], o.levels[at[levelAxis]]})
				if r.count, rest.from = r.count+places.len(), places.to; r.count == limit {
					if err := flush(); err != nil {
						return err
					}
				}
			}
		}
	}
	return flush()
}
