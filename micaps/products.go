package micaps

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"isotach/field"
	"isotach/field/units"
	formats "isotach/ingest/micaps"
	"isotach/store"
)

// product is one element's folder, and how its values are made.
type product struct {
	folder string
	// inputs is a variable, or the two of a vector.
	inputs []field.Variable
	// isPolar is set if those two are speed and angle rather than u and v.
	isPolar bool
	// period is the accumulation period to request, such as 3 hours for RAIN03. With 0, values come as stored.
	period field.Seconds
	// A value is written as value*factor + offset.
	factor, offset float64
	description    string
	// surfaceLevel goes into the header if there are no levels.
	surfaceLevel float64
}

// sinceStart is the period of a running total.
const sinceStart field.Seconds = -1

// LongestPeriod is how far back in an analysis a file may reach for its values.
const LongestPeriod = 24 * field.Hour

// custom is an element with a customary name and units in MICAPS. names lists its ecCodes names, of which the first that
// the dataset has is used.
type custom struct {
	element, names, units string
}

var (
	upperAirCustoms = []custom{
		{"TMP", "t", "degC"}, {"HGT", "gh z", "gpdm"}, {"RH", "r", "%"}, {"SPFH", "q", "g/kg"},
		{"UGRD", "u", "m/s"}, {"VGRD", "v", "m/s"}, {"VVEL", "w", "Pa/s"}, {"DIV", "d", "s-1"},
	}
	surfaceCustoms = []custom{
		{"TMP_2M", "t2m", "degC"}, {"DPT_2M", "d2m", "degC"}, {"RH_2M", "r2", "%"},
		{"UGRD_10M", "u10", "m/s"}, {"VGRD_10M", "v10", "m/s"}, {"UGRD_100M", "u100", "m/s"}, {"VGRD_100M", "v100", "m/s"},
		{"PRMSL", "msl prmsl", "hPa"}, {"PRES", "sp", "hPa"},
		{"TCDC", "tcc", "%"}, {"LCDC", "lcc", "%"}, {"CAPE", "cape", "J/kg"}, {"VIS", "vis", "m"},
	}
	rainCustom = custom{"APCP", "tp", "mm"}
	rainHours  = []field.Seconds{1, 3, 6, 12, 24}
)

// standardGravity turns geopotential into height.
const standardGravity = 9.80665

// catalogue gathers a dataset's products. Where two have a file of one path, the first counts.
type catalogue struct {
	all      []product
	byFolder map[string]product
	// left are the variables that no product shows yet.
	left []field.Variable
}

func products(snapshot *store.Snapshot) []product {
	c := &catalogue{byFolder: map[string]product{}, left: slices.Clone(snapshot.Variables())}
	c.addNative()
	for _, custom := range upperAirCustoms {
		c.addCustom(custom, func(v field.Variable) bool { return v.Statistic == field.Instant && v.LevelType == "isobaric" })
	}
	for _, custom := range surfaceCustoms {
		c.addCustom(custom, func(v field.Variable) bool { return v.Statistic == field.Instant && v.SingleLevel })
	}
	c.addRain(snapshot.Analysis())
	for _, height := range []string{"", "_10M", "_100M"} {
		u, v := c.byFolder["UGRD"+height], c.byFolder["VGRD"+height]
		if len(u.inputs) == 1 && len(v.inputs) == 1 && u.factor == v.factor && u.inputs[0].LevelType == v.inputs[0].LevelType {
			u.folder, u.inputs = "WIND"+height, []field.Variable{u.inputs[0], v.inputs[0]}
			c.add(u)
		}
	}
	// The full name keeps a folder from moving when another variable arrives.
	for _, v := range slices.Clone(c.left) {
		name := strings.ReplaceAll(v.FullName(), "/", "_")
		for folder := strings.ToUpper(name); !c.add(asStored(folder, v)); {
			folder += "_"
		}
	}
	return c.all
}

func asStored(folder string, inputs ...field.Variable) product {
	return product{folder: folder, inputs: inputs, factor: 1, description: cmp.Or(inputs[0].Units, inputs[0].LongName)}
}

// add reports whether the product's folder was free.
func (c *catalogue) add(p product) bool {
	_, isTaken := c.byFolder[p.folder]
	if !isTaken {
		c.addBeside(p)
	}
	return !isTaken
}

// addBeside lets several products fill one folder, as the binary and the text files of a vector may.
func (c *catalogue) addBeside(p product) {
	c.all, c.byFolder[p.folder] = append(c.all, p), p
	c.left = slices.DeleteFunc(c.left, func(v field.Variable) bool { return slices.Contains(p.inputs, v) })
}

// addNative puts what came from MICAPS files back where it was.
func (c *catalogue) addNative() {
	type key struct {
		origin    formats.Origin
		levelType string
	}
	native := map[key]field.Variable{}
	for _, v := range c.left {
		if origin, ok := formats.OriginOf(v); ok {
			native[key{origin, v.LevelType}] = v
		}
	}
	for _, v := range slices.Clone(c.left) {
		origin, ok := formats.OriginOf(v)
		if !ok || origin.Part != "" && origin.Part != formats.PartU {
			continue
		}
		part := func(name string) (field.Variable, bool) {
			other, ok := native[key{formats.Origin{Folder: origin.Folder, Part: name, Level: origin.Level}, v.LevelType}]
			return other, ok
		}
		p := asStored(clean(origin.Folder), v)
		p.surfaceLevel = origin.Level
		if northward, ok := part(formats.PartV); ok && origin.Part != "" {
			p.inputs = append(p.inputs, northward)
		}
		speed, hasSpeed := part(formats.PartSpeed)
		if angle, hasAngle := part(formats.PartAngle); hasSpeed && hasAngle && origin.Part != "" {
			polar := p
			polar.inputs, polar.isPolar = []field.Variable{speed, angle}, true
			c.addBeside(polar)
		}
		c.addBeside(p)
	}
}

func (c *catalogue) findCustom(custom custom, fits func(field.Variable) bool) (product, bool) {
	for name := range strings.FieldsSeq(custom.names) {
		for _, v := range c.left {
			if v.Name != name || v.Qualifier != "" || !fits(v) {
				continue
			}
			p, err := asStored(custom.element, v), error(nil)
			if p.description = strings.Replace(custom.units, "gpdm", "dagpm", 1); name == "z" {
				p.factor, _, err = units.Conversion(v.Units, "m2 s-2")
				p.factor /= 10 * standardGravity
			} else {
				p.factor, p.offset, err = units.Conversion(v.Units, custom.units)
			}
			if err == nil && v.Units != "" {
				return p, true
			}
		}
	}
	return product{}, false
}

func (c *catalogue) addCustom(custom custom, fits func(field.Variable) bool) {
	if p, ok := c.findCustom(custom, fits); ok {
		c.add(p)
	}
}

func (c *catalogue) addRain(isAnalysis bool) {
	p, ok := c.findCustom(rainCustom, func(v field.Variable) bool { return v.Statistic == field.Sum && v.SingleLevel })
	if !ok {
		return
	}
	if p.period = sinceStart; !isAnalysis {
		c.add(p)
	}
	for _, hours := range rainHours {
		p.folder, p.period = fmt.Sprintf("RAIN%02d", hours), hours*field.Hour
		c.add(p)
	}
}
