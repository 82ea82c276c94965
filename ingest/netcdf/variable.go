package netcdf

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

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
