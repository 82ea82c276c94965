package scale

import (
	"cmp"
	"context"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/query"
	"isotach/query/stats"
)

// Style is what a user says of a scale, as text. Whatever is empty is chosen to suit the variable.
type Style struct{ Palette, Min, Max string }

// Choose returns the scale for a request of one map. The request must name its snapshot, and plan is that request's
// array at any one point.
func (c *Chooser) Choose(ctx context.Context, request *query.Request, plan *query.Plan, style Style) (*Scale, error) {
	if style.Palette != "" && palettes[style.Palette] == nil {
		return nil, fault.Invalid.Keyf("palette", "%q is not a palette: there are %s", style.Palette, strings.Join(slices.Sorted(maps.Keys(palettes)), ", "))
	}
	column := plan.Schema().Field(0)
	q := quantity{about: column.Metadata.ToMap(), asked: request.Variables[0].Expression}
	if levels := request.Level.Values; len(levels) == 1 && q.about["level_type"] == "isobaric" {
		q.pressure, _ = strconv.ParseFloat(string(levels[0]), 64) // The level of a layer is no number, so its pressure stays 0.
	}
	if len(request.Ensemble) > 0 {
		statistic, err := stats.Parse(request.Ensemble[0])
		if err != nil {
			return nil, err
		}
		q.statistic = statistic.Suffix()
	}
	s := &Scale{Column: column.Name, Units: q.about["units"], LongName: q.about["long_name"]}
	palette, values := q.conventional()
	if values == nil {
		seen, err := c.sample(ctx, request, plan)
		if err != nil {
			return nil, err
		}
		if q.about["kind"] == string(field.Category) && style == (Style{}) {
			s.Palette, s.Discrete, s.Stops = "codes", true, []Stop{}
			for _, code := range seen.codes {
				s.Stops = append(s.Stops, Stop{code, codeColours[codeIndex(code)]})
			}
			return s, nil
		}
		palette, values = q.fitted(seen.low, seen.high)
		s.Sampled = style.Min == "" || style.Max == ""
	}
	values, err := style.limit(values)
	if err != nil {
		return nil, err
	}
	s.paint(cmp.Or(style.Palette, palette), values)
	return s, nil
}

// limit replaces the ends of a scale by those that the user gave.
func (s Style) limit(values []float64) ([]float64, error) {
	if s.Min == "" && s.Max == "" {
		return values, nil
	}
	low, errLow := parseEnd("min", s.Min, values[0])
	high, errHigh := parseEnd("max", s.Max, values[len(values)-1])
	if err := cmp.Or(errLow, errHigh); err != nil {
		return nil, err
	}
	if float32(low) >= float32(high) {
		return nil, fault.Invalid.Keyf("min", "%g is not below the max of %g", low, high)
	}
	return evenly(low, high, 11), nil
}

func parseEnd(key, text string, otherwise float64) (float64, error) {
	if text == "" {
		return otherwise, nil
	}
	if value, err := strconv.ParseFloat(text, 64); err == nil && math.Abs(value) <= math.MaxFloat32 {
		return value, nil
	}
	return 0, fault.Invalid.Keyf(key, "%q is not a number that a field can hold", text)
}

// quantity is what a map shows.
type quantity struct {
	about map[string]string // the column's metadata
	// statistic is the statistic across members, such as "std", from the end of the column's name.
	statistic string
	asked     string  // the variable or expression
	pressure  float64 // in hPa, or 0
}

var (
	fallsFromTheSky = regexp.MustCompile(`(?i)\b(precipitation|rain|rainfall|snowfall)\b`)
	blows           = regexp.MustCompile(`(?i)\b(wind speed|gust)\b|^hypot\(u\w*, *v\w*\)$`)
	rainSteps       = []float64{0, 0.1, 0.5, 1, 2, 5, 10, 20, 50, 100, 200}
)

func (q quantity) isSpread() bool { return strings.HasPrefix(q.statistic, "std") }

