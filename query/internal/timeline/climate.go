package timeline

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
	"isotach/query/request"
)

// This file groups times for a climatology. Each group is named by a nominal time: its first hour in the leap year 2000.
// For example, March is 2000-03-01T00. So a climatology is stored as an ordinary analysis, and differs only in how a
// valid time finds its field.

// Climate says how times are grouped. A saved climatology has it as an attribute.
type Climate struct {
	// By names the groups. If it has two, the part of the year comes first, as in ["month", "hour"].
	By       []string `json:"by"`
	Timezone string   `json:"timezone,omitzero"`
	zone     *time.Location
}

const (
	byDay, byMonth, bySeason, byHour = "dayofyear", "month", "season", "hour"
	nominalYear, daysOfLeapYear      = 2000, 366
	// ClimateAttribute is the name of that attribute.
	ClimateAttribute = "isotach_climatology"
)

var (
	nominalStart = field.TimeOf(time.Date(nominalYear, time.January, 1, 0, 0, 0, 0, time.UTC))
	seasons      = [...]string{"DJF", "MAM", "JJA", "SON"}
)

// NewClimate checks the names of the groups.
func NewClimate(by []string, timezone string) (_ *Climate, err error) {
	c := &Climate{By: []string{}, Timezone: timezone}
	if c.zone, err = ParseZone(timezone); err != nil {
		return nil, err
	}
	known := []string{byDay, byMonth, bySeason, byHour}
	for _, name := range known {
		if slices.Contains(by, name) {
			c.By = append(c.By, name)
		}
	}
	if by == nil || len(c.By) != len(by) || len(by) > 1 && c.By[1] != byHour {
		return nil, fault.Invalid.Keyf("climatology", `by takes dayofyear, month, season or hour; or one of the first three with hour, as in `+
			`{"by": ["month", "hour"]}; or an empty list, for one group of all times`)
	}
	return c, nil
}

// climateOf returns nil unless the attributes are those of a saved climatology.
func climateOf(attributes map[string]string) *Climate {
	text, found := attributes[ClimateAttribute]
	if !found {
		return nil
	}
	var said Climate
	if json.Unmarshal([]byte(text), &said) != nil {
		return nil
	}
	c, _ := NewClimate(said.By, said.Timezone)
	return c
}

// Attribute returns the value of ClimateAttribute, which is empty for nil.
func (c *Climate) Attribute() string {
	if c == nil {
		return ""
	}
	text, _ := json.Marshal(c) // strings cannot fail
	return string(text)
}

// WithoutClimate returns a dataset's attributes for a result, which need not be a climatology because its source is.
func WithoutClimate(attributes map[string]string) map[string]string {
	if _, found := attributes[ClimateAttribute]; found {
		attributes = maps.Clone(attributes)
		delete(attributes, ClimateAttribute)
	}
	return attributes
}

func (c *Climate) has(name string) bool { return slices.Contains(c.By, name) }

// GroupOf returns the nominal time of a value's group. A value that covers a period counts for the day in which its
// middle lies, so Monday's rain does not count for Tuesday, at whose midnight it ends. In groups by hour, it counts for
// its end.
func (c *Climate) GroupOf(valid field.Time, period field.Seconds) field.Time {
	if !c.has(byHour) {
		valid = valid.Add(-(period + 1) / 2)
	}
	local, month, day, hour := valid.UTC().In(c.zone), time.January, 1, 0
	for _, name := range c.By {
		switch name {
		case byDay:
			day = local.YearDay()
		case byMonth:
			month = local.Month()
		case bySeason:
			month = local.Month()%monthsOfYear/3*3 + 1
		case byHour:
			hour = local.Hour()
		}
	}
	return field.TimeOf(time.Date(nominalYear, month, day, hour, 0, 0, 0, time.UTC))
}

// ParseWindow returns how many days on either side count for a day of the year.
func (c *Climate) ParseWindow(text request.Text) (int, error) {
	if text == "" {
		return 0, nil
	}
	length, err := parseLength("climatology", string(text))
	switch {
	case err != nil:
		return 0, err
	case !c.has(byDay):
		return 0, fault.Invalid.Keyf("climatology", "a window is some days around each day of the year, so it needs dayofyear in by")
	case length%(2*field.Day) != field.Day || length > daysOfLeapYear*field.Day:
		return 0, fault.Invalid.Keyf("climatology", "a window has its own day in the middle, so give an odd number of days up to 365, such as 15d")
	}
	return int(length / field.Day / 2), nil
}

