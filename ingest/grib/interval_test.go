package grib

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The reference time is 2024-01-31T12:00, and so is the stated end unless a case changes it.
func TestPeriodsAsProducersWriteThem(t *testing.T) {
	const ndfd = "centre=8 template=8 process=2 param=4 typeOfTimeIncrement=255 length=12 "
	const sum = rain + "template=8 process=1 "
	const nextDay = "endMonth=2 endDay=1 "
	for name, c := range map[string]struct {
		edition          int
		keys, want, note string
	}{
		"all agree":                    {2, sum + "forecastTime=3 length=6 endHour=21", "31T12 9h 6h", ""},
		"the forecast time is the end": {2, ndfd + "forecastTime=2 endHour=14", "31T12 2h 12h", endWinsNote},
		"under way":                    {2, ndfd + "forecastTime=0 endHour=18", "31T12 6h 12h", endWinsNote},
		"just over":                    {2, ndfd + "forecastTime=0", "31T12 0h 12h", endWinsNote},
		"under way at any centre":      {2, sum + "forecastTime=0 length=24 endHour=18", "31T12 6h 24h", endWinsNote},
		"a later end":                  {2, sum + "forecastTime=0 length=6 " + nextDay + "endHour=0", "31T12 12h 6h", endWinsNote},
		"no length":                    {2, sum + "forecastTime=3 length=0 endHour=18", "31T12 6h 3h", endWinsNote},
		"a missing length":             {2, sum + "forecastTime=3 length=4294967295 endHour=18", "31T12 6h 3h", endWinsNote},
		"an observed sum":              {2, sum + "reference=3 forecastTime=0 length=24", "31T12 0h 24h", endWinsNote},
		"an end never filled in":       {2, sum + "forecastTime=0 length=6", "31T12 6h 6h", endLosesNote},
		"an end before the start":      {2, sum + "forecastTime=6 length=6 endHour=13", "31T12 12h 6h", endLosesNote},
		"another run's end":            {2, sum + "forecastTime=0 length=6 endMonth=3", "31T12 6h 6h", endLosesNote},
		"an end that is no date":       {2, sum + "forecastTime=0 length=6 endMonth=0", "31T12 6h 6h", ""},
		"the last of several runs":     {2, sum + "typeOfTimeIncrement=1 forecastTime=0 length=12 endHour=18", "31T12 12h 12h", ""},

		"a start before the run":     {2, sum + "forecastTime=-7 length=23 " + nextDay + "endHour=4", "31T12 16h 23h", ""},
		"in two's complement":        {2, sum + "forecastTime=-2147483641 length=23 " + nextDay + "endHour=4", "31T12 16h 23h", ""},
		"minus one":                  {2, sum + "forecastTime=-2147483647 length=23 " + nextDay + "endHour=10", "31T12 22h 23h", ""},
		"a negative length":          {2, sum + "forecastTime=9 length=2147483654 endHour=21", "31T12 9h 6h", ""},
		"back to the stated end":     {2, sum + "forecastTime=9 length=4294967290 endHour=15", "31T12 9h 6h", ""},
		"a length of the wrong sign": {2, sum + "forecastTime=-7 length=4294967273 " + nextDay + "endHour=4", "31T12 16h 23h", endWinsNote},

		"verifying time":               {2, "reference=2 forecastTime=6", "31T06 6h 0h", ""},
		"verifying at the end":         {2, sum + "reference=2 forecastTime=6 length=3", "31T03 9h 3h", ""},
		"verifying from the start":     {2, sum + "reference=2 forecastTime=6 length=3 endHour=15", "31T06 9h 3h", ""},
		"verifying, called an instant": {2, rain + "reference=2 forecastTime=6", "31T06 6h 6h", ""},

		"ERA5":                  {1, "marsClass=ea table=128 code=228 range=4 P1=5 P2=6", "31T12 6h 1h", ""},
		"ERA5-Land":             {1, "marsClass=l5 table=128 code=228 range=4 P1=5 P2=6", "31T12 6h 6h", ""},
		"ERA5-Land's edition 2": {2, "setLocalDefinition=1 marsClass=l5 category=1 param=52 template=8 process=1 forecastTime=5 length=1 endHour=18", "31T12 6h 6h", ""},
		"GFS' bucket":           {1, "centre=7 table=2 code=61 range=4 P1=6 P2=9", "31T12 9h 3h", ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := decode(t, c.edition, shorthand.Replace(c.keys), nil)
			assert.Equal(t, c.want, fmt.Sprint(f.Run.UTC().Format("02T15"), " ", f.Lead, " ", f.Period))
			if c.note == "" {
				assert.Empty(t, f.Notes)
			} else {
				assert.Equal(t, []string{c.note}, f.Notes)
			}
		})
	}
}

func TestAPeriodIsAssumedWhereNothingGivesIt(t *testing.T) {
	assert.True(t, decode(t, 2, shorthand.Replace(rain+"forecastTime=9"), nil).PeriodIsAssumed)
	assert.False(t, decode(t, 2, shorthand.Replace(rain+"template=8 process=1 length=9"), nil).PeriodIsAssumed)
	assert.False(t, decode(t, 1, shorthand.Replace("table=128 code=228 P1=9"), nil).PeriodIsAssumed)
}
