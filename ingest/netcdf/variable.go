package netcdf

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/field"
)

var notInNames = regexp.MustCompile(`[^\pL\pN_]+`)

// identifier differs from source.Identifier in keeping underscores, as a file's own names have them.
func identifier(text string) string { return strings.Trim(notInNames.ReplaceAllString(text, "_"), "_") }

// describe completes the plan's variable, whose levels are known.
func (p *plan) describe() {
	v, settings := &p.variable, p.dataset.settings
	v.Name = cmp.Or(settings.Variable, identifier(p.Group+p.Name))
	v.ShortName = p.Text("GRIB_shortName")
	v.LongName = cmp.Or(p.Text("long_name"), p.Text("description"), strings.ReplaceAll(p.Text("standard_name"), "_", " "))
	v.Units, v.Statistic = cmp.Or(p.Text("units"), settings.Units), p.timing.statistic

	_, hasFlags := p.Attributes["flag_meanings"]
	switch {
	case hasFlags, strings.HasPrefix(strings.ToLower(v.Units), "code table"), p.dataset.isWRF && strings.HasSuffix(v.LongName, "CATEGORY"):
		v.Kind = field.Category
	case strings.HasPrefix(strings.ToLower(v.Units), "degree") && strings.Contains(strings.ToLower(v.LongName+p.Text("standard_name")), "direction") &&
		!strings.Contains(strings.ToLower(v.LongName+p.Text("standard_name")), "spread"):
		v.Kind = field.Direction
	}
	p.describeWind()
}

type wind struct {
	component field.Component
	alongGrid bool
}

var (
	windsByStandardName = map[string]wind{
		"eastward_wind": {field.X, false}, "northward_wind": {field.Y, false},
		"x_wind": {field.X, true}, "y_wind": {field.Y, true}, "grid_eastward_wind": {field.X, true}, "grid_northward_wind": {field.Y, true},
	}
	windName = regexp.MustCompile(`^(?i)([uv])(\d*)$`)
)

func (p *plan) describeWind() {
	w, isWind := windsByStandardName[p.Text("standard_name")]
	parts := windName.FindStringSubmatch(p.Name)
	if !isWind && parts != nil && (p.dataset.isWRF || parts[2] != "" || p.Text("GRIB_shortName") != "") {
		w, isWind = wind{field.X, p.dataset.isWRF}, true
		if strings.EqualFold(parts[1], "v") {
			w.component = field.Y
		}
	}
	// cfgrib gives the standard name of the parameter, whatever the message says of its axes.
	p.alongGrid = w.alongGrid || p.Number("GRIB_uvRelativeToGrid", 0) == 1 && (isWind || p.variable.Kind == field.Direction && strings.Contains(p.variable.LongName, "ind direction"))
	if !isWind {
		return
	}
	v := &p.variable
	v.Vector, v.Component = "wind", w.component
	switch {
	case p.height != 0:
		v.Vector += " " + strconv.FormatFloat(p.height, 'f', -1, 64)
	case parts != nil && parts[2] != "":
		v.Vector += " " + parts[2]
	}
}

// defaultMemberName is what meteva calls members that were given no name.
var defaultMemberName = regexp.MustCompile(`^(?:data)?(\d+)$`)

// readMembers sets the plan's members or, where those have names, such as of models, its qualifiers.
func (p *plan) readMembers() error {
	p.member = given(p.dataset.settings.Member).or(constant(field.NoMember))
	c, along, err := p.coordinate(roleMember)
	if c == nil {
		return err
	}
	numbers := slices.Clone(c.numbers)
	for _, text := range c.texts {
		if parts := defaultMemberName.FindStringSubmatch(text); parts != nil {
			number, _ := strconv.ParseFloat(parts[1], 64)
			numbers = append(numbers, number)
		}
	}
	switch {
	case len(numbers) < len(c.texts):
		p.qualifier.strides = along
		for _, text := range c.texts {
			p.qualifier.values = append(p.qualifier.values, strings.ToLower(identifier(text)))
		}
		return nil
	case len(numbers) == 1 && numbers[0] == 0 && (p.isMeteva() || p.Number("GRIB_totalNumber", 1) == 0 && p.Text("GRIB_dataType") != "cf"):
		return nil // a single forecast
	}
	// An ensemble of several models may number each one's members from 0.
	repeats := len(slices.Compact(slices.Sorted(slices.Values(numbers)))) < len(numbers) && len(axesOf(c.Variable)) == 1 && p.isOwnDimension(roleMember)
	p.member = column[field.Member]{strides: along}
	for i, number := range numbers {
		if repeats {
			number = float64(i)
		}
		if number != math.Trunc(number) || number < 0 || number > math.MaxInt32 {
			return blame(c.Variable, fault.Invalid.Errorf("%v is not the number of a member", number))
		}
		p.member.values = append(p.member.values, field.Member(number))
	}
	return nil
}

// isOwnDimension reports whether no other coordinate tells apart the values of one that has one dimension.
func (p *plan) isOwnDimension(r role) bool {
	for other, c := range p.roles {
		if other != r && c != nil && spans(c, p.roles[r]) {
			return false
		}
	}
	return true
}
