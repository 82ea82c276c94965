package cf

import (
	"regexp"
	"slices"
	"strings"

	"isotach/field"
)

var (
	remarks      = regexp.MustCompile(`\([^)]*\)`)
	methodSyntax = regexp.MustCompile(`((?:\w+:\s*)+)(\w+)`)
	wordSyntax   = regexp.MustCompile(`^[a-z]\w*$`)
)

// statistics has CF's cell methods, ecCodes' step types and THREDDS' interval types, where Isotach has another word.
var statistics = map[string]field.Statistic{
	"point": field.Instant, "maximum": field.Max, "minimum": field.Min, "standard_deviation": "std",

	"accum": field.Sum, "avg": field.Mean, "avgua": field.Mean, "avgad": field.Mean, "avgid": field.Mean, "avgas": field.Mean,
	"sd": "std", "diff": "difference",

	"accumulation": field.Sum, "average": field.Mean, "standarddeviation": "std",
	"differencefromend": "difference", "differencefromstart": "reverse_difference",
}

// monthlyStatistics maps the GRIB data types of ECMWF's seasonal forecasts to their statistic over the month. Their step
// type describes only the fields that went into that statistic.
var monthlyStatistics = map[string]string{"fcmean": "mean", "fcmax": "max", "fcmin": "min", "fcstdev": "std"}

// statedStatistic returns "" if no attribute gives a statistic over time.
func statedStatistic(attrs Attributes, timeNames []string) field.Statistic {
	stepType := attrs["GRIB_stepType"]
	if stepType == "instant" { // ecCodes' default, so it says nothing
		stepType = ""
	}
	for _, method := range []string{
		methodOver(attrs["cell_methods"], append([]string{"time", "Time", "forecast_period"}, timeNames...)),
		monthlyStatistics[attrs["GRIB_dataType"]], stepType, strings.ToLower(attrs["Grib_Statistical_Interval_Type"]),
	} {
		if statistic, ok := statistics[method]; ok {
			return statistic
		} else if wordSyntax.MatchString(method) {
			return field.Statistic(method)
		}
	}
	return ""
}

// cellMethod is an entry of cell_methods, such as "area: time: mean".
type cellMethod struct {
	over   []string
	method string
}

func parseMethods(text string) (methods []cellMethod) {
	for _, entry := range methodSyntax.FindAllStringSubmatch(remarks.ReplaceAllString(text, " "), -1) {
		methods = append(methods, cellMethod{strings.Fields(strings.ReplaceAll(entry[1], ":", " ")), strings.ToLower(entry[2])})
	}
	return methods
}

// methodOver returns the last of the cell methods that is over one of these names, or "".
func methodOver(cellMethods string, names []string) (method string) {
	for _, entry := range parseMethods(cellMethods) {
		if slices.ContainsFunc(entry.over, func(name string) bool { return slices.Contains(names, name) }) {
			method = entry.method
		}
	}
	return method
}

// hasMethod reports whether one of these methods was applied, over whatever axis.
func hasMethod(attrs Attributes, methods ...string) bool {
	return slices.ContainsFunc(parseMethods(attrs["cell_methods"]), func(entry cellMethod) bool { return slices.Contains(methods, entry.method) })
}
