package grib

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"isotach/field"
	"isotach/internal/decimal"
)

// Types of surface, numbered as in edition 2's code table 4.5.
const (
	groundSurface     = 1
	topSurface        = 8
	atmosphereSurface = 10
	isobaricSurface   = 100
	seaLevelSurface   = 101
	heightSurface     = 103
	vorticitySurface  = 109
	modelSurface      = 150
	noSurface         = 255
)

type surfaceType struct {
	name string
	// layer names a layer between two such surfaces, if adding "_layer" does not.
	layer string
	units string
	// exponent is the power of ten from GRIB's unit to units.
	exponent int
	// isUnique is set where only one such surface exists, so that its value means nothing.
	isUnique bool
}

func unique(name string) surfaceType { return surfaceType{name: name, isUnique: true} }

var surfaceTypes = map[int]surfaceType{
	1: unique("surface"), 2: unique("cloud_base"), 3: unique("cloud_top"), 4: unique("freezing_level"),
	5: unique("condensation_level"), 6: unique("max_wind"), 7: unique("tropopause"), 8: unique("top_of_atmosphere"),
	9: unique("sea_bottom"), 10: unique("atmosphere"), 11: unique("cb_base"), 12: unique("cb_top"),
	14: unique("free_convection"), 15: unique("convective_condensation"), 16: unique("equilibrium_level"),
	17: unique("most_unstable"), 26: unique("convective_base"), 27: unique("convective_top"), 101: unique("sea_level"),
	162: unique("lake_bottom"), 166: unique("mixing_layer"), 167: unique("root_zone"), 174: unique("ice_top"),
	176: unique("ice_bottom"), 177: unique("deep_soil"), 255: unique("unspecified"),

	13:  {name: "cloud_cover", units: "%"},
	18:  {name: "mixed_parcel", units: "hPa", exponent: -2},
	20:  {name: "isothermal", units: "K"},
	100: {name: "isobaric", units: "hPa", exponent: -2},
	102: {name: "altitude", units: "m"},
	103: {name: "height", units: "m"},
	104: {name: "sigma"},
	105: {name: "hybrid"},
	106: {name: "soil_depth", layer: "soil", units: "m"},
	107: {name: "isentropic", units: "K"},
	108: {name: "above_ground", units: "hPa", exponent: -2},
	109: {name: "pv", units: "PVU", exponent: 6},
	111: {name: "eta"},
	114: {name: "snow"},
	117: {name: "mixed_depth", units: "m"},
	118: {name: "hybrid_height"},
	119: {name: "hybrid_pressure"},
	150: {name: "model"},
	151: {name: "soil_level", layer: "soil_layer"},
	152: {name: "sea_ice"},
	160: {name: "sea_depth", units: "m"},
	161: {name: "water_depth", units: "m"},
	168: {name: "ocean_model"},
}

// ncepSurfaceTypes are NCEP's local types, which are the same in both editions.
var ncepSurfaceTypes = map[int]surfaceType{
	201: unique("ocean"), 204: unique("highest_freezing_level"), 211: unique("boundary_layer_cloud"),
	212: unique("low_cloud_base"), 213: unique("low_cloud_top"), 214: unique("low_cloud"), 215: unique("cloud_ceiling"),
	220: unique("boundary_layer"), 222: unique("middle_cloud_base"), 223: unique("middle_cloud_top"), 224: unique("middle_cloud"),
	232: unique("high_cloud_base"), 233: unique("high_cloud_top"), 234: unique("high_cloud"),
	244: unique("convective_cloud"),
	241: {name: "sequence"},
}

// ncepSynonyms are NCEP's local types that have one of WMO's too.
var ncepSynonyms = map[int]int{200: atmosphereSurface, 242: 26, 243: 27}

// surface is one of a message's two fixed surfaces. Its value is digits x 10^exponent in GRIB's unit.
type surface struct {
	code             int
	digits, exponent int
	// isForeign marks a code of edition 1 that has no counterpart in edition 2.
	isForeign bool
}

func (s surface) kind(centre int) surfaceType {
	if kind, ok := surfaceTypes[s.code]; ok && !s.isForeign {
		return kind
	}
	if kind, ok := ncepSurfaceTypes[s.code]; ok && centre == ncep {
		return kind
	}
	return surfaceType{name: "level" + strconv.Itoa(s.code)}
}

func (s surface) codes(centre int) string {
	if s.isForeign || s.code >= firstLocal && s.code != noSurface {
		return fmt.Sprintf("%d:%d", centre, s.code)
	}
	return strconv.Itoa(s.code)
}

// readScaled reads the pair of keys scaledValueOfNAME and scaleFactorOfNAME. Missing is 0.
func readScaled(m message, name string) (digits, exponent int) {
	digits, _ = m.Lookup("scaledValueOf" + name)
	factor, _ := m.Lookup("scaleFactorOf" + name)
	return signed(digits, 32), -signed(factor, 8)
}

// signed recovers a number of the given width that may be negative. GRIB uses a sign bit and a magnitude, but ecCodes reads
// some such numbers as unsigned, and some producers write two's complement. The reading nearer to 0 is taken.
func signed(value, bits int) int {
	sign := 1 << (bits - 1)
	if value >= sign {
		value = sign - value
	}
	if value < -sign/2 {
		value = -sign - value
	}
	return value
}

