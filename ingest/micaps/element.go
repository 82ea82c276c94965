// Package micaps reads the files of MICAPS, binary (mdfs) and text (diamond), as fields and as station reports.
// It also holds the names that reading shares with serving. docs/micaps.md describes both.
package micaps

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/ingest/source"
)

// The parts of a vector. A binary file gives all four, since u and v would not give its own two back exactly.
const (
	PartU     = "u"
	PartV     = "v"
	PartSpeed = "speed"
	PartAngle = "angle"
)

// Origin is where in MICAPS a variable came from. It is kept in the variable's codes.
type Origin struct {
	// Folder lies between the model and the level, such as "TMP" or "RAW/HGT".
	Folder string
	// Part is empty for a scalar.
	Part string
	// Level is what the header of a single-level variable says, such as 2 for TMP_2M.
	Level float64
}

const codesPrefix = "micaps/"

// codes returns the variable's Codes. They include --units and --difference, because the store treats equal codes as the
// same variable even if the descriptions differ.
func (o Origin) codes(unit string, isSaidDifference bool) string {
	details := url.Values{}
	if isSaidDifference {
		details.Set("difference", "1")
	}
	for key, value := range map[string]string{"part": o.Part, "level": field.Level{Value: o.Level}.String(), "units": unit} {
		if value != "" && value != "0" {
			details.Set(key, value)
		}
	}
	return codesPrefix + o.Folder + "?" + details.Encode()
}

// OriginOf reports whether a variable came from a MICAPS file.
func OriginOf(v field.Variable) (Origin, bool) {
	rest, ok := strings.CutPrefix(v.Codes, codesPrefix)
	cut := strings.LastIndexByte(rest, '?')
	if !ok || cut < 1 {
		return Origin{}, false
	}
	details, _ := url.ParseQuery(rest[cut+1:])
	level, _ := strconv.ParseFloat(details.Get("level"), 64)
	return Origin{Folder: rest[:cut], Part: details.Get("part"), Level: level}, true
}

// The customary elements, on pressure levels and on one level.
var (
	upperAirElement = regexp.MustCompile(`^(?i:TMP|HGT|RH|SPFH|UGRD|VGRD|WIND|VVEL|DIV)$`)
	surfaceElement  = regexp.MustCompile(`^(?i:PRMSL|PRES|APCP|RAIN\d+|TCDC|LCDC|CAPE|VIS|TMAX|TMIN|[A-Z]+_\d+M)$`)
	// heightInName also knows the names of GRIB, such as t2m and u10.
	heightInName = regexp.MustCompile(`(?i)\d+M($|_)|^[uv]10+$`)

	folderOfMICAPS = regexp.MustCompile(`^[A-Z0-9][A-Z0-9_.-]*$`)
	numberFolder   = regexp.MustCompile(`^-?[\d.]+$`)
)

// place is where a file belongs in a model's tree.
type place struct {
	// folders leaves out those that are numbers: levels and dates.
	folders []string
	// isFromPath is set if the folders are the file's own. Then levelFolder is the last one, if that is a number.
	isFromPath  bool
	levelFolder string
	// used holds the flags that gave the name.
	used source.Flags
}

// locate finds the folders that name a file's variable, such as TMP in ECMWF_HR/TMP/850. It trusts the path if those
// folders lie under one named like the model or the dataset, and agree with the header's element, if there is one.
func locate(file source.File, model, element string) (place, error) {
	if element == "" && file.Variable != "" {
		return place{folders: []string{file.Variable}, used: source.VariableFlag}, nil
	}
	var folders []string
	if path, err := filepath.Abs(file.Name); err == nil && file.Name != "" {
		folders = strings.Split(filepath.ToSlash(filepath.Dir(path)), "/")[1:]
	}
	own := place{isFromPath: true}
	if n := len(folders); n > 0 && numberFolder.MatchString(folders[n-1]) {
		own.levelFolder = folders[n-1]
	}
	folders = slices.DeleteFunc(folders, func(folder string) bool { return folder == "" || numberFolder.MatchString(folder) })
	for i, folder := range slices.Backward(folders) {
		if own.folders = folders[i+1:]; len(own.folders) > 0 && (strings.EqualFold(folder, model) || strings.EqualFold(folder, file.Dataset)) && own.names(element) {
			return own, nil
		}
	}
	if n := len(folders); n > 0 {
		last := strings.ToUpper(folders[n-1])
		if last == element || element == "" && (upperAirElement.MatchString(last) || surfaceElement.MatchString(last)) {
			own.folders = []string{last}
			return own, nil
		}
	}
	if element == "" {
		return place{}, fault.Invalid.Errorf("neither the file nor its path says which variable it holds: give --variable NAME, or keep it in a folder such as DATASET/TMP/850")
	}
	return place{folders: []string{element}}, nil
}

