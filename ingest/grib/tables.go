package grib

import "isotach/field"

var (
	screenHeights = []float64{2, 1.5}
	mastHeight    = []float64{10}
	hubHeights    = []float64{10, 100, 200}
)

func addLevelsAndPeriods(known traitTable) {
	sum := traits{statistic: field.Sum}
	category := traits{kind: field.Category}

	known.add(traits{heights: screenHeights}, "0:0.0", 0, 4, 5, 6, 7, 21)
	known.add(traits{heights: screenHeights}, "0:0.1", 0, 1, 93)
	known.add(traits{heights: mastHeight}, "0:0.2", 0, 22, 23, 24, 56, 57, 68, 69)
	known.add(traits{heights: hubHeights}, "0:0.2", 1, 2, 3)
	known.add(traits{isOwnLayer: true}, "0:0.6", 1, 3, 4, 5, 22)
	known.add(sum, "0:0.1", 8, 9, 10)
	known.add(sum, "98:0.1", 193)

	known.add(traits{heights: screenHeights}, "0:1", 11, 17, 18, 51, 52)
	known.add(traits{heights: screenHeights, statistic: field.Max}, "0:1", 15)
	known.add(traits{heights: screenHeights, statistic: field.Min}, "0:1", 16)
	known.add(traits{heights: mastHeight}, "0:1", 31)
	known.add(traits{heights: hubHeights}, "0:1", 32, 33, 34)
	known.add(sum, "0:1", 61, 62, 63)

	at := func(metres float64, statistic field.Statistic, hours field.Seconds) traits {
		return traits{surface: heightSurface, heights: []float64{metres}, statistic: statistic, period: hours * field.Hour}
	}
	known.add(at(2, "", 0), "98:128", 167, 168)
	known.add(at(2, "", 0), "98:228", 37)
	known.add(at(10, "", 0), "98:128", 165, 166, 207)
	known.add(at(10, "", 0), "98:228", 29, 131, 132)
	known.add(at(100, "", 0), "98:228", 246, 247, 249)
	known.add(at(200, "", 0), "98:228", 239, 240, 241)
	known.add(at(2, field.Max, 0), "98:128", 201)
	known.add(at(2, field.Min, 0), "98:128", 202)
	known.add(at(2, field.Max, 3), "98:228", 26)
	known.add(at(2, field.Min, 3), "98:228", 27)
	known.add(at(2, field.Max, 6), "98:128", 121)
	known.add(at(2, field.Min, 6), "98:128", 122)
	known.add(at(2, field.Max, 24), "98:128", 51)
	known.add(at(2, field.Min, 24), "98:128", 52)
	known.add(at(2, field.Mean, 24), "98:128", 55, 56)
	known.add(at(10, field.Max, 0), "98:128", 49)
	known.add(at(10, field.Max, 3), "98:228", 28)
	known.add(at(10, field.Max, 6), "98:128", 123)
	known.add(traits{statistic: field.Max}, "98:228", 222, 224, 226)
	known.add(traits{statistic: field.Min}, "98:228", 223, 225, 227)
	known.add(traits{surface: groundSurface}, "98:128", 35, 36, 37, 38, 39, 40, 41, 42, 139, 170, 183, 236) // a parameter for each layer
	known.add(traits{surface: seaLevelSurface}, "98:128", 151)
	known.add(traits{surface: atmosphereSurface}, "98:128", 136, 137, 164)
	known.add(sum, "98:128", 8, 9, 19, 20, 44, 45, 47, 48, 50, 57, 58, 142, 143, 144, 145, 146, 147, 169,
		175, 176, 177, 178, 179, 180, 181, 182, 189, 195, 196, 197, 205, 208, 209, 210, 211, 212, 213, 228, 239, 240)
	known.add(sum, "98:228", 21, 22, 80, 81, 82, 129, 130, 144, 216, 228, 251)
	known.add(category, "98:128", 29, 30, 43)
}

// addStatics marks the parameters that do not change with time, such as orography and the land-sea mask. A height or
// geopotential is static only at the ground, or on model levels that are fixed in height.
func addStatics(known traitTable) {
	on := func(surfaces ...int) func(*traits) { return func(t *traits) { t.staticOn = surfaces } }
	ground := on(groundSurface)
	known.change(ground, "0:0.3", 4, 5, 20, 21, 22, 24, 38)
	known.change(on(groundSurface, modelSurface), "0:0.3", 6)
	known.change(ground, "0:0.191", 1, 2)
	known.change(ground, "0:2.0", 0, 7)
	known.change(ground, "0:2.3", 0)
	known.change(ground, "0:1", 6, 7, 8)
	known.change(on(groundSurface, heightSurface), "0:1", 81) // HIRLAM and HARMONIE put the ground at a height of 0
	known.change(on(groundSurface, heightSurface), "233:253", 81, 220, 221, 222)
	known.change(ground, "98:128", 26, 27, 28, 29, 30, 43, 74, 129, 160, 161, 162, 163, 172)
	known.change(ground, "98:228", 7)
}

// addUnits puts right the units that ecCodes has wrong, mostly by taking them from ECMWF's parameter of the same name.
func addUnits(known traitTable) {
	in := func(units string) func(*traits) { return func(t *traits) { t.units = units } }
	known.change(in("kg m**-2"), "0:1", 57, 86, 90)
	known.change(in("m s**-1"), "233:253", 162, 163)
	known.change(in("N m**-2 s"), "233:253", 195, 196)
}