func readSurface(m message, name string) surface {
	code, ok := m.Lookup("typeOf" + name)
	if !ok {
		return surface{code: noSurface}
	}
	digits, exponent := readScaled(m, name)
	return surface{code: code, digits: digits, exponent: exponent}
}

// edition1Levels translates edition 1's code table 3. A layer has a byte for each of its surfaces.
var edition1Levels = map[int]struct {
	code, exponent int
	isLayer        bool
}{
	20: {20, -2, false}, 100: {100, 2, false}, 101: {100, 3, true}, 102: {101, 0, false}, 103: {102, 0, false},
	104: {102, 2, true}, 105: {103, 0, false}, 106: {103, 2, true}, 107: {104, -4, false}, 108: {104, -2, true},
	109: {105, 0, false}, 110: {105, 0, true}, 111: {106, -2, false}, 112: {106, -2, true}, 113: {107, 0, false},
	114: {107, 0, true}, 115: {108, 2, false}, 116: {108, 2, true}, 117: {109, -9, false}, 119: {111, -4, false},
	120: {111, -2, true}, 121: {100, 2, true}, 125: {103, -2, false}, 128: {104, -3, true}, 141: {100, 2, true},
	160: {160, 0, false}, 200: {10, 0, false},
}

// edition1Surfaces reads the raw octets, since ecCodes' keys for levels are rounded.
func edition1Surfaces(m message) (first, second surface) {
	const lastShared, ecmwfPascals = 9, 210
	code, top, bottom := int(m.data[17]), int(m.data[18]), int(m.data[19])
	first, second = surface{code: code, digits: top<<8 | bottom}, surface{code: noSurface}
	level, isKnown := edition1Levels[code]
	switch {
	case code == ecmwfPascals && m.centre == ecmwf:
		first.code = isobaricSurface
	case !isKnown:
		first.isForeign = code > lastShared
	case !level.isLayer:
		first.code, first.exponent = level.code, level.exponent
		if first.code == vorticitySurface {
			first.digits = signed(first.digits, 16)
		}
	default:
		switch code {
		case 114:
			top, bottom = 475-top, 475-bottom
		case 121, 128:
			top, bottom = 1100-top, 1100-bottom
		case 141:
			top, bottom = 10*top, 1100-bottom
		}
		first = surface{code: level.code, digits: top, exponent: level.exponent}
		second = surface{code: level.code, digits: bottom, exponent: level.exponent}
	}
	return first, second
}

// vertical is where a field is in the vertical.
type vertical struct {
	codes       string
	surface     int // the type of the first
	name, units string
	level       field.Level
	isSingle    bool
	// label tells a single level from others of its type, such as "2m". It is empty if there are none.
	label string
}

func readVertical(m message, p parameter) vertical {
	var first, second surface
	if m.edition == 1 {
		first, second = edition1Surfaces(m)
	} else {
		first, second = readSurface(m, "FirstFixedSurface"), readSurface(m, "SecondFixedSurface")
	}
	switch {
	case m.centre == ncep && ncepSynonyms[first.code] != 0:
		first = surface{code: ncepSynonyms[first.code]}
	case first.code == groundSurface && second.code == topSurface:
		first, second = surface{code: atmosphereSurface}, surface{code: noSurface}
	case first.code == groundSurface && p.surface == heightSurface:
		first = surface{code: heightSurface, digits: int(p.heights[0])}
	case first.code == groundSurface && p.surface != 0, p.surface == groundSurface:
		first, second = surface{code: p.surface}, surface{code: noSurface}
	}

	kind := first.kind(m.centre)
	v := vertical{codes: first.codes(m.centre), surface: first.code, name: kind.name, units: kind.units, isSingle: kind.isUnique}
	v.level.Value = decimal.Shift(float64(first.digits), first.exponent+kind.exponent)
	switch {
	case second.code == noSurface || second.code == 0 || second.code == first.code && kind.isUnique:
		if first.code == heightSurface && slices.Contains(p.heights, v.level.Value) {
			v.pin(number(v.level.Value) + v.units)
		}
	case second.code == first.code:
		v.codes += "-" + v.codes
		v.name = cmp.Or(kind.layer, kind.name+"_layer")
		v.level.To, v.level.Layer = decimal.Shift(float64(second.digits), second.exponent+kind.exponent), true
		if p.isOwnLayer {
			v.pin(number(v.level.Value) + "_" + number(v.level.To) + v.units)
		}
	default: // surfaces of two types make no axis
		other := second.kind(m.centre)
		v.codes += "-" + second.codes(m.centre)
		v.name += "_to_" + other.name
		var label string
		if !kind.isUnique {
			label = number(v.level.Value) + kind.units
		}
		if !other.isUnique {
			label = join(label, number(decimal.Shift(float64(second.digits), second.exponent+other.exponent))+other.units)
		}
		v.pin(label)
	}
	return v
}

// pin makes the level a variable of its own.
func (v *vertical) pin(label string) {
	v.isSingle, v.label, v.units = true, label, ""
	if label != "" {
		v.codes += "=" + label
	}
}
