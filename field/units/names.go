package units

import (
	"math"
	"strings"
)

var (
	number      = dimension{}
	mass        = dimension{mass: 1}
	length      = dimension{length: 1}
	duration    = dimension{time: 1}
	temperature = dimension{temperature: 1}
	angle       = dimension{angle: 1}
	speed       = dimension{length: 1, time: -1}
	pressure    = dimension{mass: 1, length: -1, time: -2}
	energy      = dimension{mass: 1, length: 2, time: -2}

	waterDensity = unit{dimension{mass: 1, length: -3}, 1000, 0}
)

// examples are offered in messages.
var examples = []string{"K", "degC", "degF", "m", "mm", "km", "ft", "in", "kg m-2", "m/s", "km/h", "kt", "mph", "mm/h", "mm/day",
	"Pa", "hPa", "inHg", "W m-2", "J m-2", "kWh m-2", "m2 s-2", "%", "1", "g/kg", "degree", "rad", "s", "h"}

// symbols take a prefix, and their letter case matters.
var symbols = map[string]unit{
	"m": {length, 1, 0}, "g": {mass, 1e-3, 0}, "s": {duration, 1, 0}, "mol": {dimension{amount: 1}, 1, 0},
	"Pa": {pressure, 1, 0}, "bar": {pressure, 1e5, 0}, "J": {energy, 1, 0}, "Wh": {energy, 3600, 0},
	"W": {dimension{mass: 1, length: 2, time: -3}, 1, 0}, "N": {dimension{mass: 1, length: 1, time: -2}, 1, 0},
}

var prefixes = map[string]float64{
	"": 1, "n": 1e-9, "u": 1e-6, "m": 1e-3, "c": 1e-2, "d": 0.1, "da": 10, "h": 100, "k": 1e3, "M": 1e6, "G": 1e9,
}

// words are matched in any letter case, without spaces, and with or without a plural's s.
var words = index(map[string]unit{
	"k kelvin degk degreek degreesk degreekelvin degreeskelvin °k":             {temperature, 1, 0},
	"c celsius degc degreec degreesc degreecelsius degreescelsius °c":          {temperature, 1, 273.15},
	"f fahrenheit degf degreef degreesf degreefahrenheit degreesfahrenheit °f": {temperature, 5.0 / 9, 459.67 * 5 / 9},

	"metre meter gpm":        {length, 1, 0},
	"gpdm gpdam":             {length, 10, 0},
	"millimetre millimeter":  {length, 1e-3, 0},
	"centimetre centimeter":  {length, 1e-2, 0},
	"kilometre kilometer km": {length, 1e3, 0},
	"in inch inches":         {length, 0.0254, 0},
	"ft foot feet":           {length, 0.3048, 0},
	"mi mile":                {length, 1609.344, 0},
	"nmi nauticalmile":       {length, 1852, 0},
	"l litre liter":          {dimension{length: 3}, 1e-3, 0},
	"kg kilogram":            {mass, 1, 0},
	"gram":                   {mass, 1e-3, 0},

	"sec second": {duration, 1, 0},
	"min minute": {duration, 60, 0},
	"h hr hour":  {duration, 3600, 0},
	"d day":      {duration, 86400, 0},

	"mps":        {speed, 1, 0},
	"kph kmh":    {speed, 1 / 3.6, 0},
	"mph":        {speed, 0.44704, 0},
	"kt kn knot": {speed, 1852.0 / 3600, 0},

	"pa pascal":                        {pressure, 1, 0},
	"hpa hectopascal mb mbar millibar": {pressure, 100, 0},
	"kpa kilopascal":                   {pressure, 1000, 0},
	"atm":                              {pressure, 101325, 0},
	"inhg":                             {pressure, 3386.389, 0},
	"mmhg":                             {pressure, 133.322387415, 0},
	"joule":                            {energy, 1, 0},
	"kwh":                              {energy, 3.6e6, 0},
	"watt":                             symbols["W"],

	"(0-1) 0-1 fraction proportion dimensionless numeric": {number, 1, 0},
	"% percent": {number, 0.01, 0},
	"okta":      {number, 0.125, 0},
	"ppm":       {number, 1e-6, 0},
	"ppb":       {number, 1e-9, 0},

	"° deg degree degreetrue degreestrue": {angle, math.Pi / 180, 0},
	"rad radian":                          {angle, 1, 0},
})

// ofWater is what ecCodes adds to depths of snow and evaporation.
var ofWater = strings.NewReplacer(" of water equivalent", "", " of water", "")

func index(spellings map[string]unit) map[string]unit {
	byWord := map[string]unit{}
	for list, u := range spellings {
		for word := range strings.FieldsSeq(list) {
			byWord[word] = u
		}
	}
	return byWord
}

func lookUpSymbol(name string) (unit, bool) {
	// "ms" is a millisecond, but in weather data "ms-1" is a speed. Neither is guessed.
	for cut := 0; cut <= 2 && cut < len(name) && name != "ms"; cut++ {
		if u, ok := symbols[name[cut:]]; ok && prefixes[name[:cut]] != 0 {
			u.scale *= prefixes[name[:cut]]
			return u, true
		}
	}
	return unit{}, false
}

func lookUp(name string) (unit, bool) {
	if u, ok := lookUpSymbol(name); ok {
		return u, true
	}
	word := strings.ToLower(name)
	if strings.HasPrefix(word, "deg") || strings.HasPrefix(word, "°") || strings.HasPrefix(word, "nautical") || strings.Contains(word, "0 - 1") {
		word = strings.ReplaceAll(word, " ", "")
	}
	u, ok := words[word]
	if singular, isPlural := strings.CutSuffix(word, "s"); !ok && isPlural && len(singular) > 1 {
		u, ok = words[singular]
	}
	return u, ok
}