func (q quantity) isDifference() bool { return q.about["difference"] != "" }

func (q quantity) isTemperature() bool {
	return units.IsTemperature(q.about["units"]) && !q.isDifference()
}

// in converts values from some units to those of the quantity. It returns nil if they cannot be converted.
func (q quantity) in(from string, values ...float64) (converted []float64) {
	factor, offset, err := units.Conversion(from, q.about["units"])
	if err != nil {
		return nil
	}
	for _, value := range values {
		converted = append(converted, value*factor+offset)
	}
	return converted
}

// conventional returns the scale of a quantity whose range is known without looking. Otherwise values is nil.
func (q quantity) conventional() (palette string, values []float64) {
	switch {
	case strings.HasPrefix(q.statistic, "p_"):
		return "probability", evenly(0, 1, 11)
	case q.isDifference() || q.about["kind"] == string(field.Category):
	case q.about["units"] == "%" && strings.Contains(q.asked, "_prob_"):
		return "probability", evenly(0, 100, 11)
	case strings.EqualFold(q.about["units"], "dBZ") || q.about["units"] == "dB" && strings.Contains(q.about["long_name"], "reflectivity"):
		return "radar", evenly(0, 70, 15)
	case q.about["kind"] == string(field.Direction):
		return "direction", q.in("degree", evenly(0, 360, 9)...)
	case fallsFromTheSky.MatchString(q.about["long_name"]):
		return "rain", append(q.in("mm", rainSteps...), q.in("mm/h", rainSteps...)...)
	case q.isTemperature() && q.about["single_level"] != "" && q.about["level_type"] == "height":
		return "temperature", q.in("degC", evenly(-40, 50, 10)...)
	case q.isTemperature() && q.pressure >= 100 && q.about["long_name"] == "Temperature":
		// The scale is centred on the standard atmosphere's temperature, and is wider near the ground.
		usual, reach := max(216.65, 288.15*math.Pow(q.pressure/1013.25, 0.1903)), 18+q.pressure/50
		return "temperature", q.roundlyIn("K", usual-reach, usual+reach)
	case q.about["level_type"] == "sea_level" && q.in("hPa", 1) != nil:
		return "diverging", q.in("hPa", evenly(964, 1060, 13)...)
	case blows.MatchString(q.about["long_name"]) || blows.MatchString(q.asked):
		if greatest := q.strongestWind(); greatest > 0 {
			return "wind", q.roundlyIn("m/s", 0, greatest)
		}
	}
	return "", nil
}

// strongestWind returns the speed of a severe storm at the quantity's level, in m/s, or 0 if that is not known.
func (q quantity) strongestWind() float64 {
	switch {
	case q.pressure > 0:
		return 100 - q.pressure/15
	case strings.Contains(q.about["long_name"], "gust"):
		return 45
	case q.about["level_type"] == "height":
		return 30
	}
	return 0
}

// roundlyIn returns round values, in the quantity's units, that cover a range in other units. It returns nil if they
// cannot be converted.
func (q quantity) roundlyIn(units string, low, high float64) []float64 {
	if ends := q.in(units, low, high); ends != nil {
		return roundly(ends[0], ends[1])
	}
	return nil
}

// fitted returns a scale for values that were seen to lie between low and high.
func (q quantity) fitted(low, high float64) (palette string, values []float64) {
	reach := max(-low, high)
	switch {
	case q.isSpread():
		return "spread", roundly(0, high)
	case q.isTemperature():
		return "temperature", roundly(low, high)
	case reach > 0 && (q.isDifference() || min(-low, high) > reach/10):
		return "diverging", roundly(-reach, reach)
	case low >= 0 && q.in("m/s", 1) != nil:
		return "wind", roundly(0, high)
	case low >= 0 && q.about["units"] == "%":
		return "moisture", evenly(0, 100, 11)
	}
	return "viridis", roundly(low, high)
}
