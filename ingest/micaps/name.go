package micaps

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/micaps/diamond"
	"isotach/ingest/micaps/mdfs"
	"isotach/ingest/source"
)

// GridName is YYMMDDHH.FFF in Beijing time, with minutes and seconds where the run has them. The lead is whole hours.
func GridName(run field.Time, lead field.Seconds) string {
	layout := "06010215"
	if run%60 != 0 {
		layout += "0405"
	} else if run%3600 != 0 {
		layout += "04"
	}
	return fmt.Sprintf("%s.%03d", run.UTC().In(mdfs.Beijing).Format(layout), lead/field.Hour)
}

// StationsName is YYYYMMDDHHMMSS.000 in Beijing time.
func StationsName(at field.Time) string {
	return at.UTC().In(mdfs.Beijing).Format("20060102150405") + ".000"
}

// named is what a file's name says: the time on a clock of unknown zone, and the lead.
type named struct {
	clock time.Time
	lead  field.Seconds
}

var nameSyntax = regexp.MustCompile(`(?:^|\D)(\d\d)?(\d\d)(\d{6})(?:0000)?\.(\d{3,4})(?:\.\pL\w*)?$`)

// readName returns the zero value for a name that does not end like 17030108.024 or 2017030108.024.
func readName(path string) named {
	parts := nameSyntax.FindStringSubmatch(filepath.Base(path))
	if parts == nil {
		return named{}
	}
	year, _ := strconv.Atoi(parts[1] + parts[2])
	hours, _ := strconv.Atoi(parts[4])
	clock, err := time.Parse("2006010215", strconv.Itoa(diamond.FullYear(year))+parts[3])
	if err != nil {
		return named{}
	}
	return named{clock, field.Seconds(hours) * field.Hour}
}

// when is the time of a diamond file, and the flags that it took.
type when struct {
	run  field.Time
	lead field.Seconds
	used source.Flags
}

// timing works out the run and the lead of a diamond file, from its header and its name.
func timing(file source.File, h diamond.Header, leadHours float64) (when, error) {
	name, hour := readName(file.Name), float64(h.Hour)
	if isSwapped := hour > 24 || name.clock.Equal(h.Day.Add(hours(leadHours))) && name.lead.Hours() == hour; isSwapped && h.Type >= diamond.Scalar {
		hour, leadHours = leadHours, hour
	}
	if hour < 0 || hour > 24 || leadHours < 0 || leadHours > maxLeadHours {
		return when{}, fault.Invalid.Errorf("its header is damaged: it gives the hour %v and the lead %v", hour, leadHours)
	}
	clock, lead := h.Day.Add(hours(hour)), field.Seconds(hours(leadHours).Round(time.Second)/time.Second)
	zone, err := file.Timezone.Location()
	if err != nil {
		return when{}, err
	}

	ahead, used := name.clock.Sub(clock), source.TimezoneFlag
	switch {
	case lead == 0 && name.lead > 0 && ahead == -hours(name.lead.Hours()):
		clock, lead = name.clock, name.lead // the header has the valid time
	case ahead == 8*time.Hour && (lead == 0 || lead == name.lead):
		zone, lead = time.UTC, name.lead // the name is in Beijing time, and the header in UTC
		used = file.Timezone.Agreeing(clock) | file.Timezone.Agreeing(clock.In(mdfs.Beijing))
	case lead > 0:
	case name.lead > 0 && (ahead == 0 || ahead == -8*time.Hour):
		lead = name.lead
	case file.Lead != nil:
		lead, used = *file.Lead, used|source.LeadFlag
	case name.lead > 0:
		return when{}, fault.Invalid.Errorf("its name says %s and a lead of %s, but its header says %s and none: give --lead, counted from the header's time",
			name.clock.Format(clockLayout), name.lead, clock.Format(clockLayout))
	}
	if zone == nil {
		return when{}, fault.Invalid.Errorf("a diamond file does not say its time zone, and its time %s may be Beijing time or UTC: give --timezone +08:00 or --timezone UTC",
			clock.Format(clockLayout))
	}
	return when{field.TimeOf(time.Date(clock.Year(), clock.Month(), clock.Day(), clock.Hour(), clock.Minute(), 0, 0, zone)), lead, used}, nil
}

const clockLayout = "2006-01-02 15:04"

// maxLeadHours is over a century.
const maxLeadHours = 1e6

func hours(count float64) time.Duration { return time.Duration(count * float64(time.Hour)) }

var stampSyntax = regexp.MustCompile(`\d{8,}`)

// Stamp is a time in a file's name, and where it stands.
type Stamp struct {
	Time       field.Time
	Start, End int
}

// Stamps returns the Beijing times that the first long number in a name may stand for, the likeliest first.
func Stamps(name string) (stamps []Stamp) {
	span := stampSyntax.FindStringIndex(name)
	if span == nil {
		return nil
	}
	digits := name[span[0]:span[1]]
	year, _ := strconv.Atoi(digits[:2])
	century := diamond.FullYear(year) / 100
	readings := []string{strconv.Itoa(century) + digits, strconv.Itoa(19+20-century) + digits}
	if len(digits) >= 10 && (year == 19 || year == 20) {
		readings = slices.Insert(readings, 0, digits)
	}
	const layout = "20060102150405"
	for _, text := range readings {
		if t, err := time.ParseInLocation(layout[:min(len(text), len(layout))], text, mdfs.Beijing); err == nil {
			stamps = append(stamps, Stamp{field.TimeOf(t), span[0], span[1]})
		}
	}
	return stamps
}