func (p place) names(element string) bool {
	if element == "" {
		return !slices.ContainsFunc(p.folders, func(folder string) bool { return !folderOfMICAPS.MatchString(folder) })
	}
	return strings.Contains(strings.ToUpper(p.name()), strings.ToUpper(source.Identifier(element)))
}

func (p place) name() string { return source.Identifier(strings.Join(p.folders, "_")) }

// level returns a field's level, from its header, its folder or --level, or reports that the variable has a single level.
func (p place) level(file source.File, inHeader float64) (level field.Level, isSingle bool) {
	last := p.folders[len(p.folders)-1]
	folder, err := field.ParseLevel(p.levelFolder)
	isUpperAir := upperAirElement.MatchString(last)
	switch {
	case err == nil && folder.Value == inHeader && inHeader > 0:
		return folder, false
	case inHeader <= 0 && file.Level != nil:
		return *file.Level, false
	case inHeader == 0 && isUpperAir && err == nil && folder.Value > 0 && folder.Value <= 1100:
		return folder, false
	case inHeader <= 0, inHeader == 999, inHeader == 9999: // MICAPS3 writes nines for the surface
	case isUpperAir || file.LevelType != "":
		return field.Level{Value: inHeader}, false
	case !p.isFromPath && inHeader != 2 && !surfaceElement.MatchString(last) && !heightInName.MatchString(last):
		return field.Level{Value: inHeader}, false
	}
	return field.Level{}, true
}

// header describes one part of a grid, and returns the flags that it took. Description is free text from a binary
// file, often its units.
func (p place) header(file source.File, origin Origin, description string, run field.Time, lead field.Seconds) (field.Header, source.Flags) {
	h := field.Header{Key: field.Key{Run: run, Member: field.NoMember, Step: field.Step{Lead: lead}}}
	used := p.used | source.LevelTypeFlag | source.DifferenceFlag
	v := &h.Variable
	v.Name, v.Statistic, v.LevelType, v.LevelUnits = p.name(), field.Instant, "isobaric", "hPa"
	if v.Units = unitsIn(description); v.Units == "" {
		v.Units, v.LongName, used = file.Units, description, used|source.UnitsFlag
	}
	if h.Level, v.SingleLevel = p.level(file, origin.Level); v.SingleLevel {
		v.LevelType, v.LevelUnits = "surface", ""
	} else if origin.Level <= 0 {
		used |= source.LevelFlag
	}
	if file.LevelType != "" && file.LevelType != v.LevelType {
		v.LevelType, v.LevelUnits = file.LevelType, ""
	}
	used |= p.setPeriod(file, &h)
	isNamedDifference := differenceName.MatchString(v.Name)
	v.Difference = isNamedDifference || file.Difference

	switch origin.Part {
	case "":
		describeScalar(v)
	case PartU:
		v.Vector, v.Component, v.ShortName = v.Name, field.X, PartU
	case PartV:
		v.Vector, v.Component, v.ShortName = v.Name, field.Y, PartV
	case PartAngle:
		v.Units, v.Kind, v.LongName = "degree", field.Direction, "Angle of the vector, anticlockwise from east"
	}
	if origin.Part != "" {
		v.Name += "_" + origin.Part
	}
	if origin.Folder = p.path(); !v.SingleLevel {
		origin.Level = 0
	}
	v.Codes = origin.codes(v.Units, v.Difference && !isNamedDifference)
	return h, used
}

var chineseUnits = map[string]string{
	"毫米": "mm", "米": "m", "千米": "km", "公里": "km", "℃": "degC", "摄氏度": "degC", "百帕": "hPa", "米/秒": "m/s",
	"位势米": "gpm", "位势什米": "gpdm", "dagpm": "gpdm", "kg.m-2": "kg m-2",
}

// unitsIn returns a description if it is a unit.
func unitsIn(description string) string {
	unit := cmp.Or(chineseUnits[description], description)
	// Conversion accepts two equal texts without parsing them, so multiply one by m/m to make it check the unit.
	if _, _, err := units.Conversion(unit, unit+" m m-1"); err != nil {
		return ""
	}
	return unit
}
