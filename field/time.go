package field

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"isotach/fault"
	"isotach/internal/small"
)

// Time is a moment in seconds since 1970, UTC.
type Time int64

// The ends of time, for open ranges. Adding any lead to them does not overflow.
const (
	MinTime Time = -1 << 60
	MaxTime Time = 1 << 60
)

// TimeOf drops the fraction of a second from t.
func TimeOf(t time.Time) Time { return Time(t.Unix()) }

// UTC returns the same moment as a time.Time.
func (t Time) UTC() time.Time { return time.Unix(int64(t), 0).UTC() }

// Add returns the time that lies span later.
func (t Time) Add(span Seconds) Time { return t + Time(span) }

func (t Time) String() string {
	if t == Timeless {
		return "static"
	}
	return t.UTC().Format(time.RFC3339)
}

var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15Z07:00", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07",
	"2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02T15", time.DateOnly,
	"20060102T15", "20060102T1504", "20060102", "2006010215", "200601021504", "20060102150405",
}

// ParseTime reads ISO 8601 to any precision from a day down, or YYYYMMDDHH. Without a zone it is UTC.
func ParseTime(text string) (time.Time, error) {
	tidy := strings.Replace(strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(text)), " UTC"), " ", "T", 1)
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, tidy); err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, fault.Invalid.Errorf("%q is not a time: write it like 2027-01-31T12:00 (UTC unless it has an offset) or 2027013112", text)
}

// Seconds is a lead, a period or another span of time.
type Seconds int64

// Common spans.
const (
	Minute Seconds = 60
	Hour           = 60 * Minute
	Day            = 24 * Hour
	// MaxSeconds bounds every span, at about 35,000 years.
	MaxSeconds Seconds = 1 << 40
)

// Hours returns the span in hours.
func (s Seconds) Hours() float64 { return float64(s) / float64(Hour) }

// Compare orders spans.
func (s Seconds) Compare(other Seconds) int { return cmp.Compare(s, other) }

func (s Seconds) String() string {
	switch {
	case s%Hour == 0:
		return strconv.FormatInt(int64(s/Hour), 10) + "h"
	case s%Minute == 0:
		return strconv.FormatInt(int64(s/Minute), 10) + "m"
	}
	return strconv.FormatInt(int64(s), 10) + "s"
}

var (
	spanTerm = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) *([a-z]+) *`)
	// M is a month to pandas and a minute to others. After days or hours it is plainly a minute.
	minuteOrMonth = regexp.MustCompile(`^[-\s\d.]+M\b`)
	spanUnits     = map[string]Seconds{
		"s": 1, "sec": 1, "second": 1, "seconds": 1,
		"m": Minute, "min": Minute, "minute": Minute, "minutes": Minute,
		"h": Hour, "hr": Hour, "hour": Hour, "hours": Hour,
		"d": Day, "day": Day, "days": Day,
	}
)

// ParseSeconds reads a span such as "72h", "15m" or "1d12h". A bare number counts hours.
func ParseSeconds(text string) (Seconds, error) {
	if minuteOrMonth.MatchString(text) {
		return 0, fault.Invalid.Errorf("%q is ambiguous: M is neither minute nor month. Write minutes like 15min, and longer spans in days, like 30d", text)
	}
	total, ok := parseSpan(strings.ToLower(strings.TrimSpace(text)))
	if !ok || math.Abs(total) > float64(MaxSeconds) {
		return 0, fault.Invalid.Errorf("%q is not a span of time: write it like 72h, 15m or 1d12h, or as a number of hours", text)
	}
	return Seconds(math.Round(total)), nil
}

func parseSpan(text string) (seconds float64, ok bool) {
	if hours, isNumber := small.ParseFinite(text); isNumber {
		return hours * float64(Hour), true
	}
	text, negative := strings.CutPrefix(text, "-")
	for ok = text != ""; text != ""; {
		term := spanTerm.FindStringSubmatch(text)
		if term == nil || spanUnits[term[2]] == 0 {
			return 0, false
		}
		count, _ := small.ParseFinite(term[1])
		seconds += count * float64(spanUnits[term[2]])
		text = text[len(term[0]):]
	}
	if negative {
		seconds = -seconds
	}
	return seconds, ok
}
