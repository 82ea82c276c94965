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
	"isotach/field/cf"
	nc "isotach/ingest/netcdf/libnetcdf"
	"isotach/ingest/source"
)

var notInNames = regexp.MustCompile(`[^\pL\pN_]+`)

// identifier makes a name of any text. Unlike source.Identifier, it keeps repeated underscores, which a file's own names
// may have.
func identifier(text string) string { return strings.Trim(notInNames.ReplaceAllString(text, "_"), "_") }

func toAttributes(attributes nc.Attributes) cf.Attributes {
	texts := cf.Attributes{}
	for name, a := range attributes {
		if texts[name] = attributes.Text(name); len(a.Numbers) > 0 {
			texts[name] = strconv.FormatFloat(a.Numbers[0], 'g', -1, 64)
		}
	}
	return texts
}

// describeAll works out what each variable is. They are described together, so that the components of a vector can be paired.
func (d *dataset) describeAll() {
	global, all := toAttributes(d.Attributes), []*cf.Description{}
	for _, v := range d.Variables {
		if !mayHoldFields(v) {
			continue
		}
		var timeNames []string
		for r, c := range d.coordinatesOf(v) {
			if r == roleTime || r == roleLead {
				timeNames = append(timeNames, c.Name)
			}
		}
		attributes := toAttributes(v.Attributes)
		attributes["units"] = cmp.Or(attributes["units"], d.settings.Units)
		d.descriptions[v] = new(cf.Describe(identifier(v.Group+v.Name), attributes, global, timeNames))
		all = append(all, d.descriptions[v])
	}
	cf.Pair(all)
}

// describe sets the plan's variable, apart from its levels. A flag fills in what the file does not state.
func (p *plan) describe() error {
	settings := p.dataset.settings
	if p.said = *p.dataset.descriptions[p.Variable]; settings.Variable != "" {
		p.said.Rename(settings.Variable)
		p.used |= source.VariableFlag
	}
	if p.Text("units") == "" {
		p.used |= source.UnitsFlag
	}
	v := &p.variable
	if *v = p.said.Variable; v.Statistic == "" || p.said.IsImplied {
		if settings.Static {
			v.Statistic = field.Instant
		}
		v.Statistic, p.used = cmp.Or(settings.Statistic, v.Statistic, field.Instant), p.used|source.StatisticFlag
	}
	v.Static = v.Static && v.Statistic == field.Instant
	return nil
}

// defaultMemberName is what meteva calls members that were given no name.
var defaultMemberName = regexp.MustCompile(`^(?:data)?(\d+)$`)

// readMembers sets the plan's members. If they have names, such as those of models, each becomes a variable with its own
// qualifier instead.
func (p *plan) readMembers() error {
	p.member = constant(field.NoMember)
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
			p.qualifier.values = append(p.qualifier.values, strings.TrimPrefix(p.variable.Qualifier+"_"+strings.ToLower(identifier(text)), "_"))
		}
		return nil
	case len(numbers) == 1 && numbers[0] == 0 && (p.isMeteva() || p.Number("GRIB_totalNumber", 1) == 0 && p.Text("GRIB_dataType") != "cf"):
		return nil // meteva and cfgrib give the number 0 to a forecast that is not of an ensemble.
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

// isOwnDimension reports whether the coordinate of a role is the only one along its dimension.
func (p *plan) isOwnDimension(r role) bool {
	for other, c := range p.roles {
		if other != r && c != nil && spans(c, p.roles[r]) {
			return false
		}
	}
	return true
}
