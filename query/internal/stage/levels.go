package stage

import (
	"context"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/internal/small"
	"isotach/query/internal/timeline"
	"isotach/query/request"
)

// This file finds out where a variable's levels lie: from their own values, from their hybrid coefficients, or from
// other variables of the dataset.

// Vertical is the levels to which a request's variables are interpolated.
type Vertical struct {
	request.Vertical
	Times *timeline.TimeFinder
}

// describe gives a variable the level axis of the result.
func (v *Vertical) describe(about *field.Variable) {
	switch {
	case v == nil || about.SingleLevel:
		return
	case v.Coordinate == request.Pressure:
		about.LevelType, about.LevelUnits = "isobaric", "hPa"
	case v.Coordinate != "":
		about.LevelType, about.LevelUnits = v.Coordinate, "m"
	}
	about.SingleLevel = v.Column != ""
}

// The names, in any letter case, of the variables that say where levels lie: ecCodes', CMIP's, CDO's, ICON's, WRF's and CF's.
var (
	surfacePressureNames = []string{"sp", "ps", "aps", "psfc", "pres_sfc", "surface_air_pressure", "surface_pressure", "pres"}
	orographyNames       = []string{"orog", "z", "hsurf", "hgt", "gh", "h", "phis", "surface_altitude", "orography", "surface_geopotential"}
	pressureNames        = []string{"pres", "pressure", "air_pressure", "pfull"}
	altitudeNames        = []string{"gh", "z", "zg", "hgt", "z3", "geopotential_height", "geopotential", "altitude"}
	temperatureNames     = []string{"t", "ta", "air_temperature"}
	humidityNames        = []string{"q", "hus", "specific_humidity"}
)

const standardGravity = 9.80665

// levelFinder builds the stage that gives the pressures or heights of one variable's levels.
type levelFinder struct {
	*Vertical
	ctx      context.Context
	originOf func(*timeline.Source) (Origin, error)
	// read gives the variable on all its stored levels.
	read *readStage
	// err is the first failure, after which nothing more is found.
	err error
}

// interpolate returns the stage that gives a variable at the request's levels.
func (v *Vertical) interpolate(ctx context.Context, read *readStage, originOf func(*timeline.Source) (Origin, error)) (Stage, error) {
	if v == nil || read.SingleLevel && (!read.Pinned || v.Coordinate == "") {
		return read, nil
	}
	f := &levelFinder{Vertical: v, ctx: ctx, originOf: originOf, read: read}
	s := &verticalStage{kind: read.Kind, column: v.Column, name: v.Coordinate, logarithmic: v.Coordinate == request.Pressure}
	if read.Pinned {
		whole := read.Variable
		whole.SingleLevel, s.pinned, s.column = false, &read.Level.Value, ""
		if f.read = f.open(whole); f.err != nil {
			return nil, f.err
		}
		f.read.units, f.read.conversion, f.read.terms = read.units, read.conversion, read.terms
	}
	s.input, s.levels = f.read, f.read.Levels
	var where *levelStage
	switch v.Coordinate {
	case "":
		where, s.name, s.logarithmic = &levelStage{scale: 1}, read.LevelType+" levels", read.LevelType == "isobaric"
	case request.Pressure:
		where = f.pressure()
	default:
		where = f.heightOrAltitude()
	}
	if s.coordinate = where; f.err == nil && len(where.Inputs()) == 0 {
		s.fixed = small.Collect(s.levels, func(l field.Level) float64 { return l.Value * where.scale })
	}
	return s, fault.Blame("vertical", f.err)
}

func (f *levelFinder) refuse(format string, args ...any) {
	if f.err == nil {
		f.err = fault.Invalid.Keyf("vertical", "%s of %s cannot be interpolated in %s: "+format, slices.Concat([]any{f.read.FullName, f.read.View.Title(), f.Coordinate}, args)...)
	}
}

// open reads another variable of the same dataset, at the request's times. It adds nothing to the request's axes.
func (f *levelFinder) open(v field.Variable) *readStage {
	s := &timeline.Source{Variable: v, FullName: v.FullName(), View: f.read.View}
	read := &readStage{Input: Input{Source: s, Name: v.Name, units: v.Units}, rule: f.read.rule, scattered: f.read.scattered, terms: 1}
	if f.err == nil {
		f.err = f.Times.Survey(f.ctx, s)
	}
	if s.Static && len(s.Members) == 1 {
		s.Members = nil
	}
	if f.err == nil {
		read.origin, f.err = f.originOf(s)
	}
	return read
}

