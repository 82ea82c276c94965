package netcdf

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/source"
)

var secondsIn = func() map[string]float64 {
	all := map[string]float64{}
	for seconds, names := range map[float64]string{
		1e-9: "nanosecond ns", 1e-6: "microsecond us", 1e-3: "millisecond msec ms", 1: "second sec s",
		60: "minute min", 3600: "hour hr h", 86400: "day d", 7 * 86400: "week",
	} {
		for name := range strings.FieldsSeq(names) {
			all[name], all[name+"s"] = seconds, seconds
		}
	}
	return all
}()

// parseSpanUnit returns the seconds in a unit such as "hours".
func parseSpanUnit(unit string) (float64, error) {
	unit = strings.ToLower(strings.TrimSpace(unit))
	if seconds, ok := secondsIn[unit]; ok {
		return seconds, nil
	}
	if monthsIn(unit) != 0 {
		return 0, fault.Unsupported.Errorf("it counts in %q, which have no fixed length: write it in days or hours", unit)
	}
	return 0, fault.Invalid.Errorf("%q is not a unit of time, such as seconds, minutes, hours or days", unit)
}

// toSeconds multiplies a value by its unit, and reports whether the result is in range. It rounds to a second, or to a
// minute if the value was a float32 too coarse for seconds.
func toSeconds(value, unit float64, wasFloat32 bool) (field.Seconds, bool) {
	seconds := value * unit
	if coarse := math.Abs(seconds) > 1<<23; coarse && wasFloat32 && value != math.Trunc(value) {
		seconds = 60 * math.Round(seconds/60)
	}
	return field.Seconds(math.Round(seconds)), math.Abs(seconds) <= float64(field.MaxSeconds)
}

// clock turns the numbers of a time coordinate into times.
type clock struct {
	// One of these is set: the seconds in the unit, the months in the unit, or the digits of a number that spells a date.
	unit           float64
	months, digits int
	// origin is the reference date in the local time of zone, held as if it were UTC.
	origin field.Time
	zone   *time.Location
	// isJulian is set if the calendar is labelled julian. Such dates are taken as Gregorian ones; see checkModern.
	isJulian bool
}

var (
	sinceSyntax = regexp.MustCompile(`(?i)^\s*(\w+)\s+since\s+(.*?)\s*$`)
	dateSyntax  = regexp.MustCompile(`(?i)^(\d{1,4})[-/ ](\d{1,2})(?:[-/ ](\d{1,2}))?` +
		`(?:(?:[T_]|\s+)(\d{1,2})(?::\s?(\d{1,2})(?::\s?(\d{1,2}(?:\.\d*)?))?)?)?` +
		`(?:\s*(Z|UTC|GMT)?\s*([+-]\d{1,2}(?::?\d\d)?)?|\s+(\d{1,2}:\d\d))$`)
)

func isTimeUnit(units string) bool { return sinceSyntax.MatchString(units) || dateDigits[units] != 0 }

// parseClock reads units such as "hours since 1900-01-01". Zone, if not nil, is for units that state none.
func parseClock(units, calendar string, zone *time.Location) (c clock, err error) {
	parts := sinceSyntax.FindStringSubmatch(units)
	switch {
	case dateDigits[units] != 0:
		c = clock{digits: dateDigits[units], zone: zone}
	case parts == nil:
		return c, fault.Invalid.Errorf("its units are %q, which name no date as \"hours since 2024-01-31\" does", units)
	default:
		c.months = monthsIn(parts[1])
	}
	julianUntil, err := julianEnd(calendar, c.months != 0)
	if err != nil || parts == nil {
		return c, err
	}
	if c.months != 0 {
		months := c.months
		c, err = parseDate(parts[2], time.Time{}, zone)
		c.months = months
		return c, err
	}
	unit, err := parseSpanUnit(parts[1])
	if err != nil {
		return c, err
	}
	c, err = parseDate(parts[2], julianUntil, zone)
	if c.unit, c.isJulian = unit, julianUntil.After(reform); c.isJulian {
		c.origin = c.origin.Add(-julianLag)
	}
	return c, err
}

// read returns the time that a number stands for. For a missing number, it returns the constant unknown.
func (c clock) read(number float64, wasFloat32 bool) (field.Time, error) {
	span, ok := toSeconds(number, c.unit, wasFloat32)
	switch {
	case !ok:
		return unknown, nil
	case c.digits != 0:
		wall, err := spelledDate(number, c.digits, wasFloat32)
		return c.at(field.Seconds(wall)), err
	case c.months != 0:
		months, err := wholeMonths(number, c.months)
		return c.at(field.Seconds(addMonths(c.origin, months) - c.origin)), err
	case c.isJulian:
		return c.at(span), checkModern(c.at(span))
	}
	return c.at(span), nil
}

// parseDate returns a clock that starts at a date. Dates before julianUntil are in the Julian calendar.
func parseDate(text string, julianUntil time.Time, zone *time.Location) (clock, error) {
	invalid := fault.Invalid.Errorf("%q is not a date such as 2024-01-31 18:00:00", text)
	parts := dateSyntax.FindStringSubmatch(text)
	if parts == nil {
		return clock{}, invalid
	}
	var n [6]int
	for i := range n {
		number, _ := strconv.ParseFloat(parts[i+1], 64)
		n[i] = int(math.Round(number))
	}
	year, month, day := n[0], n[1], n[2]
	if parts[3] == "" {
		day = 1
	}
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if !dateExists(year, time.Month(month), day, julianUntil) || n[3] > 24 || n[4] > 59 || n[5] > 60 {
		return clock{}, invalid
	}
	if !julianUntil.IsZero() && date.Before(julianUntil) {
		// The Julian calendar falls a day further behind after each February that has a leap day only in it.
		if month <= 2 {
			year--
		}
		date = date.AddDate(0, 0, year/100-year/400-2)
	}
	c := clock{origin: field.TimeOf(date).Add(field.Seconds(n[3]*3600 + n[4]*60 + n[5])), zone: zone}
	if stated := parts[8] + parts[9]; stated != "" {
		var err error
		if c.zone, err = source.Zone(stated).Location(); err != nil {
			return clock{}, invalid
		}
	} else if parts[7] != "" {
		c.zone = time.UTC
	}
	return c, nil
}

// at returns the time that lies span after the origin.
func (c clock) at(span field.Seconds) field.Time {
	if c.zone == nil {
		return c.origin.Add(span)
	}
	wall := c.origin.Add(span).UTC()
	return field.TimeOf(time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), 0, c.zone))
}
