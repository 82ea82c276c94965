package places

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

var (
	// otherTimeRole counts only where there is no time or date, since "valid" may as well be a flag.
	otherTimeRole = role{
		"valid", "validutc", "utcvalid", "obstime", "observationtime", "observedat", "reporttime", "datetimeutc", "utcdatetime",
		"timestamputc", "utctime", "dateutc", "utc", "messdatum", "localtime", "timelocal", "localdatetime", "datetimelocal", "观测时间",
	}
	yearRole   = role{"year", "yyyy", "yr", "年"}
	monthRole  = role{"month", "mon", "mo", "月"}
	dayRole    = role{"day", "dy", "日"}
	hourRole   = role{"hour", "hr", "hh", "时"}
	minuteRole = role{"minute", "mn", "分"}
)

// timeColumns are the columns that together give each row's time. Either kind may be absent.
type timeColumns struct {
	// date is a date, or a year, a month and a day.
	date []*column
	// clock is a whole time or a time of day, or an hour and perhaps a minute.
	clock    []*column
	isByHour bool
	// hasMinutes is set if times of day that are bare numbers have minutes, as 930 has.
	hasMinutes bool
}

func present(columns ...*column) []*column {
	return slices.DeleteFunc(columns, func(c *column) bool { return c == nil })
}

func (t *table) timeColumns() (found timeColumns) {
	date, clock := t.find(dateRole), t.find(timeRole)
	if date == nil && clock == nil {
		clock = t.find(otherTimeRole)
	}
	found.date, found.clock = present(date), present(clock)
	if date == nil && (clock == nil || slices.ContainsFunc(clock.cells, isTimeOfDay)) {
		day := t.find(dayRole)
		if day != nil && len(cmp.Or(day.cells...)) >= len("20060102") { // as in daily summaries
			found.date = present(day)
		} else if parts := present(t.find(yearRole), t.find(monthRole), day); len(parts) == 3 {
			found.date = parts
		}
	}
	hour := t.find(hourRole)
	if clock == nil && hour != nil && len(found.date) > 0 && !slices.ContainsFunc(found.date[0].cells, hasClock) {
		found.clock, found.isByHour = present(hour, t.find(minuteRole)), true
	}
	found.hasMinutes = len(found.clock) == 1 && slices.ContainsFunc(found.clock[0].cells, func(cell string) bool { return len(cell) > 2 })
	return found
}

func isTimeOfDay(cell string) bool {
	colon := strings.IndexByte(cell, ':')
	return colon == 1 || colon == 2 || cell != "" && len(cell) <= 4
}

func hasClock(date string) bool {
	_, notNumber := strconv.Atoi(date)
	return strings.Contains(date, ":") || notNumber == nil && len(date) > len("20060102")
}

func (c timeColumns) all() []*column { return slices.Concat(c.date, c.clock) }

// joined returns a column of whole times, or nil if there are none.
func (c timeColumns) joined() *column {
	all := c.all()
	if len(all) < 2 {
		return cmp.Or(all...)
	}
	var names []string
	for _, part := range all {
		names = append(names, part.name)
	}
	whole := &column{name: strings.Join(names, " and "), cells: make([]string, len(all[0].cells))}
	for row := range whole.cells {
		whole.cells[row] = c.at(row)
	}
	return whole
}

func (c timeColumns) at(row int) string {
	date := c.date[0].cells[row]
	if len(c.date) == 3 {
		date = fmt.Sprintf("%s-%02s-%02s", date, c.date[1].cells[row], c.date[2].cells[row])
	}
	if len(c.clock) == 0 {
		return date
	}
	clock := c.clock[0].cells[row]
	number, notNumber := strconv.ParseUint(clock, 10, 16)
	switch {
	case !c.isByHour && !isTimeOfDay(clock):
		return clock
	case notNumber != nil:
	case len(c.clock) == 2:
		clock = fmt.Sprintf("%02s:%02s", clock, c.clock[1].cells[row])
	case c.hasMinutes:
		clock = fmt.Sprintf("%02d:%02d", number/100, number%100)
	default:
		clock = fmt.Sprintf("%02s:00", clock)
	}
	return date + " " + clock
}
