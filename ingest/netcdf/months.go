package netcdf

import (
	"math"
	"slices"

	"isotach/fault"
	"isotach/field"
	nc "isotach/ingest/netcdf/libnetcdf"
)

// This file reads leads that are counted in months, as those of seasonal forecasts are.

// monthSpan is a lead that is counted in months. For an instant, from and to are the same.
type monthSpan struct {
	from, to int
	// ofCalendar counts from the start of the first whole month, in place of the run.
	ofCalendar bool
}

func (m monthSpan) after(run field.Time) field.Step {
	origin := run
	if m.ofCalendar {
		origin = nextWholeMonth(run)
	}
	start, end := addMonths(origin, m.from), addMonths(origin, m.to)
	return field.Step{Lead: field.Seconds(end - run), Period: field.Seconds(end - start)}
}

// isForecastMonth reports whether v is the lead of a seasonal forecast from ECMWF or the Climate Data Store, where 1 is
// the run's first whole month.
func isForecastMonth(v *nc.Variable) bool {
	return v.Name == "forecastMonth" || v.Name == "leadtime_month" || v.Text("long_name") == "months since forecast_reference_time" && !isTimeUnit(v.Text("units"))
}

// readMonths reads leads in months. Where they stand for whole months, the fields are monthly means unless they say otherwise.
func (p *plan) readMonths(c *coordinate, along strides) error {
	bounds, err := p.boundsOf(roleLead)
	if err != nil {
		return err
	}
	if c.texts != nil {
		return blame(c.Variable, fault.Invalid.Errorf("it holds text in place of leads"))
	}
	p.timing.months.strides = along
	for i, number := range c.numbers {
		span, from, to, unit := monthSpan{}, number, number, max(1, monthsIn(c.Text("units")))
		switch {
		case bounds != nil && p.variable.Statistic != field.Instant:
			from, to = slices.Min(bounds.numbers[2*i:][:2]), slices.Max(bounds.numbers[2*i:][:2])
		case isForecastMonth(c.Variable):
			from, span.ofCalendar = number-1, true
		case c.Number("pointwidth", 0) == 1 && number-math.Floor(number) == 0.5: // the IRI's data library gives the middle of each month
			from, to = number-0.5, number+0.5
		}
		if span.from, err = wholeMonths(from, unit); err == nil {
			span.to, err = wholeMonths(to, unit)
		}
		if err != nil {
			return blame(c.Variable, err)
		}
		p.timing.months.values = append(p.timing.months.values, span)
	}
	if first := p.timing.months.values[0]; first.from != first.to && p.variable.Statistic == field.Instant {
		p.variable.Statistic, p.variable.Static = field.Mean, false
	}
	return nil
}
