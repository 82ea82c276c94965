package netcdf

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
)

// The first answers agree with those of the Python package cftime.
var clockCases = []struct {
	units, calendar string
	value           float64
	want            string
}{
	{"hours since 1900-01-01 00:00:00.0", "gregorian", 1062108, "2021-03-01T12:00:00Z"},
	{"hours since 1-1-1 00:00:0.0", "", 17067072, "1948-01-01T00:00:00Z"},
	{"hours since 0001-01-01", "proleptic_gregorian", 17067072, "1948-01-03T00:00:00Z"},
	{"seconds since 1970-01-01T00:00:00Z", "standard", -1.5e9, "1922-06-20T21:20:00Z"},
	{"Minutes since 2024-01-31 08:00 +08:00", "", 15, "2024-01-31T00:15:00Z"},
	{"seconds since 1992-10-8 15:15:42 -6:00", "", 0, "1992-10-08T21:15:42Z"},
	{"days since 2024-02-28 00:00:00 0:00", "", 1.25, "2024-02-29T06:00:00Z"},
	{"nanoseconds since 1970-01-01 00:00:00 UTC", "", 1.7e18, "2023-11-14T22:13:20Z"},
	// CF's standard calendar is the Julian one until 4 October 1582, and the next day is 15 October.
	{"days since 1582-10-04", "standard", 1, "1582-10-15T00:00:00Z"},
	{"days since 1582-10-15", "standard", 1, "1582-10-16T00:00:00Z"},
	{"days since 1582-10-04", "proleptic_gregorian", 1, "1582-10-05T00:00:00Z"},
	{"days since 1500-02-29", "standard", 30169, "1582-10-15T00:00:00Z"},
	// The rest are dates as their producers mean them.
	{"days since 1900-02-29", "julian", 1, "1900-03-01T00:00:00Z"},
	{"months since 2000-01-01", "all_leap", 14, "2001-03-01T00:00:00Z"},
	{"months since 2000-01-01", "366_day", 14, "2001-03-01T00:00:00Z"},
	{"seconds since 1980-01-06 00:00:00 UTC", "julian", 1389312000, "2024-01-15T00:00:00Z"},
	{"days since 0001-01-01", "JULIAN", 738914, "2024-01-15T00:00:00Z"},
	{"day as %Y%m%d.%f", "proleptic_gregorian", 20240229.0416666667, "2024-02-29T01:00:00Z"},
	{"month as %Y%m.%f", "", 202402, "2024-02-01T00:00:00Z"},
	{"year as %Y.%f", "", 2024, "2024-01-01T00:00:00Z"},
	{"months since 1960-01-01", "360", 769, "2024-02-01T00:00:00Z"},
	{"months since 2024-01-31 12:00", "", 1, "2024-02-29T12:00:00Z"},
	{"years since 2000-07-01", "", -2, "1998-07-01T00:00:00Z"},
}

func TestClocks(t *testing.T) {
	for _, c := range clockCases {
		clock, err := parseClock(c.units, c.calendar, nil)
		require.NoError(t, err)
		at, err := clock.read(c.value, false)
		require.NoError(t, err)
		assert.Equal(t, c.want, at.String(), c.units)
	}
	for units, cause := range map[string]string{
		"hours since 2023-02-29": "not a date", "hours since 2024-01-31 CST": "not a date",
		"metres since 2000-01-01": "not a unit of time", "hours": "name no date",
	} {
		_, err := parseClock(units, "", nil)
		assert.ErrorContains(t, err, cause)
	}
}

func TestDatesThatACalendarLacksAreRefused(t *testing.T) {
	for _, c := range [][2]string{
		{"1582-10-05", "standard"}, {"1582-10-14", "standard"}, {"1700-02-29", "standard"}, {"1501-02-29", "standard"},
		{"0000-01-01", "standard"}, {"1500-02-29", "proleptic_gregorian"}, {"1900-02-30", "julian"}, {"2024-13-01", ""},
	} {
		_, err := parseClock("days since "+c[0], c[1], nil)
		assert.ErrorContains(t, err, "not a date", c)
	}
}

func TestTheDaysOfAModelsCalendarAreRefused(t *testing.T) {
	for _, calendar := range []string{"NOLEAP", "365_day", "all_leap", "366_day", "360_day", "none"} {
		_, err := parseClock("days since 2000-01-01", calendar, nil)
		assert.ErrorContains(t, err, "not the real one", calendar)
	}
}

func TestNumbersThatAreNoDates(t *testing.T) {
	for _, c := range []struct {
		units, calendar string
		value           float64
		cause           string
	}{
		{"months since 2000-01-01", "", 0.5, "no fixed length"},
		{"days since 1500-01-01", "julian", 0, "from March 1900"},
		{"day as %Y%m%d.%f", "", 20230229, "does not spell a date"},
	} {
		clock, err := parseClock(c.units, c.calendar, nil)
		require.NoError(t, err)
		_, err = clock.read(c.value, false)
		assert.ErrorContains(t, err, c.cause)
	}
}

func TestAZoneThatIsGivenYieldsToOneThatIsStated(t *testing.T) {
	beijing := time.FixedZone("", 8*3600)
	for units, want := range map[string]string{"hours since 2024-01-31 08:00": "2024-01-31T01:00:00Z", "hours since 2024-01-31 08:00Z": "2024-01-31T09:00:00Z"} {
		clock, err := parseClock(units, "", beijing)
		require.NoError(t, err)
		assert.Equal(t, want, clock.at(field.Hour).String())
	}
}

func FuzzParseClock(f *testing.F) {
	for _, c := range clockCases {
		f.Add(c.units, c.calendar)
	}
	f.Fuzz(func(t *testing.T, units, calendar string) {
		if clock, err := parseClock(units, calendar, nil); err != nil {
			assert.NotEqual(t, fault.Internal, fault.KindOf(err))
		} else {
			assert.Positive(t, clock.unit+float64(clock.months+clock.digits))
			assert.Equal(t, clock.at(0).Add(field.Day), clock.at(field.Day))
		}
	})
}
