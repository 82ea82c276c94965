package cf

import (
	"regexp"
	"slices"
	"strings"

	"isotach/field"
)

var (
	// Not every x in a standard name is a component's: there are lengths of cells, and transports through their faces.
	gridComponent  = regexp.MustCompile(`^(\w+_)?([xy])_((?:wind|velocity|stress|internal_stress|displacement|force|heat_flux|relative_vorticity|derivative|component)\w*)$`)
	earthComponent = regexp.MustCompile(`^(\w+_)?(eastward|northward)_(\w+)$`)
	gribComponent  = regexp.MustCompile(`\b([uv]) (?:wind )?comp(?:onent)?\b`)
	windName       = regexp.MustCompile(`^(?i)([uv])(\d*)$`)
)

// findVector describes a component, or a direction that is measured from the grid's axes.
func (d *Description) findVector(q quantity, known habit) {
	// cfgrib gives the standard name of the parameter, whatever the message says of its axes.
	flag, isFromGRIB := q.attrs["GRIB_uvRelativeToGrid"]
	alongGrid, axis := flag == "1", ""
	if parts := gridComponent.FindStringSubmatch(q.standardName); parts != nil {
		d.family, axis, alongGrid = parts[1]+parts[3], parts[2], true
	} else if parts := earthComponent.FindStringSubmatch(q.standardName); parts != nil {
		d.family, axis, alongGrid = strings.TrimPrefix(parts[1], "grid_")+parts[3], parts[2], alongGrid || parts[1] == "grid_"
	} else if parts := windName.FindStringSubmatch(d.Name); known.gridWind || parts != nil && (parts[2] != "" || q.attrs["GRIB_shortName"] != "") {
		d.family, axis, alongGrid = "wind", strings.ToLower(d.Name[:1]), alongGrid || known.gridWind
	} else if parts := gribComponent.FindStringSubmatch(q.words); parts != nil && isFromGRIB {
		d.family, axis = "vector", parts[1]
	}
	// Spreads and extremes of two components make no vector.
	isLinear := slices.Contains([]field.Statistic{"", field.Instant, field.Sum, field.Mean}, d.Statistic) &&
		!q.isSpread() && q.modifier == "" && !hasMethod(q.attrs, "maximum", "minimum", "variance")
	if axis == "" || !isLinear || d.Kind != field.Continuous {
		d.family, d.AlongGrid = "", flag == "1" && d.Kind == field.Direction && strings.Contains(q.words, "wind direction")
		return
	}
	d.family, d.Component, d.AlongGrid = strings.ReplaceAll(d.family, "_", " "), field.X, alongGrid
	if slices.Contains([]string{"y", "v", "northward"}, axis) {
		d.Component = field.Y
	}
	d.Rename(d.Name)
}

// Rename gives the variable another name, and names its vector after the x component. So u10 and v10 pair up even if they
// arrive in separate files, and do not pair with u100 or v100.
func (d *Description) Rename(name string) {
	if d.Name = name; d.family == "" {
		return
	}
	if guesses := namesOfX(name); d.Component == field.Y && len(guesses) > 0 {
		name = guesses[0]
	}
	d.Vector = vectorName(d.family, name)
}

// vectorName keeps to the names that vectors have from GRIB: "wind" for u, and "wind 10" for u10.
func vectorName(family, x string) string {
	if parts := windName.FindStringSubmatch(x); parts != nil && parts[1] == "u" {
		x = parts[2]
	}
	return strings.TrimSpace(family + " " + x)
}

var (
	yMarker = regexp.MustCompile(`[Nn]orth|NORTH|[Mm]eridional|MERIDIONAL|[vyVY]`)
	toX     = strings.NewReplacer("north", "east", "North", "East", "NORTH", "EAST", "meridional", "zonal", "Meridional", "Zonal", "MERIDIONAL", "ZONAL",
		"v", "u", "V", "U", "y", "x", "Y", "X")
)

// namesOfX returns what the partner of a y component may be called, with the likeliest first.
func namesOfX(y string) []string {
	isLetter := func(i int) bool { return i >= 0 && i < len(y) && y[i]|0x20 >= 'a' && y[i]|0x20 <= 'z' }
	var byRank [4][]string // a word of its own, the start of one, the end of one, the middle
	for _, at := range yMarker.FindAllStringIndex(y, -1) {
		rank := 0
		if isLetter(at[0] - 1) {
			rank += 2
		}
		if isLetter(at[1]) && at[1]-at[0] == 1 {
			rank++
		}
		byRank[rank] = append(byRank[rank], y[:at[0]]+toX.Replace(y[at[0]:at[1]])+y[at[1]:])
	}
	return slices.Concat(byRank[:]...)
}

// Pair looks among the variables of one file for the partners that a name alone does not give away.
// Components that could pair in several ways are left without one.
func Pair(all []*Description) {
	lone := func(like *Description, component field.Component) (found []*Description) {
		for _, d := range all {
			if d.family == like.family && d.Component == component && d.AlongGrid == like.AlongGrid && d.Statistic == like.Statistic &&
				!slices.ContainsFunc(all, func(other *Description) bool { return d.Pairs(other.Variable) }) {
				found = append(found, d)
			}
		}
		return found
	}
	ys := slices.DeleteFunc(slices.Clone(all), func(d *Description) bool { return d.family == "" || d.Component != field.Y })
	for _, y := range ys {
		for _, x := range lone(y, field.X) {
			if slices.Contains(namesOfX(y.Name), x.Name) && slices.Contains(lone(y, field.Y), y) {
				y.Vector = x.Vector
			}
		}
	}
	digits := func(name string) string { return strings.Join(digitRuns.FindAllString(name, -1), " ") }
	for _, y := range ys {
		// Names that differ in a number, as u10 and v100 do, are of different heights.
		if xs := lone(y, field.X); len(xs) == 1 && slices.Equal(lone(y, field.Y), []*Description{y}) && digits(xs[0].Name) == digits(y.Name) {
			y.Vector = xs[0].Vector
		}
	}
}

var digitRuns = regexp.MustCompile(`\d+`)
