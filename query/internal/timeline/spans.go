package timeline

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/query/request"
)

// Spans says how time is cut for the key over.
type Spans struct {
	// Name is the length in words, such as 24h or 3mo.
	Name string
	// Length is that of a span, or for months the most that it can be. It is 0 for All.
	Length field.Seconds
	months int
	// All is one span for all selected times of a run or a timeline.
	All bool

	zone         *time.Location
	offset       field.Seconds
	offsetMonths int
	Rolling      bool
	// Single is set where one lead or time was asked for: that is the end of the only span.
	Single bool
	// wantsLocalDays is set if the request has a time zone other than UTC, and no other key that the zone could be meant for.
	wantsLocalDays bool
}

const allTimes, monthsOfYear = "all", 12

var monthsPattern = regexp.MustCompile(`^(-?\d{1,4}) *(?:mo|months?|(y|yr|years?))$`)

// parseMonths reads a text such as 3mo or 1y.
func parseMonths(text string) (months int, ok bool) {
	parts := monthsPattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if parts == nil {
		return 0, false
	}
	if months, _ = strconv.Atoi(parts[1]); parts[2] != "" {
		months *= monthsOfYear
	}
	return months, true
}

func parseSpanLength(text string) (s Spans, err error) {
	if strings.EqualFold(text, allTimes) {
		return Spans{Name: allTimes, All: true}, nil
	}
	if months, ok := parseMonths(text); ok && months > 0 {
		return Spans{Name: strconv.Itoa(months) + "mo", Length: field.Seconds(months)*31*field.Day + field.Hour, months: months}, nil
	}
	if s.Length, err = parseLength("over", text); err != nil {
		return s, fault.Invalid.Errorf("%w; a span may also be 1mo, 3mo, 1y or all", err)
	}
	s.Name = s.Length.String()
	return s, nil
}

// align reads the keys that say where the spans start.
func (s *Spans) align(r *request.Request, zone *time.Location) (err error) {
	s.zone, s.Rolling = zone, r.Rolling
	s.wantsLocalDays = zone.String() != "UTC" && s.AreWholeDays() && !s.Rolling && r.AsOf == "" && r.Climatology == nil && r.Verify == nil && r.Next() == nil
	months, inMonths := parseMonths(string(r.Offset))
	switch {
	case s.All && s.Rolling:
		return fault.Invalid.Keyf("rolling", "needs spans of some length, and all is one span")
	case r.Offset == "":
	case s.Rolling:
		return fault.Invalid.Keyf("offset", "rolling spans end at every time, so they take no offset")
	case inMonths && s.months == 0 && !s.All:
		return fault.Invalid.Keyf("offset", "months shift spans of months or years, and these are of %s", s.Name)
	case inMonths:
		s.offsetMonths = months
	default:
		s.offset, err = field.ParseSeconds(string(r.Offset))
	}
	return fault.Blame("offset", err)
}

// widen turns a single lead or time into the range of the span that ends there.
func (s *Spans) widen(w *timeKeys, timeline bool) {
	longest := s.Length
	if s.wantsLocalDays {
		longest += 2 * field.Hour // the clocks may go back
	}
	switch {
	case s.All:
		return
	case w.times.Form == request.OneValue:
		w.times = request.Choice[field.Time]{Form: request.ValueRange, From: w.times.To.Add(-longest), To: w.times.To}
	case w.leads.Form == request.OneValue && !timeline:
		w.leads = request.Choice[field.Seconds]{Form: request.ValueRange, From: w.leads.To - longest, To: w.leads.To}
	default:
		return
	}
	s.Single = true
}

// firstDay returns the midnight from which the spans count, given a time in the first day of the data.
func (s *Spans) firstDay(origin field.Time) time.Time {
	year, month, day := origin.UTC().In(s.zone).Date()
	if s.months > 0 {
		past := (int(month) - 1 - s.offsetMonths) % s.months
		month, day = month-time.Month((past+s.months)%s.months), 1
	}
	return time.Date(year, month, day, 0, 0, 0, 0, s.zone)
}

