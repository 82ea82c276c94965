package netcdf

import (
	"regexp"
	"slices"
	"strings"

	"isotach/fault"
	nc "isotach/ingest/netcdf/libnetcdf"
	"isotach/python"
)

// role is what a coordinate or a dimension stands for.
type role string

const (
	noRole     role = ""
	roleLat    role = "lat"
	roleLon    role = "lon"
	roleY      role = "y" // of a projection
	roleX      role = "x"
	roleTime   role = "time"
	roleRun    role = "run"
	roleLead   role = "lead"
	roleMember role = "member"
	roleLevel  role = "level"
	// roleStart is the start of the period that ends at the time.
	roleStart role = "start"
	// roleVersion is ERA5's expver: final and preliminary data, of which each time has one.
	roleVersion role = "version"
)

// CheckRole refuses a word that source.Settings.Dimensions cannot have as a role.
func CheckRole(word string) error {
	if slices.Contains([]role{roleLat, roleLon, roleY, roleX, roleTime, roleRun, roleLead, roleMember, roleLevel}, role(word)) {
		return nil
	}
	return fault.Invalid.Keyf("--dimension", "%q is not a role: lat, lon, y, x, time, run, lead, member or level", word)
}

func byWord(words map[role]string) map[string]role {
	roles := map[string]role{}
	for r, list := range words {
		for word := range strings.FieldsSeq(list) {
			roles[word] = r
		}
	}
	return roles
}

// rolesByName maps the usual names of coordinates to their roles. It adds a few to those that the Python package knows.
func rolesByName() map[string]role {
	roles := byWord(map[role]string{roleLead: "forecastmonth leadtime_month", roleStart: "start_time", roleVersion: "expver"})
	for kind, names := range python.CoordinateNames() {
		for _, name := range names {
			roles[name] = role(strings.TrimPrefix(kind, "valid_"))
		}
	}
	return roles
}

var (
	roleOfStandardName = byWord(map[role]string{
		roleLat: "latitude", roleLon: "longitude",
		roleY:    "grid_latitude projection_y_coordinate projection_y_angular_coordinate",
		roleX:    "grid_longitude projection_x_coordinate projection_x_angular_coordinate",
		roleTime: "time", roleRun: "forecast_reference_time", roleLead: "forecast_period", roleMember: "realization",
		roleLevel: "air_pressure height altitude depth model_level_number",
	})
	roleOfName = rolesByName()
	roleOfAxis = map[string]role{"X": roleX, "Y": roleY, "Z": roleLevel, "T": roleTime}

	northUnits = regexp.MustCompile(`(?i)^degrees?[_ ]?n(orth)?$`)
	eastUnits  = regexp.MustCompile(`(?i)^degrees?[_ ]?e(ast)?$`)
)

// roleOf returns a coordinate's role. --dimension decides first, then the standard name, and then the units, the name
// and the axis.
func (d *dataset) roleOf(v *nc.Variable) role {
	if said := d.settings.Dimensions[v.Name]; said != "" {
		return role(said)
	}
	units, byName := v.Text("units"), roleOfName[strings.ToLower(v.Name)]
	if r := roleOfStandardName[v.Text("standard_name")]; r != noRole {
		return r
	}
	switch {
	case byName == roleRun && v.Type.IsNumber() && !isTimeUnit(units) && v.Name == "run":
		return noRole // This coordinate numbers the runs, and holds no times.
	case northUnits.MatchString(units):
		return roleLat
	case eastUnits.MatchString(units):
		return roleLon
	case byName != noRole:
		return byName
	case isTimeUnit(units):
		return roleTime
	case isForecastMonth(v):
		return roleLead
	case v.Text("positive") != "" || isPressure(units):
		return roleLevel
	}
	return roleOfAxis[strings.ToUpper(v.Text("axis"))]
}

// roleOfDimension returns the role of a dimension by its name alone, for when it has no coordinate.
func (d *dataset) roleOfDimension(name string) role {
	if said := d.settings.Dimensions[name]; said != "" {
		return role(said)
	}
	if r := roleOfName[strings.ToLower(name)]; r != noRole || !d.isWRF {
		return r
	}
	return roleLevel // WRF's other dimensions, such as bottom_top, soil layers and land categories, all count as levels.
}
