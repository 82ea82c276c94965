package grib

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/source"
)

// timing is a field's lead and period, and the statistic taken over that period.
type timing struct {
	step      field.Step
	statistic field.Statistic
	// qualifier tells apart statistics of statistics, such as a monthly mean of daily sums.
	qualifier string
	measure   measure
	// shift is how long after the reference time the run starts. It is 0 unless that is the verifying time.
	shift field.Seconds
	// isAssumed is set if nothing says when the period starts.
	isAssumed bool
	notes     []string
}

func readRun(m message) (field.Time, error) {
	date := m.Int("dataDate")
	second, _ := m.Lookup("second")
	text := fmt.Sprintf("%08d %02d:%02d:%02d", date, m.Int("hour"), m.Int("minute"), second)
	if m.edition == 1 && date < 10000 {
		return 0, fault.Unsupported.Errorf("it is a climatology without a year, so it belongs to no run")
	}
	run, err := time.Parse("20060102 15:04:05", text)
	if err != nil {
		return 0, damaged("its reference time %s is not in the calendar", text)
	}
	return field.TimeOf(run), nil
}

// timeUnits is code table 4.4 of edition 2, and most of table 4 of edition 1.
var timeUnits = map[int]struct {
	seconds field.Seconds
	months  int
}{
	0: {seconds: field.Minute}, 1: {seconds: field.Hour}, 2: {seconds: field.Day},
	3: {months: 1}, 4: {months: 12}, 5: {months: 120}, 6: {months: 360}, 7: {months: 1200},
	10: {seconds: 3 * field.Hour}, 11: {seconds: 6 * field.Hour}, 12: {seconds: 12 * field.Hour},
	13: {seconds: 1}, 14: {seconds: 15 * field.Minute}, 15: {seconds: 30 * field.Minute}, 254: {seconds: 1},
}

// clock counts GRIB's units of time from the start of a run.
type clock struct {
	run     field.Time
	edition int
	err     error
}

// after returns the lead that lies count units after another. Months have their length in the calendar.
func (c *clock) after(lead field.Seconds, count, unitCode int) field.Seconds {
	if c.edition == 1 && (unitCode == 13 || unitCode == 14) {
		unitCode++
	}
	unit, isKnown := timeUnits[unitCode]
	if !isKnown && count != 0 {
		c.err = damaged("it counts time in an unknown unit, with code %d", unitCode)
	}
	end := c.run.Add(lead).UTC().AddDate(0, count*unit.months, 0)
	lead = field.Seconds(field.TimeOf(end)-c.run) + field.Seconds(count)*unit.seconds
	if max(lead, -lead) > field.MaxSeconds {
		c.err = damaged("its step of %d units with code %d is out of range", count, unitCode)
	}
	return lead
}

func span(start, end field.Seconds, statistic field.Statistic) timing {
	return timing{step: field.Step{Lead: end, Period: end - start}, statistic: statistic}
}

func readTiming(m message, p parameter, run field.Time) (timing, error) {
	c := &clock{run: run, edition: m.edition}
	habits := readHabits(m)
	var t timing
	if m.edition == 1 {
		t = edition1Timing(m, p, c)
	} else {
		t = edition2Timing(m, habits, c)
	}
	if t.statistic == field.Instant && p.statistic != "" {
		t.statistic, t.step.Period = p.statistic, p.periodAt(run, t.step.Lead)
		t.isAssumed = p.statistic == field.Sum && p.owner == 0 // ECMWF documents its own
	}
	if t.statistic == field.Sum && habits.sumsFromRun && t.step.Start() > 0 {
		t.step.Period = t.step.Lead
	}
	if c.err == nil && t.step.Period < 0 {
		return t, damaged("its period ends at %s, before it starts at %s", t.step.Lead, t.step.Start())
	}
	return t, c.err
}

// periodAt returns the period of a statistic that its message calls an instant.
func (p parameter) periodAt(run field.Time, lead field.Seconds) field.Seconds {
	switch {
	case p.restart != 0:
		period, _ := source.Settings{Restart: new(field.Day)}.PeriodOf(run.Add(lead-p.restart), 0)
		return period
	case p.isObserved:
		return p.period
	case p.statistic == field.Sum:
		return max(0, lead)
	}
	return max(0, min(p.period, lead))
}

// edition1Timing follows code table 5.
func edition1Timing(m message, p parameter, c *clock) timing {
	unit, p1, p2 := m.Int("unitOfTimeRange"), m.Int("P1"), m.Int("P2")
	at := func(count int) field.Seconds { return c.after(0, count, unit) }
	instant := func(count int, statistic field.Statistic) timing { return span(at(count), at(count), statistic) }

	if month, ok := m.Lookup("verifyingMonth"); ok && month > 0 { // ECMWF's seasonal monthly means
		start := field.Seconds(field.TimeOf(time.Date(month/100, time.Month(month%100), 1, 0, 0, 0, 0, time.UTC)) - c.run)
		const months = 3
		return span(start, c.after(start, 1, months), field.Mean)
	}
	isECMWF := m.centre == ecmwf || p.owner == ecmwf
	switch indicator := m.Int("timeRangeIndicator"); {
	case indicator <= 1:
		return instant(p1, field.Instant)
	case indicator == 10:
		return instant(p1<<8|p2, field.Instant)
	case indicator == 2 && isECMWF:
		return span(at(p1), at(p2), cmp.Or(p.statistic, field.Max))
	case indicator == 2:
		return span(at(p1), at(p2), cmp.Or(p.statistic, "range"))
	case indicator == 3:
		return span(at(p1), at(p2), field.Mean)
	case indicator == 4:
		return span(at(p1), at(p2), field.Sum)
	case indicator == 5:
		return span(at(p1), at(p2), "difference")
	case indicator == 6:
		return span(at(-p1), at(-p2), field.Mean)
	case indicator == 7:
		return span(at(-p1), at(p2), field.Mean)
	// Statistics over several runs, such as monthly means, do not say reliably which days they cover.
	case indicator == 113 || indicator == 123 || isECMWF && indicator == 133:
		return instant(p1, "mean_of_runs")
	case indicator == 114 || indicator == 124:
		return instant(p1, "sum_of_runs")
	case isECMWF && (indicator == 128 || indicator == 130):
		return span(at(p1), at(max(p1, p2)), "mean_of_sums")
	default:
		t := span(at(p1), at(max(p1, p2)), field.Statistic("statistic"+strconv.Itoa(indicator)))
		if p.statistic == "" { // ecCodes also writes 118 and 119 for maxima and minima
			t.measure = edition1Measures[indicator]
		}
		return t
	}
}

// edition1Measures has the standard deviations of code table 5: WMO's, then ECMWF's and NCEP's.
var edition1Measures = map[int]measure{119: differences, 125: differences, 121: differences, 135: differences, 136: differences}
