package station

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/fault"
	"isotach/field"
)

const unitsKey = "units"

// Fields describes the reports as Arrow: time, id, lat, lon, level if there are levels, and the elements.
func (s Schema) Fields() []arrow.Field {
	fields := []arrow.Field{
		{Name: "time", Type: arrow.FixedWidthTypes.Timestamp_us, Nullable: true}, Element{Name: "id", Text: true}.Field(),
		Element{Name: "lat", Units: "degrees_north"}.Field(), Element{Name: "lon", Units: "degrees_east"}.Field(),
	}
	if s.Levels {
		fields = append(fields, Element{Name: "level"}.Field())
	}
	for _, e := range s.Elements {
		fields = append(fields, e.Field())
	}
	return fields
}

// Field describes the element as Arrow.
func (e Element) Field() arrow.Field {
	f := arrow.Field{Name: e.Name, Type: arrow.PrimitiveTypes.Float64, Nullable: true}
	if e.Text {
		f.Type = arrow.BinaryTypes.String
	}
	if e.Units != "" {
		f.Metadata = arrow.MetadataFrom(map[string]string{unitsKey: e.Units})
	}
	return f
}

// batchBytes is about the size of a batch.
const batchBytes = 1 << 20

// Batcher makes Arrow batches of tables, joining small ones and cutting large ones.
type Batcher struct {
	builder     *array.RecordBuilder
	emit        func(arrow.RecordBatch) error
	rows, bytes int
	valid       []bool
}

// NewBatcher takes a schema of any of Fields. What it emits is only valid during the call.
func NewBatcher(schema *arrow.Schema, emit func(arrow.RecordBatch) error) *Batcher {
	return &Batcher{builder: array.NewRecordBuilder(memory.DefaultAllocator, schema), emit: emit}
}

