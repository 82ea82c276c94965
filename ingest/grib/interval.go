package grib

import (
	"cmp"
	"strconv"
	"time"

	"isotach/field"
)

// This file reads the times of edition 2. A message states a period's start, length and end, which is one more than needed,
// and producers do not always make them agree.

// statistics is code table 4.10.
var statistics = map[int]field.Statistic{
	0: field.Mean, 1: field.Sum, 2: field.Max, 3: field.Min, 4: "difference", 5: "rms", 6: "std", 7: "covariance",
	8: "reverse_difference", 9: "ratio", 10: "standardized_anomaly", 11: "summation", 12: "return_period",
	13: "median", 100: "severity", 101: "mode", 102: "index", 255: "range",
}

func statistic(code int) field.Statistic {
	return cmp.Or(statistics[code], field.Statistic("statistic"+strconv.Itoa(code)))
}

// What the reference time is, in code table 1.2.
const (
	analysisTime    = 0
	verifyingTime   = 2
	observationTime = 3
)

const (
	endWinsNote  = "the start and the length of a period disagree with its stated end, which was taken"
	endLosesNote = "the stated end of a period is not near its start and length, which were taken"
)

// interval is what a message says of its period, in leads.
type interval struct {
	start field.Seconds
	// count is the period's length, and unit the code of its time unit (table 4.4). A negative count reaches back from
	// start.
	count, unit int
	end         field.Seconds
	hasEnd      bool
	// isOverRuns is set for a statistic over successive runs or over other statistics, such as a monthly mean of daily
	// sums. Its stated length leaves out the period of the last sample.
	isOverRuns bool
	// mayEndAtRun says that the period can really end at the reference time. Otherwise such an end is a default that the
	// producer never filled in.
	mayEndAtRun bool
}

func edition2Timing(m message, h habits, c *clock) timing {
	var start field.Seconds
	if count, ok := m.Lookup("forecastTime"); ok { // observations have none
		start = c.after(0, signed(count, 32), m.Int("indicatorOfUnitOfTimeRange"))
	}
	reference, _ := m.Lookup("significanceOfReferenceTime")
	// Time ranges nest, the outermost first.
	processes := m.Ints("typeOfStatisticalProcessing")
	if len(processes) == 0 {
		t := span(start, start, field.Instant)
		if reference == verifyingTime {
			t.shift = -start
		}
		return t
	}
	lengths, units, increments := m.Ints("lengthOfTimeRange"), m.Ints("indicatorOfUnitForTimeRange"), m.Ints("typeOfTimeIncrement")
	if min(len(lengths), len(units), len(increments)) < len(processes) {
		c.err = damaged("its time ranges are incomplete")
		return timing{}
	}
	const successiveRuns, noLength = 1, 1<<32 - 1
	v := interval{
		start: start, unit: units[0], isOverRuns: increments[0] == successiveRuns || len(processes) > 1,
		mayEndAtRun: h.mayEndAtRun || reference == analysisTime || reference == observationTime,
	}
	if lengths[0] != noLength {
		v.count = signed(lengths[0], 32)
	}
	v.end, v.hasEnd = statedEnd(m, c.run)

	var t timing
	if reference == verifyingTime {
		t = v.verifying(c)
	} else {
		t = v.reconcile(c)
	}
	t.statistic = statistic(processes[0])
	if increments[0] >= firstLocal && increments[0] < 255 {
		t.qualifier = "increment" + strconv.Itoa(increments[0])
	}
	for i, process := range processes {
		if t.measure = max(t.measure, statisticMeasures[process]); i > 0 {
			t.qualifier = join(t.qualifier, "of", (c.after(start, lengths[i], units[i]) - start).String(), string(statistic(process)))
		}
	}
	return t
}

// statedEnd returns the lead of the "end of the overall time interval", if that is in the calendar.
func statedEnd(m message, run field.Time) (field.Seconds, bool) {
	var parts [6]int
	for i, part := range []string{"year", "month", "day", "hour", "minute", "second"} {
		parts[i], _ = m.Lookup(part + "OfEndOfOverallTimeInterval")
	}
	end := time.Date(parts[0], time.Month(parts[1]), parts[2], parts[3], parts[4], parts[5], 0, time.UTC)
	isDate := parts[1] >= 1 && parts[1] <= 12 && parts[2] >= 1 && parts[2] <= 31 && parts[3] <= 24 && parts[4] < 60 && parts[5] <= 60
	return field.Seconds(field.TimeOf(end) - run), isDate
}

// counted returns the period by its start and length alone.
func (v interval) counted(c *clock) timing {
	other := c.after(v.start, v.count, v.unit)
	return span(min(v.start, other), max(v.start, other), "")
}

// reconcile believes the stated end, unless it looks left over from the message that this one was copied from.
func (v interval) reconcile(c *clock) timing {
	t := v.counted(c)
	if !v.hasEnd || v.end == t.step.Lead || v.count < 0 && v.end == t.step.Start() {
		return t
	}
	reach := 2*t.step.Period + field.Day
	if v.count == 0 { // the end is all that there is to go by
		reach = 366 * field.Day
	}
	switch {
	case v.isOverRuns && v.end < t.step.Lead: // the time of the last run, which the period outlasts
		return t
	case v.end < v.start, v.end > v.start+reach, v.end == 0 && !v.mayEndAtRun:
		t.notes = []string{endLosesNote}
		return t
	case v.isOverRuns || v.count == 0:
		t = span(v.start, v.end, "")
	default:
		t = span(c.after(v.end, -max(v.count, -v.count), v.unit), v.end, "")
	}
	t.notes = []string{endWinsNote}
	return t
}

// verifying returns the timing of a message whose reference time is the verifying time, not the start of its run.
func (v interval) verifying(c *clock) timing {
	t := v.counted(c)
	t.shift = -t.step.Lead
	if v.hasEnd && v.end > 0 && v.end <= t.step.Lead {
		t.shift += v.end
	}
	return t
}
