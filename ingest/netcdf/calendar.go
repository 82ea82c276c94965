package netcdf

import (
	"math"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
)

// From March 1900 to February 2100, the Julian calendar has the leap years of the Gregorian one, and lags it by 13 days.
const julianLag = 13 * field.Day

var (
	reform      = time.Date(1582, 10, 15, 0, 0, 0, 0, time.UTC)
	modernStart = time.Date(1900, 3, 1, 0, 0, 0, 0, time.UTC)
	modernEnd   = time.Date(2100, 3, 1, 0, 0, 0, 0, time.UTC)
)

// julianEnd returns the date before which a calendar's dates are Julian, or zero if none are. A model's calendar, such
// as 360_day, is accepted only for times that count months, since its days are not the real ones.
func julianEnd(calendar string, countsMonths bool) (time.Time, error) {
	switch calendar = strings.ToLower(calendar); calendar {
	case "", "standard", "gregorian":
		return reform, nil
	case "julian":
		return modernEnd, nil
	case "proleptic_gregorian":
		return time.Time{}, nil
	case "360", "360_day", "365_day", "noleap", "366_day", "all_leap":
		if countsMonths {
			return time.Time{}, nil
		}
	}
	return time.Time{}, fault.Unsupported.Errorf("its calendar is %s, which is not the real one, so its dates are no real times", calendar)
}

// dateExists reports whether a date is in the calendar that is Julian before julianUntil, and Gregorian from then on.
func dateExists(year int, month time.Month, day int, julianUntil time.Time) bool {
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if !julianUntil.IsZero() && date.Before(julianUntil) {
		switch {
		case year == 0:
			return false
		case julianUntil.Equal(reform) && year == 1582 && month == time.October && day > 4: // The reform skipped these days.
			return false
		case month == time.February && day == 29:
			return year%4 == 0
		}
	}
	return date.Month() == month && date.Day() == day
}

// checkModern refuses a date labelled julian unless it is modern. NASA's IMERG and NOAA's FV3 give that label to
// ordinary dates, but an old date may really be Julian.
func checkModern(at field.Time) error {
	if at.UTC().Before(modernStart) || !at.UTC().Before(modernEnd) {
		return fault.Unsupported.Errorf("its calendar is julian, which is read only for dates from March 1900 to February 2100")
	}
	return nil
}

// monthsIn returns 1 for a unit of months, 12 for years, and 0 for any other.
func monthsIn(unit string) int {
	return map[string]int{"month": 1, "year": 12}[strings.TrimSuffix(strings.TrimPrefix(strings.ToLower(unit), "calendar_"), "s")]
}

// wholeMonths returns count times months, and refuses a result that is not a whole number.
func wholeMonths(count float64, months int) (int, error) {
	const mostMonths = 12 * 10_000
	total := count * float64(months)
	if total != math.Trunc(total) || math.Abs(total) > mostMonths {
		return 0, fault.Unsupported.Errorf("%v is no whole number of months, which have no fixed length: write it in days or hours", total)
	}
	return int(total), nil
}

// addMonths adds calendar months. If the new month is too short for the day, it takes the last day.
func addMonths(from field.Time, months int) field.Time {
	to := from.UTC().AddDate(0, months, 0)
	if to.Day() != from.UTC().Day() {
		to = to.AddDate(0, 0, -to.Day())
	}
	return field.TimeOf(to)
}

// nextWholeMonth returns the start of a time's month if the time is on its first day, and otherwise the start of the
// next month.
func nextWholeMonth(from field.Time) field.Time {
	year, month, day := from.UTC().Date()
	if day > 1 {
		month++
	}
	return field.TimeOf(time.Date(year, month, 1, 0, 0, 0, 0, time.UTC))
}

// dateDigits lists the units in which CDO and ICON spell dates as numbers, such as 20240131.5, each with its count of
// digits before the point.
var dateDigits = map[string]int{"day as %Y%m%d.%f": 8, "month as %Y%m.%f": 6, "year as %Y.%f": 4}

// spelledDate reads a number that spells a date. Its fraction is a part of the day, the month or the year.
func spelledDate(number float64, digits int, wasFloat32 bool) (field.Time, error) {
	if wasFloat32 && number > 1<<24 {
		return 0, fault.Invalid.Errorf("it spells dates in float32, which is too coarse to tell days apart")
	}
	whole, fraction := math.Modf(number)
	date := int(min(whole, 1e9))
	for range (8 - digits) / 2 {
		date = 100*date + 1
	}
	year, month, day := date/10000, time.Month(date/100%100), date%100
	start := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if year < 1 || year > 9999 || start.Month() != month || start.Day() != day {
		return 0, fault.Invalid.Errorf("%f does not spell a date", number)
	}
	end := map[int]time.Time{8: start.AddDate(0, 0, 1), 6: start.AddDate(0, 1, 0), 4: start.AddDate(1, 0, 0)}[digits]
	return field.TimeOf(start).Add(field.Seconds(math.Round(fraction * end.Sub(start).Seconds()))), nil
}
