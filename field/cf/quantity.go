package cf

import (
	"regexp"
	"slices"
	"strings"

	"isotach/field"
	"isotach/field/units"
)

// quantity is a variable's attributes, ready to be searched for what kind of thing it measures.
type quantity struct {
	attrs Attributes
	// standardName is without its modifier, such as "standard_error".
	standardName, modifier string
	// name and words are in lower case, with spaces between words. The words are those of all its longer names.
	name, words string
}

var separators = regexp.MustCompile(`[^\pL\pN]+`)

func toWords(texts ...string) string {
	return strings.TrimSpace(separators.ReplaceAllString(strings.ToLower(strings.Join(texts, " ")), " "))
}

func newQuantity(name string, attrs Attributes) quantity {
	q := quantity{attrs: attrs, name: toWords(name), words: toWords(attrs["long_name"], attrs["description"], attrs["standard_name"])}
	q.standardName, q.modifier, _ = strings.Cut(attrs["standard_name"], " ")
	q.modifier = strings.TrimSpace(q.modifier)
	return q
}

func (q quantity) says(pattern *regexp.Regexp) bool {
	return pattern.MatchString(q.words) || pattern.MatchString(q.name)
}

func (q quantity) measures(unit string) bool {
	_, _, err := units.Conversion(q.attrs["units"], unit)
	return err == nil
}

var (
	// extensiveNames are the standard names of what builds up over time. Other amounts, such as that of lying snow, are states.
	extensiveNames = regexp.MustCompile(`^integral_wrt_time_of_|^integral_of_.*_wrt_time$|^change_over_time_in_|^duration_of_sunshine$|` +
		`^(\w+_)?(precipitation|rainfall|snowfall|fall|runoff|baseflow|drainage|evaporation|(evapo)?transpiration|melt|sublimation)_amount(_(from|excluding|through|in)_\w+)?$`)

	// amounts recognise variables without such a standard name: the words mean an amount if the units convert to these.
	// The exceptions are what the air or the ground holds, heights, and rates with careless units.
	amounts = []struct {
		units         string
		words, except *regexp.Regexp
	}{
		{
			"mm",
			regexp.MustCompile(`\b(precip(itation)?|prcp|apcp|qpe|qpf|rain(fall)?|snow ?fall|snow ?melt|runoff|evaporation|(evapo)?transpiration|accumulat(ed|ion))\b|^(tp|pr|pre|ppt|rr)$`),
			regexp.MustCompile(`\b(column|content|path|vertically|intercepted|height|altitude|top|limit|fall level|diameter|radius|rate|intensity|snow depth)\b`),
		},
		{"J m-2", regexp.MustCompile(`\b(radiation|flux|irradiation|accumulated)\b|^(ssrd?|strd?|fdir|tisr|tsr|ttr|sshf|slhf)$`), nil},
		{"N m-2 s", regexp.MustCompile(`\bstress\b`), nil},
		{"s", regexp.MustCompile(`\bsunshine\b`), nil},
	}
)

// isAmount reports whether the quantity is extensive in time, so that a value means nothing without its period.
func (q quantity) isAmount() bool {
	switch {
	case q.isSpread() || q.modifier != "":
		return false
	case extensiveNames.MatchString(q.standardName):
		// Some files give a rate the name of an amount.
		return !q.measures("mm/h") && !q.measures("W m-2")
	}
	for _, amount := range amounts {
		if q.says(amount.words) && q.measures(amount.units) {
			return amount.except == nil || !q.says(amount.except)
		}
	}
	return false
}

var (
	spreadWords = regexp.MustCompile(`\b(standard (deviation|error)|std ?dev|stdev|spread|uncertainty|rmse)\b|\b(std|stderr|sprd)$`)
	// corrections name what was done to a temperature, which is still one.
	corrections  = regexp.MustCompile(`\b(bias|error|anomaly) ?(correct|adjust|remov)\w*`)
	anomalyWords = regexp.MustCompile(`\b(anom|anomaly|anomalies)\b`)
	// differenceWords are trusted only of temperatures.
	differenceWords = regexp.MustCompile(`\b(difference|deviation|departure|depression|bias|error|increment|lifted index)\b|` +
		`\btemperature (range|change|perturbation)\b|\bchange (over time )?(in|of)\b|\bperturbation (potential )?temperature\b|\bdiff$`)
)

// isSpread reports whether the quantity is a spread, such as a standard deviation, a standard error or a range.
func (q quantity) isSpread() bool {
	return q.modifier == "standard_error" || hasMethod(q.attrs, "standard_deviation", "range") || q.says(spreadWords) ||
		slices.Contains([]string{"es", "ses", "fcstdev"}, q.attrs["GRIB_dataType"]) ||
		statedStatistic(q.attrs, nil) == "std"
}

// temperatureScale returns what units_metadata says: "on_scale", "difference", "unknown" or nothing.
func temperatureScale(attrs Attributes) string {
	_, scale, _ := strings.Cut(attrs["units_metadata"], "temperature:")
	scale, _, _ = strings.Cut(strings.TrimSpace(scale), " ")
	return scale
}

func (q quantity) isDifference() bool {
	if temperatureScale(q.attrs) == "on_scale" {
		return false
	}
	q.name, q.words = corrections.ReplaceAllString(q.name, ""), corrections.ReplaceAllString(q.words, "")
	return q.isSpread() || q.says(anomalyWords) || units.IsTemperature(q.attrs["units"]) && q.says(differenceWords)
}

var invariantNames = []string{
	"surface_altitude", "surface_geopotential", "land_binary_mask", "sea_binary_mask", "land_area_fraction", "sea_area_fraction",
	"cell_area", "sea_floor_depth_below_geoid", "sea_floor_depth_below_mean_sea_level",
}

// isInvariant reports whether the quantity describes the ground. In GRIB, geopotential at the surface is the orography.
func (q quantity) isInvariant() bool {
	return slices.Contains(invariantNames, q.standardName) || q.attrs["GRIB_shortName"] == "z" && q.attrs["GRIB_typeOfLevel"] == "surface"
}

func (q quantity) kind() field.Kind {
	unit := strings.ToLower(q.attrs["units"])
	switch {
	case q.attrs["flag_meanings"]+q.attrs["flag_values"]+q.attrs["flag_masks"] != "", strings.HasPrefix(strings.TrimPrefix(unit, "("), "code table"):
		return field.Category
	case strings.HasPrefix(unit, "degree") && strings.Contains(q.words, "direction") && !q.isSpread():
		return field.Direction
	}
	return field.Continuous
}
