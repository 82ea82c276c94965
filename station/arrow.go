package station

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/decimal"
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
		number = func(row int) float64 { return decimal.Widen(values.Value(row)) }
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
