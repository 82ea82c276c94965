package field

import (
	"regexp"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field/units"
)

// Timeless is the run under which a dataset keeps the static fields that came without any time, such as a
// population map. Their lead and period are 0. It is the first second of the year 1, and is written "static".
const Timeless Time = -62135596800

// staticNames are the names that producers give to fields which describe the ground, in lower case: ecCodes',
// WRF's, ICON's, CMIP's and the plain words.
var staticNames = []string{
	"orog", "lsm", "land", "slor", "sdor", "sdfor", "isor", "anor",
	"landmask", "hsurf", "fr_land", "areacella", "areacello", "sftlf",
	"orography", "topography", "terrain", "elevation", "surface_altitude", "land_sea_mask", "land_binary_mask", "cell_area",
}

// Statistics over time and products of an ensemble that measure how far values lie apart.
var (
	differenceStatistics = []Statistic{"std", "difference", "reverse_difference"}
	differenceQualifiers = []string{"ensstd", "ensspread", "ensiqr", "anomaly", "error"}
	// savedSpread ends the long name of an ensemble's saved deviation. Format 1 has no other mark of it.
	savedSpread = regexp.MustCompile(`, std(_pop)?$`)
)

// Complete adds what follows from the rest of a description, whichever format or program it came from. The store
// applies it to every variable that it is given and to every one that it loads, so older data gains it too.
func (v Variable) Complete() Variable {
	v.Difference = v.Difference || units.IsDifference(v.Units) || slices.Contains(differenceStatistics, v.Statistic) || savedSpread.MatchString(v.LongName) ||
		slices.ContainsFunc(strings.Split(v.Qualifier, "_"), func(word string) bool { return slices.Contains(differenceQualifiers, word) })
	if v.Statistic == Instant && v.SingleLevel {
		// In GRIB, geopotential at the surface is the orography.
		v.Static = v.Static || slices.Contains(staticNames, strings.ToLower(v.Name)) || v.Name == "z" && v.LevelType == "surface" && v.Codes != ""
	}
	return v
}

// Conversion returns the numbers that turn the variable's values, given in one unit, into value*factor + offset in
// another. A difference has no offset: a spread of 0.6 K is 0.6 degC.
func (v Variable) Conversion(from, to string) (factor, offset float64, err error) {
	factor, offset, err = units.Conversion(from, to)
	switch {
	case v.Difference:
		offset = 0
	case offset != 0 && v.Statistic == Sum:
		return 0, 0, fault.Invalid.Errorf("cannot convert a sum of temperatures from %q to %q, as that depends on how many were added; "+
			"convert before summing, or ingest degree days with --difference", from, to)
	}
	return factor, offset, err
}
