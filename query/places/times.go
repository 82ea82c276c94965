package places

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
)

// times reads each row's time, from one column or several.
func (t *table) times() ([]field.Time, error) { return t.parseTimes(t.timeColumns().joined()) }

// parseTimes reads a column of times. It returns an error if c is nil, which means that the table has none.
func (t *table) parseTimes(c *column) ([]field.Time, error) {
	if c == nil {
		return nil, fault.Invalid.Errorf("a column called time is needed, but there are only: %s", t.names())
	}
	if t.dateOrder == "" {
		t.dateOrder = dateOrder(c.cells)
	}
	known := map[string]field.Time{}
	return convert(t, c, func(cell string) (field.Time, error) {
		if moment, ok := known[cell]; ok {
			return moment, nil
		}
		moment, err := parseTime(cell, t.dateOrder)
		known[cell] = moment
		return moment, err
	})
}

var yearLast = regexp.MustCompile(`^(\d\d?)[/-](\d\d?)[/-]\d{4}`)

// dateOrder returns the layout of dates such as 01/02/2027, if a day past the 12th gives it away.
func dateOrder(cells []string) string {
	for _, cell := range cells {
		if len(cell) < 3 || !strings.ContainsAny(cell[:3], "/-") {
			continue
		}
		if parts := yearLast.FindStringSubmatch(cell); parts != nil {
			for i, layout := range []string{"2-1-2006", "1-2-2006"} {
				if number, _ := strconv.Atoi(parts[1+i]); number > 12 {
					return layout
				}
			}
		}
	}
	return ""
}

// endOfDay finds 24:00, with which hourly tables often close a day.
var endOfDay = regexp.MustCompile(`^(.+[ T])24:00(?::00)?(Z|[+-][\d:]+)?$`)

// parseTime reads ISO 8601, and what spreadsheets make of it.
func parseTime(cell, order string) (field.Time, error) {
	if cell == "" {
		return 0, errEmpty
	}
	cell = excerpt(cell)
	if end := endOfDay.FindStringSubmatch(cell); end != nil {
		start, err := parseTime(end[1]+"00:00"+end[2], order)
		return start.Add(field.Day), err
	}
	// Seconds since 1970 have as many digits as YYYYMMDDHH, and would pass for a year before 1900.
	_, notNumber := strconv.Atoi(cell)
	text := strings.ToUpper(strings.ReplaceAll(cell, "/", "-"))
	if moment, err := field.ParseTime(text); err == nil && (notNumber != nil || moment.Year() >= 1900) {
		return field.TimeOf(moment), nil
	}
	if order == "" && yearLast.MatchString(cell) {
		return 0, fmt.Errorf("%q could have the day or the month first: write the year first, as in 2027-01-31", cell)
	}
	for _, date := range []string{cmp.Or(order, time.DateOnly), "2006-1-2", "2.1.2006", "2 Jan 2006", "2-Jan-2006", "20060102", "2006年1月2日"} {
		for _, clock := range []string{"", " 15:04", " 15:04:05", " 3:04 PM", " 3:04:05 PM"} {
			if moment, err := time.Parse(date+clock, text); err == nil {
				return field.TimeOf(moment), nil
			}
		}
	}
	return 0, fmt.Errorf("%q is not a time such as 2027-01-31 12:00 (UTC unless it has an offset)", cell)
}
