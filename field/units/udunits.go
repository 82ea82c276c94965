package units

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// udunitsWords are the words that mean to UDUNITS what they mean here. Many others do not: it takes "C" for a
// coulomb, "mb" for a millibarn and "mph" for a milliphot. The first word for a unit is the one that is written.
var udunitsWords = strings.Fields(`K degC degF m dam mm cm km in ft mi litre kg g s min h day knot Pa hPa kPa atm inHg mmHg J W % ppm ppb
	degree rad kelvin degK celsius fahrenheit metre meter metres meters inch kt knots hr hour hours d days minutes seconds millibar percent degrees`)

// udunitsProducts are for the words for which UDUNITS has no single one.
var udunitsProducts = []string{"m s-1", "km h-1", "mi h-1", "W h", "kW h", "MW h", "GW h"}

// plainNotation is that of products which UDUNITS reads as they are read here. It divides only by the term after a slash.
var plainNotation = regexp.MustCompile(`^[A-Za-z\d%][A-Za-z\d% .*^+-]*(/ ?[A-Za-z]+(\*\*|\^)?\d?)*$`)

// UDUNITS spells units as the CF conventions require: "degC" for "C", "m" for "gpm" and "K" for "delta_K". A text
// that is right already stays as it is, and so does one that is not known here.
func UDUNITS(text string) string {
	if _, err := parse(text); err != nil {
		return text
	}
	text = strings.TrimPrefix(text, DifferencePrefix)
	var p product
	if u, ok := lookUp(tidy(text)); ok {
		p.multiply(tidy(text), u, 1)
	} else {
		p.multiplyAll(ofWater.Replace(tidy(text)), 1)
	}
	if !p.respelled && plainNotation.MatchString(text) && ofWater.Replace(text) == text {
		return text
	}
	if p.factor != 0 && p.factor != 1 || p.terms == nil {
		p.terms = slices.Insert(p.terms, 0, strconv.FormatFloat(round(cmp.Or(p.factor, 1)), 'g', -1, 64))
	}
	return strings.Join(p.terms, " ")
}

// product collects a number, and names with their powers.
type product struct {
	factor    float64 // 0 until there is one
	terms     []string
	respelled bool
}

// multiplyAll takes a tidy text that parse accepts.
func (p *product) multiplyAll(text string, power int) {
	eachTerm(text, func(name string, u unit, own int) { p.multiply(name, u, own*power) })
}

func (p *product) multiply(name string, u unit, power int) {
	if name == "" {
		p.factor = cmp.Or(p.factor, 1) * math.Pow(u.scale, float64(power))
		return
	}
	if _, isSymbol := lookUpSymbol(name); isSymbol && !strings.HasSuffix(name, "Wh") || slices.Contains(udunitsWords, name) {
		if power != 1 {
			name += strconv.Itoa(power)
		}
		p.terms = append(p.terms, name)
		return
	}
	p.respelled = true
	for _, spelling := range slices.Concat(udunitsWords, udunitsProducts) {
		if other, _ := parse(spelling); other.dimension == u.dimension && round(other.scale) == round(u.scale) && other.offset == u.offset {
			p.multiplyAll(spelling, power)
			return
		}
	}
	p.multiply("", u, power)
	p.multiplyAll(map[dimension]string{length: "m", energy: "J"}[u.dimension], power)
}
