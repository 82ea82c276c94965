// Package units converts between the units of weather data, as ecCodes, CF and people spell them.
package units

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"isotach/fault"
)

// dimension is the powers of the base units.
type dimension struct{ mass, length, time, temperature, angle, amount int }

// unit says that v of it is v*scale + offset in base units.
type unit struct {
	dimension
	scale, offset float64
}

func (u unit) times(other unit, power int) unit {
	return unit{scale: u.scale * math.Pow(other.scale, float64(power)), dimension: dimension{
		u.mass + power*other.mass, u.length + power*other.length, u.time + power*other.time,
		u.temperature + power*other.temperature, u.angle + power*other.angle, u.amount + power*other.amount,
	}}
}

// DifferencePrefix marks a difference of temperatures, which converts without the offset.
const DifferencePrefix = "delta_"

// Conversion returns the numbers that turn a value in one unit into value*factor + offset in another.
// A mass per area converts to a depth of liquid water, and their rates likewise.
func Conversion(from, to string) (factor, offset float64, err error) {
	if from == to {
		return 1, 0, nil
	}
	source, sourceErr := parse(from)
	target, targetErr := parse(to)
	switch {
	case sourceErr == nil && targetErr == nil:
	case sourceErr != nil && targetErr != nil && strings.EqualFold(tidy(from), tidy(to)):
		return 1, 0, nil
	case sourceErr != nil:
		return 0, 0, fault.Invalid.Errorf("cannot convert %q to %q: %w", from, to, sourceErr)
	default:
		return 0, 0, fault.Invalid.Errorf("cannot convert %q to %q: %w", from, to, targetErr)
	}
	if source.dimension != target.dimension {
		source, target = asWaterDepth(source), asWaterDepth(target)
	}
	if source.dimension != target.dimension {
		return 0, 0, fault.Invalid.Errorf("cannot convert %q to %q: they measure different things%s", from, to, alternatives(source))
	}
	if !IsDifference(from) && !IsDifference(to) {
		offset = (source.offset - target.offset) / target.scale
	}
	return round(source.scale / target.scale), round(offset), nil
}

// round drops the last digit's noise, so that 1.8 and -459.67 come out as they are written.
func round(v float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'e', 14, 64), 64)
	return rounded
}

func asWaterDepth(u unit) unit {
	if u.dimension == (dimension{mass: 1, length: -2, time: u.time}) {
		return u.times(waterDensity, -1)
	}
	return u
}

// IsTemperature reports whether text is a scale of temperature, on which zero is a convention.
func IsTemperature(text string) bool {
	u, err := parse(text)
	return err == nil && u.dimension == dimension{temperature: 1} && !IsDifference(text)
}

// IsDifference reports whether text is a unit of differences of temperature.
func IsDifference(text string) bool { return strings.HasPrefix(text, DifferencePrefix) }

// Difference returns the unit of a difference of two values: the same, but delta_K for K and so on.
func Difference(text string) string {
	if IsTemperature(text) {
		return DifferencePrefix + text
	}
	return text
}

var (
	notation = strings.NewReplacer("10**", "1e", "10^", "1e", "**", "", "^", "", "⁻", "-", "−", "-", "¹", "1", "²", "2", "³", "3", "·", " ", "*", " ",
		"µ", "u", "μ", "u", "º", "°", "℃", "°C", "℉", "°F", " per ", "/")
	// A term is a number, or a name with a power.
	term = regexp.MustCompile(`^(?:(\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)|([\pL%°]+)([-+]?\d)?)(?:[ .]+|$)`)
)

func tidy(text string) string {
	text = strings.ReplaceAll(strings.TrimPrefix(text, DifferencePrefix), "_", " ")
	return strings.Join(strings.Fields(notation.Replace(text)), " ")
}

// parse reads a product of terms. Everything after a slash divides: kg/m2/s, W/(m2 sr), W/m2 sr.
func parse(text string) (unit, error) {
	text = tidy(text)
	if strings.Trim(text, "/() ") == "" {
		return unit{}, fault.Invalid.Errorf("the units are not known")
	}
	if u, ok := lookUp(text); ok {
		return u, nil
	}
	product := unit{scale: 1}
	isKnown := eachTerm(ofWater.Replace(text), func(_ string, u unit, power int) { product = product.times(u, power) })
	if !(isKnown && product.scale > 1e-100 && product.scale < 1e100) {
		return unit{}, unknown(text)
	}
	return product, nil
}

// eachTerm visits the terms of a tidy text, and reports whether all are known. A number has no name.
func eachTerm(text string, visit func(name string, u unit, power int)) bool {
	sign := 1
	for part := range strings.SplitSeq(text, "/") {
		for rest := strings.Trim(part, " ()"); rest != ""; {
			match := term.FindStringSubmatch(rest)
			if match == nil {
				return false
			}
			u, ok := lookUp(match[2])
			if number, err := strconv.ParseFloat(match[1], 64); err == nil {
				u, ok = unit{scale: number}, true
			}
			if !ok {
				return false
			}
			power, err := strconv.Atoi(match[3])
			if err != nil {
				power = 1
			}
			visit(match[2], u, sign*power)
			rest = rest[len(match[0]):]
		}
		sign = -1
	}
	return true
}

func unknown(text string) error {
	return fault.Invalid.Errorf("%q is not a known unit; some that are: %s", text, strings.Join(examples, ", "))
}

func alternatives(to unit) string {
	var fitting []string
	for _, example := range examples {
		if u, _ := parse(example); asWaterDepth(u).dimension == to.dimension {
			fitting = append(fitting, example)
		}
	}
	if fitting == nil {
		return ""
	}
	return "; try " + strings.Join(fitting, ", ")
}
