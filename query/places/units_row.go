package places

import (
	"maps"
	"regexp"
	"strings"
)

var degreeUnits = regexp.MustCompile(`(?i)^(deg|°|º|decimal|dd$|grad$|度$)`)

// unitsRow returns the units by heading if a record is a row of them, as ERDDAP and loggers put under the header.
// A row of data that has lost its position must not pass for one.
func (t *table) unitsRow(record []string) map[string]string {
	if len(record) < len(t.columns) {
		return nil
	}
	units, hasDegrees := map[string]string{}, false
	lat, lon, id := t.find(latRole), t.find(lonRole), t.find(stationRole)
	for i, cell := range record[:len(t.columns)] {
		c, unit := &t.columns[i], strings.TrimSpace(strings.TrimPrefix(cell, "#"))
		if size := len(unit); size > 1 && (unit[0] == '(' && unit[size-1] == ')' || unit[0] == '[' && unit[size-1] == ']') {
			unit = unit[1 : size-1]
		}
		switch isPosition := c == lat || c == lon; {
		case unit == "" || unit == "-" || strings.EqualFold(strings.TrimSuffix(unit, "s"), "unit"):
		case isPosition && (!degreeUnits.MatchString(unit) || strings.ContainsAny(unit, "0123456789")):
			return nil
		default:
			units[c.name], hasDegrees = strings.Clone(unit), hasDegrees || isPosition
		}
	}
	if hasDegrees {
		return units
	}
	for unit := range maps.Values(units) {
		if unit != "1" && strings.ContainsAny(unit[:1], "0123456789+-.") {
			return nil
		}
	}
	if id == nil || units[id.name] != "" {
		return nil
	}
	return units
}