// Around returns the groups from days before the given group to days after it. They wrap round the year.
func Around(group field.Time, days int) []field.Time {
	const year = daysOfLeapYear * field.Day
	return small.Collect(small.CountFrom(int32(-days), int32(days+1)), func(shift int32) field.Time {
		return nominalStart.Add((field.Seconds(group-nominalStart) + field.Seconds(shift)*field.Day + year) % year)
	})
}

// GroupedCalendar returns the calendar of a climatology that has some groups, which ascend.
func (c *Climate) GroupedCalendar(groups []field.Time) *Calendar {
	cal := &Calendar{Timeline: true, Inner: 1, DropInner: true, Series: []Series{{end: len(groups)}}}
	for i, group := range groups {
		at := StoredTime{Run: group}
		cal.StoredTimes, cal.ResultTimes = append(cal.StoredTimes, at), append(cal.ResultTimes, ResultTime{StoredTime: at, Number: i, First: i, end: i + 1})
	}
	c.label(cal)
	return cal
}

// label lays the nominal times of a calendar out along the axes of their groups.
func (c *Climate) label(cal *Calendar) {
	cal.Climate, cal.Groups, cal.Outer = c, []GroupAxis{}, 1
	positions := make([]int, len(cal.ResultTimes))
	for _, name := range c.By {
		numbers := small.Collect(cal.ResultTimes, func(m ResultTime) int32 {
			switch at := m.Valid().UTC(); name {
			case byDay:
				return int32(at.YearDay())
			case byHour:
				return int32(at.Hour())
			default:
				return int32(at.Month())
			}
		})
		present := small.Distinct(slices.Clone(numbers))
		for i, number := range numbers {
			at, _ := slices.BinarySearch(present, number)
			positions[i] = positions[i]*len(present) + at
		}
		cal.Groups = append(cal.Groups, GroupAxis{name, small.Collect(present, func(number int32) any {
			if name == bySeason {
				return seasons[(number-1)/3]
			}
			return number
		})})
		cal.Outer *= len(present)
	}
	cal.index = slices.Repeat([]int32{-1}, cal.Outer)
	for i, at := range positions {
		cal.index[at] = int32(i)
	}
}

// readClimate decides how a request sees a climatology: at valid times, by its groups, or with run as it is stored.
func (t *TimeFinder) readClimate(r *request.Request) error {
	v := t.view
	switch {
	case v.Climate == nil || !r.Run.IsZero():
	case !r.Time.IsZero():
		for _, s := range v.Sources {
			s.answerForAnyTime()
		}
	case r.CombinesTimes() || r.Period != "":
		return fault.Invalid.Keyf("time", "%s is a climatology, which has groups and no times; over, step, period and climatology need it at some valid times", v.Title())
	default:
		t.grouped, t.Rule, v.Step = true, PeriodRule{}, 0
	}
	return nil
}

// normals is what a source needs to answer for any valid time.
type normals struct {
	statistic field.Statistic // as it is stored
	byGroup   map[field.Time]*StoredPeriod
	period    field.Seconds // of the first group
}

// answerForAnyTime makes a climatology's variable readable at any valid time, by looking up that time's group. Only a
// sum keeps its period; other statistics then count as instants.
func (s *Source) answerForAnyTime() {
	if s.View.Climate == nil || s.normals != nil {
		return
	}
	if s.normals = (&normals{statistic: s.Statistic, byGroup: map[field.Time]*StoredPeriod{}, period: Absent}); s.Statistic != field.Sum {
		s.Statistic = field.Instant
	}
}

