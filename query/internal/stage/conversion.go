package stage

import (
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/query/internal/timeline"
	"isotach/query/stats"
	"isotach/store"
)

// spelling returns units in a form that also says whether they are those of a difference.
func spelling(text string, difference bool) string {
	if difference {
		return units.Difference(text)
	}
	return text
}

// Input is a variable as a column takes it.
type Input struct {
	*timeline.Source
	Name, given string // as the request has them
	// units is what conversion converts to. It equals given, unless byPeriod then turns a sum into a rate or a rate into a sum.
	units      string
	conversion conversion
	byPeriod   periodPower
}

// giveIn makes the input come in some units.
func (in *Input) giveIn(wanted string) (err error) {
	in.given = wanted
	if in.units, in.byPeriod, err = byPeriod(in.Name, in.Statistic, in.Units, wanted); err == nil {
		in.conversion, err = NewConversion(&in.Variable, in.Name, in.Units, in.units)
	}
	return err
}

// statistic returns the statistic after conversion. A sum that is given as a rate is a mean.
func (in *Input) statistic() field.Statistic { return in.byPeriod.of(in.Statistic) }

// degree is as in timeline.ColumnTimes.
func (in *Input) degree() float64 {
	if in.statistic() == field.Sum {
		return 1
	}
	return 0
}

// conversion changes units. The zero value changes nothing.
type conversion struct{ factor, offset float64 }

func NewConversion(of *field.Variable, name, from, to string) (conversion, error) {
	switch from {
	case to:
		return conversion{}, nil
	case "":
		return conversion{}, fault.Invalid.Errorf("the units of %s are not known, so it cannot be converted to %s", name, to)
	}
	factor, offset, err := of.Conversion(from, to)
	if err != nil {
		return conversion{}, fault.Invalid.Errorf("%s: %w", name, err)
	}
	if factor == 1 && offset == 0 {
		return conversion{}, nil
	}
	return conversion{factor, offset}, nil
}

func (c conversion) Apply(values []float32) {
	if c.factor != 0 {
		stats.Combine(values, [][]float32{values}, []float64{c.factor}, c.offset)
	}
}

// conversionsOf returns a conversion for each field, or nil if all are stored in their variable's units. Each goes
// straight to the units wanted, so a field that is stored in those stays exact.
func (in *Input) conversionsOf(fields []*store.Field) (conversions []conversion, err error) {
	known, last := "", in.conversion
	for row, stored := range fields {
		if stored == nil || stored.Units == "" {
			continue
		}
		if stored.Units != known {
			if last, err = NewConversion(&in.Variable, in.FullName, stored.Units, in.units); err != nil {
				return nil, fault.Blame("units", err)
			}
			known = stored.Units
		}
		if conversions == nil {
			conversions = slices.Repeat([]conversion{in.conversion}, len(fields))
		}
		conversions[row] = last
	}
	return conversions, nil
}
