package micaps

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"isotach/field"
	"isotach/ingest/source"
)

// A header says nothing of periods, differences or vectors, so they are known by the names of MICAPS4's folders.

// words matches whole words of a name whose folders are joined by slashes.
func words(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:^|[/_-])(?:` + pattern + `)(?:$|[/_-])`)
}

// wholeFolder matches one folder of such a name.
func wholeFolder(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:^|/)(?:` + pattern + `)(?:$|/)`)
}

type statisticName struct {
	name      *regexp.Regexp
	statistic field.Statistic
	// unit is that of the period, if the pattern's group holds one.
	unit     field.Seconds
	sinceRun bool
}

// statisticNames are tried in order.
var statisticNames = []statisticName{
	{name: words(`(?:RAINC?|SNOW)(\d{1,3})`), statistic: field.Sum, unit: field.Hour},
	{name: words(`(?:RAIN|APCP)_(\d{1,3})MIN`), statistic: field.Sum, unit: 60},
	{name: words(`(?:MAXIMUM|GUST)_(?:\w+_)?IN_THE_LAST_(\d{1,3})_HOURS`), statistic: field.Max, unit: field.Hour},
	{name: words(`MINIMUM_\w+_IN_THE_LAST_(\d{1,3})_HOURS`), statistic: field.Min, unit: field.Hour},
	{name: words(`(?:TMAX|TMP_MAX)_(\d{1,3})H`), statistic: field.Max, unit: field.Hour},
	{name: words(`(?:TMIN|TMP_MIN)_(\d{1,3})H`), statistic: field.Min, unit: field.Hour},
	{name: wholeFolder(`APCP|ASNOW`), statistic: field.Sum, sinceRun: true},
	{name: wholeFolder(`RAINC?|TP|QPE|PRECIPITATION`), statistic: field.Sum},
	{name: words(`TMAX|TMP_MAX|MAXIMUM_TEMPERATURE|MAXIMUM_RELATIVE_HUMIDITY`), statistic: field.Max},
	{name: words(`TMIN|TMP_MIN|MINIMUM_TEMPERATURE|MINIMUM_RELATIVE_HUMIDITY`), statistic: field.Min},
}

var (
	differenceName = words(`CHANGE|ANOMALY|SPREAD|STD|VARIANCE|DEPRESSION|T[_-]TD`)
	categoryName   = words(`PRECIPITATION_TYPE|WEATHER_PHENOMENON`)
	directionName  = words(`WIND_DIRECTION|WDIR`)
	componentName  = words(`([UV])GRD`)
	extremeName    = words(`MAX|MIN|MAXIMUM|MINIMUM`)
)

func (p place) path() string { return strings.Join(p.folders, "/") }

// setPeriod sets a field's statistic and period, and returns the flags that it used. A name that states the period, such as
// RAIN03, overrules the flags. The flags overrule a name that does not, such as RAIN.
func (p place) setPeriod(file source.File, h *field.Header) (used source.Flags) {
	known := statisticName{statistic: field.Instant}
	if i := slices.IndexFunc(statisticNames, func(s statisticName) bool { return s.name.MatchString(p.path()) }); i >= 0 {
		known = statisticNames[i]
	}
	if h.Variable.Statistic = known.statistic; known.unit != 0 {
		count, _ := strconv.Atoi(known.name.FindStringSubmatch(p.path())[1])
		h.Period = field.Seconds(count) * known.unit
		return 0
	}
	if file.Statistic != "" && !known.sinceRun {
		h.Variable.Statistic, used = file.Statistic, source.StatisticFlag
	}
	if h.Variable.Statistic == field.Instant {
		return used
	}
	var taken source.Flags
	if h.Period, taken = file.PeriodOf(h.Run, h.Lead); taken == 0 && known.sinceRun {
		h.Period = h.Lead
	}
	return used | taken
}

// describeScalar says what kind of value a variable has that is no part of a vector file.
func describeScalar(v *field.Variable) {
	switch component := componentName.FindStringSubmatchIndex(v.Name); {
	case v.Difference:
	case categoryName.MatchString(v.Name):
		v.Kind = field.Category
	case directionName.MatchString(v.Name):
		v.Kind = field.Direction
	case component != nil && !extremeName.MatchString(v.Name) && v.Statistic != field.Max && v.Statistic != field.Min:
		// UGRD_10M pairs with VGRD_10M, and not with the parts of WIND_10M.
		letter := component[2]
		v.Vector, v.Component = v.Name[:letter]+"UV"+v.Name[letter+1:], field.X
		if strings.EqualFold(v.Name[letter:letter+1], "V") {
			v.Component = field.Y
		}
	}
}