// findInClimate gives a climatology the times that the request names, or those of a range: each step, hour or day.
func (t *TimeFinder) findInClimate(ctx context.Context) (err error) {
	times, step := t.times.Sorted, t.view.Step
	if step == 0 {
		if step = field.Day; t.view.Climate.has(byHour) {
			step = field.Hour
		}
	}
	if !t.times.Names() {
		if t.times.From == field.MinTime || t.times.To == field.MaxTime {
			return fault.Invalid.Keyf("time", "%s is a climatology, which answers for any time; give the range both its ends", t.view.Title())
		}
		times, err = multiples(step, t.times.From, t.times.To)
	}
	for i := 0; i < len(times) && err == nil; i++ {
		at := StoredTime{Run: times[i]}
		for k := 0; k < len(t.view.Sources) && err == nil; k++ {
			_, err = t.view.Sources[k].inClimate(ctx, Sample{StoredTime: at})
		}
		if err == nil && slices.ContainsFunc(t.view.Sources, func(s *Source) bool { return len(s.last.spans) > 0 }) {
			t.noteSources(at.Run)
			t.Add(at, t.periodsAt(at.Run))
			err = t.charge(ctx)
		}
	}
	if t.series = []Series{{end: len(t.StoredTimes)}}; err == nil && (len(t.StoredTimes) == 0 || len(t.StoredTimes) < len(t.times.Sorted)) {
		return fault.NotFound.Keyf("time", "%s is a climatology by %s, and has no group for a time that was asked for", t.view.Title(), fault.Summarise(t.view.Climate.By))
	}
	return err
}

// inClimate returns a track with the normals for a sample. For a sum it has as many as fill the sample's period, such as
// 7 daily normals for a week.
func (s *Source) inClimate(ctx context.Context, at Sample) (*track, error) {
	n, end := s.normals, at.Valid()
	if n.period == Absent {
		first, err := s.firstFrom(ctx, nominalStart)
		if n.period = 0; err != nil {
			return nil, err
		} else if first != nil {
			n.period = first.Steps[0].Period
		}
	}
	// Days and months vary in length.
	fits := at.Period == n.period || n.period >= field.Day && sameStep(at.Period, n.period)
	length, count := at.Period, 1
	switch {
	case fits:
	case s.Statistic == field.Sum && n.period > 0:
		length, count = n.period, min(maxTerms, max(1, int(at.Period/n.period)))
	case at.Period > 0 && n.period > 0 && n.statistic != field.Mean:
		count = 0 // a day's usual maximum says nothing of an hour's
	}
	s.last = &track{from: end, to: end, analysis: true}
	for i := count - 1; i >= 0; i-- {
		own := end.Add(-field.Seconds(i) * length)
		stored, err := s.normalFor(ctx, s.View.Climate.GroupOf(own, length))
		if err != nil {
			return nil, err
		}
		if stored == nil {
			continue
		}
		made := StoredPeriod{start: own, End: own, Holding: stored.Holding, parts: &[]term{{stored, 1}}}
		if s.Statistic == field.Sum && fits {
			made.start = own.Add(-length)
		} else if s.Statistic == field.Sum {
			made.start = own.Add(-stored.Period())
		}
		s.last.spans = append(s.last.spans, made)
	}
	return s.last, nil
}

// normalFor returns a group's field, or nil. If the climatology has no day 366, it takes day 365 for that.
func (s *Source) normalFor(ctx context.Context, group field.Time) (*StoredPeriod, error) {
	if known, found := s.normals.byGroup[group]; found {
		return known, nil
	}
	var own track
	for holding, err := range s.View.Holdings(ctx, s.FullName, group, group) {
		if err != nil {
			return nil, err
		}
		own.Add(holding)
	}
	switch {
	case len(own.spans) > 0:
		s.normals.byGroup[group] = &own.spans[0]
	case group.UTC().YearDay() == daysOfLeapYear:
		return s.normalFor(ctx, group.Add(-field.Day))
	default:
		s.normals.byGroup[group] = nil
	}
	return s.normals.byGroup[group], nil
}

// CheckAlike refuses to put values of different periods into a climatology.
func CheckAlike(name string, a, b field.Seconds) error {
	if a == b || min(a, b) > field.Day/2 && sameStep(a, b) {
		return nil
	}
	return fault.Invalid.Keyf("climatology", `%s covers both %s and %s, which cannot be compared; make the periods equal with step="%[3]s" or with over`, name, min(a, b), max(a, b))
}
