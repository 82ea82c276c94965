package netcdf

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/source"
	"isotach/internal/decimal"
)

// hectopascalExponents are the powers of ten from units of pressure to hPa.
var hectopascalExponents = map[string]int{
	"pa": -2, "pascal": -2, "pascals": -2, "kpa": 1,
	"hpa": 0, "hectopascal": 0, "hectopascals": 0, "mb": 0, "mbar": 0, "millibar": 0, "millibars": 0,
}

func isPressure(units string) bool {
	_, ok := hectopascalExponents[strings.ToLower(units)]
	return ok
}

// These maps give levels the types that they would have if read from GRIB. The keys are cfgrib's names, CF's standard
// names and WRF's dimensions.
var (
	singleLevelTypes = map[string]string{
		"surface": "surface", "meanSea": "sea_level", "atmosphere": "atmosphere", "entireAtmosphere": "atmosphere",
		"atmosphereSingleLayer": "atmosphere", "tropopause": "tropopause", "maxWind": "max_wind", "nominalTop": "top_of_atmosphere",
		"cloudBase": "cloud_base", "cloudTop": "cloud_top", "isothermZero": "freezing_level",
	}
	levelTypes = map[string]string{
		"heightAboveGround": "height", "heightAboveSea": "altitude", "depthBelowLand": "soil_depth", "depthBelowSea": "sea_depth",
		"theta": "isentropic", "hybrid": "hybrid", "generalVerticalLayer": "model",
		"height": "height", "altitude": "altitude", "depth": "depth", "model_level_number": "model",
		"atmosphere_sigma_coordinate": "sigma", "atmosphere_hybrid_sigma_pressure_coordinate": "hybrid",
		"bottom_top": "model", "bottom_top_stag": "model_half", "soil_layers_stag": "soil_layer",
	}
)

// readLevels sets the plan's levels, and what its variable says of them.
func (p *plan) readLevels() error {
	v, settings := &p.variable, p.dataset.settings
	c, along, err := p.coordinate(roleLevel)
	if err != nil {
		return err
	}
	switch known := singleLevelTypes[p.Text("GRIB_typeOfLevel")]; {
	case p.said.IsOwn && v.SingleLevel && (c == nil || len(c.numbers) == 1):
		return nil
	case c != nil:
	case settings.Level != nil:
		p.level, p.used = constant(*settings.Level), p.used|source.LevelFlag
		p.setLevelType(cmp.Or(v.LevelType, "level"))
		return nil
	case known != "" || p.said.IsOwn:
		v.LevelType, v.SingleLevel = cmp.Or(v.LevelType, known), true
		return nil
	default:
		v.LevelType, v.SingleLevel, p.used = cmp.Or(settings.LevelType, "surface"), true, p.used|source.LevelTypeFlag
		return nil
	}
	if c.texts != nil || slices.ContainsFunc(c.numbers, math.IsNaN) {
		return blame(c.Variable, fault.Invalid.Errorf("its levels are not all numbers"))
	}
	units, values := c.Text("units"), c.typed()
	p.readHybrid(c, along)
	switch known := cmp.Or(levelTypes[c.Text("standard_name")], levelTypes[c.Name]); {
	case p.said.IsOwn:
		v.SingleLevel = false
		return p.readOwnLevels(c, along)
	case p.hybrid.exists() && isPressure(units):
		// As in CESM, the coordinate is only the pressure that the level would have above the sea.
		v.LevelType = "hybrid"
	case isPressure(units) && !strings.HasPrefix(c.Name, "pressureFromGround"):
		v.LevelType, v.LevelUnits = "isobaric", "hPa"
		for i, value := range values {
			values[i] = decimal.Shift(value, hectopascalExponents[strings.ToLower(units)])
		}
	case known != "":
		v.LevelType = known
	case c.Name == p.Text("GRIB_typeOfLevel") || p.dataset.isWRF:
		v.LevelType = strings.ToLower(identifier(c.Name))
	case units == "m" && c.Text("positive") != "":
		v.LevelType = map[bool]string{true: "depth", false: "height"}[strings.EqualFold(c.Text("positive"), "down")]
	default:
		p.setLevelType("level")
	}
	if v.LevelUnits == "" && units != "1" {
		v.LevelUnits = units
	}
	if v.LevelType == "height" && len(c.Dimensions) == 0 && p.isUsualHeight(values[0]) {
		v.SingleLevel, v.LevelUnits = true, ""
		return nil
	}
	p.level.strides = along
	for _, value := range values {
		p.level.values = append(p.level.values, field.Level{Value: value})
	}
	return nil
}

// readOwnLevels takes levels as Isotach writes them. A second coordinate has the other surface of those that are layers.
func (p *plan) readOwnLevels(c *coordinate, along strides) error {
	p.level.strides = along
	for _, value := range c.typed() {
		p.level.values = append(p.level.values, field.Level{Value: value})
	}
	second := p.dataset.find(c.Variable, strings.Replace(c.Name, "level", "level_to", 1))
	if second == nil || second == c.Variable || !slices.Equal(second.Dimensions, c.Dimensions) {
		return nil
	}
	surfaces, err := p.dataset.read(second)
	if err != nil {
		return err
	}
	for i, to := range surfaces.typed() {
		if !math.IsNaN(to) {
			p.level.values[i].To, p.level.values[i].Layer = to, true
		}
	}
	return nil
}

// setLevelType takes the type from --level-type, or else the default. It is for levels whose type the file does not give.
func (p *plan) setLevelType(otherwise string) {
	p.used |= source.LevelTypeFlag
	if p.variable.LevelType = cmp.Or(p.dataset.settings.LevelType, otherwise); p.variable.LevelType == "isobaric" && p.roleUnits(roleLevel) == "" {
		p.variable.LevelUnits = "hPa"
	}
}

func (p *plan) roleUnits(r role) string {
	if c := p.roles[r]; c != nil {
		return c.Text("units")
	}
	return ""
}

// isUsualHeight reports whether a single height is customary or is in the variable's name, as for t2m, tas and u100. It
// is then not stored as a level.
func (p *plan) isUsualHeight(metres float64) bool {
	return metres == 1.5 || metres == 2 || metres == 10 || strings.Contains(p.Name, strconv.FormatFloat(metres, 'f', -1, 64))
}
