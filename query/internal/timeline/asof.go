package timeline

import (
	"strconv"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
)

// AsOf says what a request may know. The zero value knows everything.
type AsOf struct {
	fixed time.Time
	// relative gives the cutoff for each valid time; nil if there is one for all.
	relative func(valid field.Time) time.Time
}

// cutoff returns the latest time of availability that counts, or the zero time if all do.
func (a *AsOf) cutoff(valid field.Time) time.Time {
	if a.relative != nil {
		return a.relative(valid)
	}
	return a.fixed
}

// knows reports whether something that became available at t is within a fixed cutoff.
func (a *AsOf) knows(t time.Time) bool { return a.fixed.IsZero() || !t.After(a.fixed) }

func ParseAsOf(text string, zone *time.Location, o *Over) (AsOf, error) {
	text = strings.TrimSpace(text)
	if text == "" || text == "now" {
		return AsOf{}, nil
	}
	if days, clock, hasClock := strings.Cut(text, "d@"); hasClock {
		shift, err := strconv.ParseInt(days, 10, 16)
		at, clockErr := time.Parse("15:04", clock)
		if err != nil || clockErr != nil || shift > 0 {
			return AsOf{}, fault.Invalid.Keyf("as_of", "%q is not understood; -1d@10:00 means 10:00 on the day before each valid time", text)
		}
		return AsOf{relative: func(valid field.Time) time.Time {
			year, month, day := valid.UTC().In(zone).Date()
			if o != nil && !o.Rolling {
				// The midnight that ends a daily span counts for the day before. Otherwise it would see a forecast that
				// is a day newer than the rest of its span does.
				_, ahead := valid.UTC().In(zone).Zone()
				year, month, day = valid.Add(field.Seconds(ahead) - o.offset - 1).UTC().Date()
			}
			return time.Date(year, month, day+int(shift), at.Hour(), at.Minute(), 0, 0, zone)
		}}, nil
	}
	if strings.HasPrefix(text, "-") {
		shift, err := field.ParseSeconds(text)
		return AsOf{relative: func(valid field.Time) time.Time { return valid.Add(shift).UTC() }}, fault.Blame("as_of", err)
	}
	fixed, err := field.ParseTime(text)
	if err != nil {
		return AsOf{}, fault.Invalid.Keyf("as_of", "%w; or relative to each valid time, like -36h or -1d@10:00", err)
	}
	// The zero time stands for no cutoff, and must not be reachable by asking for it.
	if fixed.IsZero() {
		fixed = fixed.Add(time.Second)
	}
	return AsOf{fixed: fixed}, nil
}

func ParseZone(name string) (*time.Location, error) {
	if name == "" {
		return time.UTC, nil
	}
	if zone, ok := field.ParseZone(name); ok {
		return zone, nil
	}
	// Python's zones may have names such as CET or Japan.
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, fault.Invalid.Keyf("timezone", "%q is not a time zone; write it like Europe/Berlin or +08:00", name)
	}
	return zone, nil
}

// ParseFixedAsOf reads an as_of that must be one time. It returns the zero time for none.
func ParseFixedAsOf(text string) (time.Time, error) {
	known, err := ParseAsOf(text, time.UTC, nil)
	if known.relative != nil {
		return time.Time{}, fault.Invalid.Keyf("as_of", "give a time: one that is relative is for forecasts")
	}
	return known.fixed, err
}