// boundary returns the start of the nth span after a midnight. Whole days and months follow the zone's clock.
func (s *Spans) boundary(midnight time.Time, n int) field.Time {
	year, month, day := midnight.Date()
	switch {
	case s.months > 0:
		month += time.Month(n * s.months)
	case s.Length%field.Day == 0:
		day += n * int(s.Length/field.Day)
	default:
		return field.TimeOf(midnight).Add(s.offset + field.Seconds(n)*s.Length)
	}
	return field.TimeOf(time.Date(year, month, day, 0, 0, int(s.offset), 0, s.zone))
}

// startBefore returns the start of a span that may end anywhere. A month before 31 March is the last of February.
func (s *Spans) startBefore(end field.Time) field.Time {
	if s.months == 0 && !s.wantsLocalDays {
		return end.Add(-s.Length)
	}
	local := end.UTC().In(s.zone)
	if s.months == 0 {
		return field.TimeOf(local.AddDate(0, 0, -int(s.Length/field.Day)))
	}
	start := local.AddDate(0, -s.months, 0)
	if start.Day() != local.Day() {
		start = start.AddDate(0, 0, -start.Day())
	}
	return field.TimeOf(start)
}

// resultTimes appends a result time for each span that holds some of a series' stored times. origin lies in the first day.
func (s *Spans) resultTimes(resultTimes []ResultTime, storedTimes []StoredTime, index int, in Series, origin, singleEnd field.Time) []ResultTime {
	own := storedTimes[in.First:in.end]
	after := func(t field.Time) int {
		i, _ := slices.BinarySearchFunc(own, t+1, func(k StoredTime, t field.Time) int { return cmp.Compare(k.Valid(), t) })
		return in.First + i
	}
	add := func(start, end field.Time) int {
		m := ResultTime{Number: len(resultTimes), Series: index, Length: field.Seconds(end - start), First: after(start), end: after(end)}
		if s.All {
			m.First = in.First
		}
		if m.First < m.end {
			run := storedTimes[m.end-1].Run
			m.StoredTime = StoredTime{run, field.Seconds(end - run)}
			resultTimes = append(resultTimes, m)
		}
		return m.end
	}
	switch {
	case s.All:
		add(own[0].Valid(), own[len(own)-1].Valid())
	case s.Single:
		add(s.startBefore(singleEnd), singleEnd)
	case s.Rolling:
		for _, t := range own {
			add(s.startBefore(t.Valid()), t.Valid())
		}
	default:
		midnight := s.firstDay(origin)
		zero := s.boundary(midnight, 0)
		for i := after(zero); i < in.end; {
			valid := storedTimes[i].Valid()
			n := max(0, int(int64(valid-zero)/int64(s.Length))-1)
			for s.boundary(midnight, n+1) < valid {
				n++
			}
			i = add(s.boundary(midnight, n), s.boundary(midnight, n+1))
		}
	}
	return resultTimes
}

// AreWholeDays reports whether each span has a date.
func (s *Spans) AreWholeDays() bool { return s.months > 0 || !s.All && s.Length%field.Day == 0 }

// DateOf returns the first local date of the span that ends at a time, as its midnight in UTC. A day that an offset
// shifts keeps its date. A span that may end anywhere takes the date on which most of its first day lies.
func (s *Spans) DateOf(end field.Time) field.Time {
	const noon = 12 * field.Hour
	var local time.Time
	switch {
	case s.Single || s.Rolling:
		local = s.startBefore(end).Add(noon - 1).UTC().In(s.zone)
	case s.months > 0:
		local = end.Add(noon-s.offset).UTC().In(s.zone).AddDate(0, -s.months, 0)
	default:
		local = end.Add(noon - s.offset - s.Length).UTC().In(s.zone)
	}
	year, month, day := local.Date()
	return field.TimeOf(time.Date(year, month, day, 0, 0, 0, 0, time.UTC))
}