// Add appends a table. The columns that it lacks are null.
func (b *Batcher) Add(t *Table) error {
	schema := b.builder.Schema()
	var texts [][]string
	for i := range t.Columns {
		if t.Columns[i].Texts != nil {
			texts = append(texts, t.Columns[i].Texts)
		}
	}
	for from, to := 0, 0; from < t.Len(); from = to {
		for ; to < t.Len() && b.bytes < batchBytes; to++ {
			b.bytes += 8*schema.NumFields() + len(t.ID[to])
			for _, column := range texts {
				b.bytes += len(column[to])
			}
		}
		for i, builder := range b.builder.Fields() {
			b.append(builder, t, schema.Field(i).Name, from, to)
		}
		if b.rows += to - from; b.bytes >= batchBytes {
			if err := b.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// named returns any column but the times. It is blank if the table lacks it.
func (t *Table) named(name string) Column {
	switch name {
	case "id":
		return Column{Texts: t.ID}
	case "lat":
		return Column{Numbers: t.Lat}
	case "lon":
		return Column{Numbers: t.Lon}
	case "level":
		return Column{Numbers: t.Level}
	}
	if c := t.Column(name); c != nil {
		return *c
	}
	return Column{}
}

func (b *Batcher) append(builder array.Builder, t *Table, name string, from, to int) {
	if times, ok := builder.(*array.TimestampBuilder); ok {
		times.Reserve(to - from)
		for _, at := range t.Time[from:to] {
			times.UnsafeAppend(arrow.Timestamp(at) * 1e6)
		}
		return
	}
	c := t.named(name)
	b.valid = slices.Grow(b.valid[:0], to-from)[:to-from]
	valid := b.valid
	for i := range valid {
		valid[i] = c.Has(from + i)
	}
	if !slices.Contains(valid, false) {
		valid = nil
	}
	if texts, ok := builder.(*array.StringBuilder); ok && c.Texts != nil {
		texts.AppendValues(c.Texts[from:to], valid)
	} else if numbers, ok := builder.(*array.Float64Builder); ok && c.Numbers != nil {
		numbers.AppendValues(c.Numbers[from:to], valid)
	} else {
		builder.AppendNulls(to - from)
	}
}

// Flush emits the rows that are left.
func (b *Batcher) Flush() error {
	if b.rows == 0 {
		return nil
	}
	columns := make([]arrow.Array, len(b.builder.Fields()))
	for i, builder := range b.builder.Fields() {
		columns[i] = builder.NewArray()
		defer columns[i].Release()
	}
	batch := array.NewRecordBatch(b.builder.Schema(), columns, int64(b.rows))
	defer batch.Release()
	b.rows, b.bytes = 0, 0
	return b.emit(batch)
}

// FromArrow copies a batch with columns like Fields, in any order and letter case. Numbers may also be
// float32, which become the decimals that they print as, or int64.
func FromArrow(batch arrow.RecordBatch) (*Table, error) {
	t := &Table{}
	var names []string
	for i, f := range batch.Schema().Fields() {
		name := strings.ToLower(f.Name)
		if slices.Contains(names, name) {
			return nil, fault.Invalid.Errorf("two columns are called %.60q", name)
		}
		names = append(names, name)
		if err := t.setColumn(name, f, batch.Column(i)); err != nil {
			return nil, fault.Invalid.Errorf("the column %.60q: %w", f.Name, err)
		}
	}
	for _, name := range []string{"time", "id", "lat", "lon"} {
		if !slices.Contains(names, name) {
			return nil, fault.Invalid.Errorf("reports need a column %s, but there are only: %s", name, fault.Alternatives(name, names))
		}
	}
	return t, nil
}

func (t *Table) setColumn(name string, f arrow.Field, values arrow.Array) (err error) {
	if name == "time" {
		t.Time, err = timesOf(values)
		return err
	}
	c, err := columnOf(values)
	c.Name = name
	c.Units, _ = f.Metadata.GetValue(unitsKey)
	switch numbers := map[string]*[]float64{"lat": &t.Lat, "lon": &t.Lon, "level": &t.Level}[name]; {
	case err != nil:
	case name == "id" && !c.Text, numbers != nil && c.Text:
		err = fmt.Errorf("it has the type %s, but ids are text, and coordinates and levels are numbers", f.Type)
	case name == "id":
		t.ID = c.Texts
	case numbers != nil:
		*numbers = c.Numbers
	default:
		t.Columns = append(t.Columns, c)
	}
	return err
}

func timesOf(values arrow.Array) ([]field.Time, error) {
	stamps, ok := values.(*array.Timestamp)
	if !ok {
		return nil, fmt.Errorf("it has the type %s, not timestamp", values.DataType())
	}
	perSecond := arrow.Timestamp(1e9 / stamps.DataType().(*arrow.TimestampType).Unit.Multiplier())
	times := make([]field.Time, stamps.Len())
	for row, stamp := range stamps.TimestampValues() {
		if times[row] = field.Time(stamp / perSecond); stamps.IsNull(row) || stamp%perSecond != 0 {
			return nil, fmt.Errorf("row %d is missing, or not a whole second", row)
		}
	}
	return times, nil
}

func columnOf(values arrow.Array) (c Column, err error) {
	var number func(row int) float64
	switch values := values.(type) {
	case *array.String:
		c.Text, c.Texts = true, make([]string, values.Len())
		for row := range c.Texts {
			if values.IsValid(row) {
				c.Texts[row] = strings.Clone(values.Value(row))
			}
		}
		return c, nil
	case *array.Float64:
		number = values.Value
	case *array.Float32:
		number = func(row int) float64 {
			v, _ := strconv.ParseFloat(strconv.FormatFloat(float64(values.Value(row)), 'e', -1, 32), 64)
			return v
		}
	case *array.Int64:
		number = func(row int) float64 {
			if v := values.Value(row); v > 1<<53 || v < -1<<53 {
				err = fmt.Errorf("%d has too many digits for a number: give the column as text", v)
			}
			return float64(values.Value(row))
		}
	default:
		return c, fmt.Errorf("it has the type %s, and not one of float64, float32, int64 and string", values.DataType())
	}
	c.Numbers = make([]float64, values.Len())
	for row := range c.Numbers {
		if c.Numbers[row] = math.NaN(); values.IsValid(row) {
			c.Numbers[row] = number(row)
		}
	}
	return c, err
}
