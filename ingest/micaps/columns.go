package micaps

import (
	"slices"
	"strconv"
	"strings"

	"isotach/station"
)

// stationElement is an element of station files, with the other names that people give it.
type stationElement struct {
	id          int16
	name, units string
	synonyms    string
}

var stationElements = []stationElement{
	{3, "altitude", "m", "alt elevation"},
	{4, "grade", "", ""},
	{21, "name", "", "station_name"},
	{201, "wind_direction", "degree", "wdir wdir10"},
	{203, "wind_speed", "m/s", "wspd ws si10"},
	{401, "sea_level_pressure", "hPa", "msl prmsl slp"},
	{407, "station_pressure", "hPa", "sp pres"},
	{421, "geopotential_height", "gpdm", "gh hgt"},
	{601, "temperature", "degC", "t t2m temp tmp tmp_2m"},
	{603, "max_temperature", "degC", "tmax"},
	{605, "min_temperature", "degC", "tmin"},
	{801, "dew_point", "degC", "d2m dewpoint dpt_2m"},
	{803, "dew_point_depression", "delta_degC", ""},
	{805, "relative_humidity", "%", "r r2 rh rh_2m"},
	{1001, "precipitation", "mm", "tp rain"},
	{1003, "precipitation_1h", "mm", "rain01"},
	{1005, "precipitation_3h", "mm", "rain03"},
	{1007, "precipitation_6h", "mm", "rain06"},
	{1009, "precipitation_12h", "mm", "rain12"},
	{1011, "precipitation_24h", "mm", "rain24"},
	{1201, "visibility_1min", "km", ""},
	{1203, "visibility_10min", "km", ""},
	{1207, "visibility", "km", "vis"},
	{1401, "total_cloud", "", "tcc tcdc"},
	{1403, "low_cloud", "", "lcc lcdc"},
	{1405, "cloud_base", "m", ""},
	{1407, "low_cloud_type", "", ""},
	{1409, "middle_cloud_type", "", ""},
	{1411, "high_cloud_type", "", ""},
	{1601, "present_weather", "", "ww"},
	{1603, "past_weather_1", "", ""},
	{1605, "past_weather_2", "", ""},
}

// The columns of diamond 1 and 2 after the position. Pressures come in the digits of a synoptic report, and stay so.
var (
	surfaceColumns = strings.Fields(`altitude grade total_cloud wind_direction wind_speed pressure_code pressure_change_3h_code
		past_weather_1 past_weather_2 precipitation_6h low_cloud_type low_cloud cloud_base dew_point visibility present_weather
		temperature middle_cloud_type high_cloud_type flag_1 flag_2 temperature_change_24h pressure_change_24h`)
	upperAirColumns = strings.Fields(`altitude grade geopotential_height temperature dew_point_depression wind_direction wind_speed`)
)

const (
	flagSuffix     = "_flag"
	numberedPrefix = "element_"
	// lastGeographicID ends the elements that describe a station. After it, each even id is the quality flag of the one before.
	lastGeographicID = 200
)

// IsFlag reports whether an element is the quality flag of another.
func IsFlag(id int16) bool { return id > lastGeographicID && id%2 == 0 }

func elementByID(id int16) station.Element {
	if IsFlag(id) {
		return station.Element{Name: elementByID(id-1).Name + flagSuffix}
	}
	if i := slices.IndexFunc(stationElements, func(e stationElement) bool { return e.id == id }); i >= 0 {
		return station.Element{Name: stationElements[i].name, Units: stationElements[i].units}
	}
	return station.Element{Name: numberedPrefix + strconv.Itoa(int(uint16(id)))}
}

// ElementID returns the id and the customary units of what a column's name means, or 0 if MICAPS has no such element.
func ElementID(name string) (id int16, units string) {
	if flagged, ok := strings.CutSuffix(name, flagSuffix); ok {
		if id, _ := ElementID(flagged); IsFlag(id+1) && id != 0 {
			return id + 1, ""
		}
	}
	if digits, ok := strings.CutPrefix(name, numberedPrefix); ok {
		if number, err := strconv.ParseUint(digits, 10, 16); err == nil {
			return int16(number), ""
		}
	}
	for _, e := range stationElements {
		if e.name == name || slices.Contains(strings.Fields(e.synonyms), name) {
			return e.id, e.units
		}
	}
	return 0, ""
}
