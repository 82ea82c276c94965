package grib

import (
	"fmt"
	"slices"

	"isotach/field"
)

// Centres.
const (
	ncep  = 7
	ecmwf = 98
)

// firstLocal is where the codes that each centre defines for itself begin, in edition 2's tables.
const firstLocal = 192

// parameter is a row of a parameter table.
type parameter struct {
	// code is "discipline.category.number" in edition 2, and "table.number" in edition 1.
	code string
	// owner is the centre whose table it is, or 0 for WMO's.
	owner int
	traits
}

// traits is what Isotach knows of a parameter beyond what its messages say. Identities rest on
// these tables, never on ecCodes', which change between versions.
type traits struct {
	// heights are those in metres at which it is a variable of its own, such as t2m.
	heights []float64
	// isOwnLayer is set where each layer is a variable of its own, as low cloud is.
	isOwnLayer bool
	// surface is where a parameter of ECMWF's edition 1 is by its very name. Its height is heights[0].
	surface int
	// statistic is what it really is when a message calls it an instant, or gives only a range.
	statistic field.Statistic
	// period goes with statistic. A sum without one runs from the start of the run.
	period field.Seconds
	kind   field.Kind
	// vector names what it is a component of.
	vector    string
	component field.Component
}

var (
	screenHeights = []float64{2, 1.5}
	mastHeight    = []float64{10}
	hubHeights    = []float64{10, 100, 200}
)

// knownParameters is keyed by owner and code. WMO's edition 1 tables 1 to 3 are all "1".
var knownParameters = func() map[string]traits {
	known := map[string]traits{}
	add := func(t traits, table string, numbers ...int) {
		for _, number := range numbers {
			known[fmt.Sprintf("%s.%d", table, number)] = t
		}
	}
	sum := traits{statistic: field.Sum}
	category := traits{kind: field.Category}

	add(traits{heights: screenHeights}, "0:0.0", 0, 4, 5, 6, 7, 21)
	add(traits{heights: screenHeights}, "0:0.1", 0, 1, 93)
	add(traits{heights: mastHeight}, "0:0.2", 0, 22, 23, 24, 56, 57, 68, 69)
	add(traits{heights: hubHeights}, "0:0.2", 1, 2, 3)
	add(traits{isOwnLayer: true}, "0:0.6", 1, 3, 4, 5, 22)
	add(sum, "0:0.1", 8, 9, 10)
	add(sum, "98:0.1", 193)
	add(category, "161:209.6", 0, 10) // MRMS' precipitation flags

	add(traits{heights: screenHeights}, "0:1", 11, 17, 18, 51, 52)
	add(traits{heights: screenHeights, statistic: field.Max}, "0:1", 15)
	add(traits{heights: screenHeights, statistic: field.Min}, "0:1", 16)
	add(traits{heights: mastHeight}, "0:1", 31)
	add(traits{heights: hubHeights}, "0:1", 32, 33, 34)
	add(sum, "0:1", 61, 62, 63)

	at := func(metres float64, statistic field.Statistic, hours field.Seconds) traits {
		return traits{surface: heightSurface, heights: []float64{metres}, statistic: statistic, period: hours * field.Hour}
	}
	add(at(2, "", 0), "98:128", 167, 168)
	add(at(2, "", 0), "98:228", 37)
	add(at(10, "", 0), "98:128", 165, 166, 207)
	add(at(10, "", 0), "98:228", 29, 131, 132)
	add(at(100, "", 0), "98:228", 246, 247, 249)
	add(at(200, "", 0), "98:228", 239, 240, 241)
	add(at(2, field.Max, 0), "98:128", 201)
	add(at(2, field.Min, 0), "98:128", 202)
	add(at(2, field.Max, 3), "98:228", 26)
	add(at(2, field.Min, 3), "98:228", 27)
	add(at(2, field.Max, 6), "98:128", 121)
	add(at(2, field.Min, 6), "98:128", 122)
	add(at(2, field.Max, 24), "98:128", 51)
	add(at(2, field.Min, 24), "98:128", 52)
	add(at(2, field.Mean, 24), "98:128", 55, 56)
	add(at(10, field.Max, 0), "98:128", 49)
	add(at(10, field.Max, 3), "98:228", 28)
	add(at(10, field.Max, 6), "98:128", 123)
	add(traits{statistic: field.Max}, "98:228", 222, 224, 226)
	add(traits{statistic: field.Min}, "98:228", 223, 225, 227)
	add(traits{surface: groundSurface}, "98:128", 35, 36, 37, 38, 39, 40, 41, 42, 139, 170, 183, 236) // a parameter for each layer
	add(traits{surface: seaLevelSurface}, "98:128", 151)
	add(traits{surface: atmosphereSurface}, "98:128", 136, 137, 164)
	add(sum, "98:128", 8, 9, 19, 20, 44, 45, 47, 48, 50, 57, 58, 142, 143, 144, 145, 146, 147, 169,
		175, 176, 177, 178, 179, 180, 181, 182, 189, 195, 196, 197, 205, 208, 209, 210, 211, 212, 213, 228, 239, 240)
	add(sum, "98:228", 21, 22, 80, 81, 82, 129, 130, 144, 216, 228, 251)
	add(category, "98:128", 29, 30, 43)

	// Each y component has the number after its x component's.
	for vector, xs := range map[string]map[string][]int{
		"wind":             {"0:0.2": {2}, "0:1": {33}, "98:128": {131, 165}, "98:228": {239, 246}},
		"neutral wind":     {"0:0.2": {56}, "98:228": {131}},
		"geostrophic wind": {"0:0.2": {41}},
		"gust":             {"0:0.2": {23}},
		"shear":            {"0:0.2": {15}, "0:1": {45}},
		"momentum flux":    {"0:0.2": {17}, "0:1": {124}},
		"storm motion":     {"0:0.2": {27}, "7:0.2": {194}, "7:2": {196}},
		"current":          {"0:10.1": {2}, "0:1": {49}},
		"ice drift":        {"0:10.2": {4}, "0:1": {95}},
	} {
		for table, numbers := range xs {
			for _, x := range numbers {
				for i, component := range []field.Component{field.X, field.Y} {
					t := known[fmt.Sprintf("%s.%d", table, x+i)]
					t.vector, t.component = vector, component
					add(t, table, x+i)
				}
			}
		}
	}
	return known
}()

func readParameter(m message) parameter {
	var p parameter
	if m.edition == 1 {
		const firstLocal = 128
		table, number := m.Int("table2Version"), m.Int("indicatorOfParameter")
		switch {
		case table >= firstLocal && m.Int("subCentre") == ecmwf: // how others say that they use ECMWF's tables
			p.owner = ecmwf
		case table > 3 || number >= firstLocal:
			p.owner = m.centre
		default:
			table = 1
		}
		p.code = fmt.Sprintf("%d.%d", table, number)
	} else {
		codes := []int{m.Int("discipline"), m.Int("parameterCategory"), m.Int("parameterNumber")}
		if slices.Max(codes) >= firstLocal {
			p.owner = m.centre
		}
		p.code = fmt.Sprintf("%d.%d.%d", codes[0], codes[1], codes[2])
		if p.owner == ecmwf && codes[0] == firstLocal { // edition 1's tables, carried over
			p.traits = knownParameters[fmt.Sprintf("%d:%d.%d", ecmwf, codes[1], codes[2])]
			return p
		}
	}
	p.traits = knownParameters[fmt.Sprintf("%d:%s", p.owner, p.code)]
	return p
}