// find returns a stage that reads the first variable that has one of the names and passes fits, or nil if there is none.
// The stage converts to the units in. If those are metres, a geopotential is converted to its height.
func (f *levelFinder) find(names []string, in string, fits func(*readStage) bool) *readStage {
	for _, name := range names {
		for _, v := range f.read.View.Variables() {
			if !strings.EqualFold(v.Name, name) || v.Statistic != field.Instant || v.Qualifier != "" && v.Qualifier != f.read.Qualifier || f.err != nil {
				continue
			}
			to := in
			if _, _, err := units.Conversion(v.Units, in); err != nil && in == "m" {
				to = "9.80665 m2 s-2"
			}
			change, err := NewConversion(&v, v.Name, v.Units, to)
			if in == "" {
				to, change, err = v.Units, conversion{}, nil
			}
			if err != nil || (v.LevelType != "surface" && v.LevelType != f.read.LevelType) {
				continue
			}
			read := f.open(v)
			if fault.KindOf(f.err) == fault.NotFound { // it is not in these runs
				f.err = nil
			} else if f.err == nil && fits(read) {
				read.units, read.conversion = to, change
				return read
			}
		}
	}
	return nil
}

func (f *levelFinder) fieldOnLevels(names []string, in string) *readStage {
	return f.find(names, in, func(read *readStage) bool {
		return len(read.Levels) > min(1, len(f.read.Levels)-1) && !read.SingleLevel
	})
}

// surfaceField finds a variable at the surface, or one that is only on hybrid level 1, where ECMWF puts lnsp and the orography.
func (f *levelFinder) surfaceField(names []string, in string) *readStage {
	return f.find(names, in, func(read *readStage) bool {
		if read.LevelType == "hybrid" && slices.Equal(read.Levels, []field.Level{{Value: 1}}) {
			read.Pinned, read.SingleLevel, read.Level = true, true, read.Levels[0]
			return true
		}
		return read.LevelType == "surface" && read.SingleLevel
	})
}

// surfacePressure is in hPa.
func (f *levelFinder) surfacePressure() Stage {
	if read := f.surfaceField(surfacePressureNames, "hPa"); read != nil {
		return read
	}
	if read := f.surfaceField([]string{"lnsp"}, ""); read != nil {
		return &exponentialStage{read}
	}
	f.refuse("its levels follow the surface pressure, so ingest sp or lnsp too")
	return nil
}

func (f *levelFinder) orography() Stage {
	if read := f.surfaceField(orographyNames, "m"); read != nil {
		return read
	}
	f.refuse("that takes the altitude of the ground, so ingest orog too")
	return nil
}

// hybridOf returns the coefficients of one of a variable's levels in the last run that is read, or nil.
func hybridOf(read *readStage, level field.Level) *field.Hybrid {
	h := read.Noted
	at := slices.Index(h.Levels, level)
	for i := 0; read.View.Snapshot != nil && at >= 0 && i < len(h.Members)*len(h.Steps); i++ {
		if stored := h.Field(i/len(h.Steps), at, i%len(h.Steps)); stored != nil {
			return stored.Hybrid
		}
	}
	return nil
}

func (f *levelFinder) hybrid() *field.Hybrid { return hybridOf(f.read, f.read.Noted.Levels[0]) }

// ownLevels returns the levels' own values, in some units, if they are of a type.
func (f *levelFinder) ownLevels(levelType, in string) *levelStage {
	scale, _, err := units.Conversion(f.read.LevelUnits, in)
	if f.read.LevelType != levelType || err != nil {
		return nil
	}
	return &levelStage{scale: scale}
}

func (f *levelFinder) pressure() *levelStage {
	if h := f.hybrid(); h != nil && !h.IsHeight {
		return &levelStage{hybrid: f.read, scale: 0.01, surface: f.surfacePressure()}
	}
	if own := f.ownLevels("isobaric", "hPa"); own != nil {
		return own
	}
	if read := f.fieldOnLevels(pressureNames, "hPa"); read != nil {
		return &levelStage{field: read}
	}
	f.refuse("that takes hybrid coefficients, which ingest keeps where the files have them, or a variable pres on the same levels")
	return nil
}

func (f *levelFinder) heightOrAltitude() *levelStage {
	where, isHeight := f.heightsOfLevels()
	if where == nil || isHeight == (f.Coordinate == request.Height) && where.hybrid == nil {
		return where
	}
	switch where.surface = f.orography(); {
	case isHeight:
		where.ground = 1
	case f.Coordinate == request.Height:
		where.ground = -1
	}
	return where
}

// heightsOfLevels returns the heights of the levels, or else their altitudes.
func (f *levelFinder) heightsOfLevels() (where *levelStage, isHeight bool) {
	h := f.hybrid()
	if h != nil && h.IsHeight {
		return &levelStage{hybrid: f.read, scale: 1}, false
	}
	for _, coordinate := range []string{request.Height, request.Altitude} {
		if own := f.ownLevels(coordinate, "m"); own != nil {
			return own, coordinate == request.Height
		}
	}
	if read := f.fieldOnLevels(altitudeNames, "m"); read != nil {
		return &levelStage{field: read}, false
	}
	if h == nil {
		f.refuse("that takes gh or z on the same levels")
		return nil, false
	}
	return &levelStage{field: f.hydrostatic()}, true
}
