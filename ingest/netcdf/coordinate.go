package netcdf

import (
	"cmp"
	"math"
	"slices"
	"time"

	"isotach/fault"
	"isotach/field"
	nc "isotach/ingest/netcdf/libnetcdf"
	"isotach/ingest/source"
	"isotach/internal/decimal"
)

// maxFields bounds the fields of one variable, and so the values of a coordinate that is not horizontal.
const maxFields = 1 << 24

// coordinate is a variable that has been read whole. It has numbers or texts.
type coordinate struct {
	*nc.Variable
	numbers []float64
	texts   []string
}

func (d *dataset) read(v *nc.Variable) (c *coordinate, err error) {
	if c = d.coordinates[v]; c != nil {
		return c, nil
	}
	c = &coordinate{Variable: v}
	switch shape := v.Shape(); {
	case nc.Product(shape...) > maxFields:
		err = fault.TooLarge.Errorf("it has more than %d values", maxFields)
	case v.Type.IsNumber():
		c.numbers, err = readNumbers(v, make([]int, len(shape)), shape)
	case v.Type == nc.Char || v.Type == nc.String:
		c.texts, err = v.ReadTexts()
	default:
		err = fault.Unsupported.Errorf("it holds neither numbers nor text")
	}
	if err == nil && len(c.numbers)+len(c.texts) == 0 {
		err = fault.Invalid.Errorf("it is empty")
	}
	if err != nil {
		return nil, blame(v, err)
	}
	d.coordinates[v] = c
	return c, nil
}

// readNumbers unpacks a box of a coordinate, with NaN for missing. It ignores valid ranges, which real files often get
// wrong for coordinates.
func readNumbers(v *nc.Variable, start, count []int) ([]float64, error) {
	numbers, err := v.ReadNumbers(start, count)
	scale, offset := v.Number("scale_factor", 1), v.Number("add_offset", 0)
	kind, reinterpret := applySign(v)
	fills := fillsOf(v)
	for i, fill := range fills {
		fills[i] = reinterpret(fill)
	}
	if kind == v.Type {
		fills = append(fills, defaultFills[v.Type]...)
	}
	for i, number := range numbers {
		number = reinterpret(number)
		if numbers[i] = float64(number*scale) + offset; slices.Contains(fills, number) {
			numbers[i] = math.NaN()
		}
	}
	return numbers, err
}

// typed returns the numbers as their author typed them: 0.1 for the float32 nearest to that.
func (c *coordinate) typed() []float64 {
	numbers := slices.Clone(c.numbers)
	for i := 0; c.Type == nc.Float32 && i < len(numbers); i++ {
		numbers[i] = decimal.Widen(float32(numbers[i]))
	}
	return numbers
}

// strides says how far each dimension of a variable steps through the values of one of its coordinates.
type strides []int

func stridesOf(v *nc.Variable, axes []nc.Dimension) strides {
	s, step := make(strides, len(v.Dimensions)), 1
	for _, axis := range slices.Backward(axes) {
		s[slices.Index(v.Dimensions, axis)] += step
		step *= axis.Length
	}
	return s
}

func (s strides) offset(index []int) (offset int) {
	for i, step := range s {
		offset += step * index[i]
	}
	return offset
}

// column holds one value for each field of a variable, such as its level or its run. The zero column means that the file
// gives none.
type column[T any] struct {
	values  []T
	strides strides
}

func constant[T any](value T) column[T] { return column[T]{values: []T{value}} }

func (c column[T]) exists() bool { return c.values != nil }

func (c column[T]) at(index []int) T { return c.values[c.strides.offset(index)] }

// unknown marks a time or a lead that a coordinate has as missing.
const unknown = math.MinInt64

// spansOf reads numbers as multiples of a unit.
func spansOf(c *coordinate, unit float64) []field.Seconds {
	spans := make([]field.Seconds, len(c.numbers))
	for i, number := range c.numbers {
		var ok bool
		if spans[i], ok = toSeconds(number, unit, c.Type == nc.Float32); !ok {
			spans[i] = unknown
		}
	}
	return spans
}

// leadsOf reads c as leads or periods. c is either owner or its bounds. The units are owner's, or else otherUnits, or
// else hours.
func leadsOf(c *coordinate, owner *nc.Variable, otherUnits string) ([]field.Seconds, error) {
	unit, err := parseSpanUnit(cmp.Or(owner.Text("units"), otherUnits, "hours"))
	if err == nil && c.texts != nil {
		err = fault.Invalid.Errorf("it holds text in place of leads")
	}
	return spansOf(c, unit), blame(owner, err)
}

// timesOf reads c as times. c is either owner or its bounds, and the units are owner's. It returns nil for the date of
// zeros that WRF writes for no time.
func (d *dataset) timesOf(c *coordinate, owner *nc.Variable) ([]field.Time, error) {
	var times []field.Time
	for _, text := range c.texts {
		if text == wrfNoTime {
			return nil, nil
		}
		date, err := parseDate(text, time.Time{}, d.zone)
		if err != nil {
			return nil, blame(owner, err)
		}
		d.noteZone(date)
		times = append(times, date.at(0))
	}
	if c.texts != nil {
		return times, nil
	}
	if units := owner.Text("units"); !isTimeUnit(units) {
		return nil, blame(owner, fault.Unsupported.Errorf("its units are %q, which name no date as \"hours since 2024-01-31\" does. "+
			"Give --run, and say what it counts with --dimension %s=lead, member or level", units, owner.Name))
	}
	clock, err := parseClock(owner.Text("units"), owner.Text("calendar"), d.zone)
	if err != nil {
		return nil, blame(owner, err)
	}
	d.noteZone(clock)
	for _, number := range c.numbers {
		at, err := clock.read(number, c.Type == nc.Float32)
		if err != nil {
			return nil, blame(owner, err)
		}
		times = append(times, at)
	}
	return times, nil
}

// noteZone marks --timezone as used if the clock is in that zone, whether by the flag or because the file says so too.
func (d *dataset) noteZone(c clock) {
	if d.zone != nil && c.at(0) == (clock{origin: c.origin, zone: d.zone}).at(0) {
		d.used |= source.TimezoneFlag
	}
}

const wrfNoTime = "0000-00-00_00:00:00"
