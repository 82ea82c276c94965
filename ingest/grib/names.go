package grib

import (
	"cmp"
	"strconv"
	"strings"

	"isotach/field"
	"isotach/ingest/grib/eccodes"
	"isotach/ingest/source"
)

// names gives a variable's names and units: from Isotach's tables, from ecCodes' or from WMO's. A parameter
// that is in none of them is named from its codes.
func (p parameter) names(m message) field.Variable {
	v := field.Variable{Name: p.name, ShortName: p.name, LongName: p.longName}
	if v.Name == "" {
		v = p.namesInECCodes(m)
	}
	if v.Name == "" && p.keeper != 0 {
		m.Set("centre", p.keeper)
		v = p.namesInECCodes(m)
	}
	if v.Name == "" && p.owner == 0 {
		v = p.namesInWMOTable(m)
	}
	switch {
	case v.Name == "":
		v.Name = join("param", source.Identifier(p.code))
		if p.owner != 0 {
			v.Name += "_centre" + strconv.Itoa(p.owner)
		}
	case v.Name[0] <= '9':
		v.Name = "v" + v.Name
	}
	v.Units = cmp.Or(p.units, v.Units)
	return v
}

// knownText returns "" for the texts that ecCodes gives where it knows none.
func knownText(m *eccodes.Message, key string) string {
	text := strings.ToValidUTF8(m.Text(key), "?")
	if text == "~" || strings.EqualFold(text, "unknown") || strings.Trim(text, "0123456789") == "" && key != "units" {
		return ""
	}
	return text
}

func (p parameter) namesInECCodes(m message) field.Variable {
	name := knownText(m.Message, "cfVarName")
	// Where ecCodes lacks a centre's own parameter, or only its name, it gives ECMWF's of the same numbers.
	if subCentre, _ := m.Lookup("subCentre"); p.owner != 0 && p.owner != ecmwf && subCentre != ecmwf {
		if m.Text("paramId") == m.Text("paramIdECMF") {
			return field.Variable{}
		}
		if name == m.Text("cfVarNameECMF") {
			name = ""
		}
	}
	v := field.Variable{ShortName: knownText(m.Message, "shortName"), LongName: knownText(m.Message, "name"), Units: knownText(m.Message, "units")}
	v.Name = source.Identifier(cmp.Or(name, v.ShortName))
	return v
}

// usualNames are the short names of common parameters, which ecCodes gives only on some levels or for some centres.
var usualNames = map[string]string{
	"0.0.7": "depr", "0.1.8": "tp", "0.1.9": "ncpcp", "0.1.10": "acpcp", "0.1.11": "sde", "0.3.18": "blh",
	"0.6.1": "tcc", "0.6.3": "lcc", "0.6.4": "mcc", "0.6.5": "hcc", "0.7.6": "cape", "0.7.7": "cin",
}

// edition1Names has the rows of edition 1's code table 2 that ecCodes lacks.
var edition1Names = map[string]field.Variable{
	"1.40": {Name: "wz", LongName: "Geometric vertical velocity", Units: "m s**-1"},
	"1.49": {Name: "ucurr", LongName: "U component of current", Units: "m s**-1"},
	"1.50": {Name: "vcurr", LongName: "V component of current", Units: "m s**-1"},
	"1.58": {Name: "cice", LongName: "Cloud ice", Units: "kg m**-2"},
}

func (p parameter) namesInWMOTable(m message) field.Variable {
	if m.edition == 1 {
		return edition1Names[p.code]
	}
	const noMasterTables = 255
	title, units := readNewestWMORow(m)
	if title == "" || m.Int("tablesVersion") == noMasterTables {
		return field.Variable{}
	}
	if stated, statedUnits := readWMORow(m.Message); stated != "" {
		units = statedUnits
	}
	name := cmp.Or(usualNames[p.code], source.Identifier(strings.ToLower(title)))
	return field.Variable{Name: name, ShortName: name, LongName: title, Units: units}
}

// readWMORow reads code table 4.2, in the version that the message states.
func readWMORow(m *eccodes.Message) (title, units string) {
	if title = knownText(m, "parameterName"); title == "Reserved" {
		return "", ""
	}
	return title, strings.Trim(knownText(m, "parameterUnits"), "-")
}

// readNewestWMORow reads code table 4.2 in its newest version. That gives a parameter the same name whichever version a
// message states, and covers producers who use numbers that are newer than their stated version.
func readNewestWMORow(m message) (title, units string) {
	newest, err := eccodes.Sample("GRIB2")
	if err != nil {
		return "", ""
	}
	defer newest.Close()
	newest.Set("tablesVersion", newest.Int("tablesVersionLatest"))
	for _, key := range []string{"discipline", "parameterCategory", "parameterNumber"} {
		newest.Set(key, m.Int(key))
	}
	if newest.Err() != nil {
		return "", ""
	}
	return readWMORow(newest)
}
