package netcdf

import (
	"fmt"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/field/cf"
	nc "isotach/ingest/netcdf/libnetcdf"
	"isotach/ingest/source"
)

// plan says how one variable of a file becomes fields. An index has an entry for each of its
// dimensions, and picks a field; those of the two horizontal dimensions are 0.
type plan struct {
	*nc.Variable
	dataset *dataset
	roles   map[role]*nc.Variable

	horizontal
	// version is the dimension of roleVersion, or -1.
	version int
	// said is the description that the attributes give. variable is what is stored, once the flags and the levels are applied.
	said      cf.Description
	variable  field.Variable
	timing    timing
	member    column[field.Member]
	qualifier column[string]
	level     column[field.Level]
	hybrid    column[*field.Hybrid]
	// counter, unless nil, counts how often WRF took a fixed amount (a bucket) off each total to keep it precise.
	counter *nc.Variable
	// used holds the flags that this variable has a use for, whether or not they were given.
	used source.Flags
	// mass caches the result of massPoints.
	mass *plan
}

func (d *dataset) plan(v *nc.Variable) (*plan, error) {
	if p := d.plans[v]; p != nil {
		return p, nil
	}
	p := &plan{Variable: v, dataset: d, roles: d.coordinatesOf(v), version: -1}
	for _, step := range []func() error{p.findHorizontal, p.checkDimensions, p.describe, p.readTiming, p.readLevels, p.readMembers, p.findCounter} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	d.plans[v] = p
	return p, nil
}

// checkDimensions makes sure that the coordinates tell all fields apart.
func (p *plan) checkDimensions() error {
	for i, dimension := range p.Dimensions {
		isCovered := i == p.first || i == p.second
		for _, r := range []role{roleTime, roleRun, roleLead, roleMember, roleLevel} {
			if c := p.roles[r]; c != nil && slices.Contains(axesOf(c), dimension) {
				if i == p.first || i == p.second {
					delete(p.roles, r) // It varies from cell to cell, as the time of a scan does, so it cannot label a field.
				}
				isCovered = true
			}
		}
		r := p.dataset.roleOfDimension(dimension.Name)
		if p.isUnstructured() {
			r = p.dataset.roleAlong(p.Variable, dimension)
		}
		switch {
		case isCovered:
		case r == roleVersion:
			p.version = i
		case (r == roleMember || r == roleLevel) && p.roles[r] == nil && dimension.Length <= maxFields:
			p.roles[r] = p.dataset.count(dimension, r)
		case dimension.Length > 1:
			return fault.Invalid.Errorf("the file does not say what its dimension %s is. Say so with --dimension %s=ROLE (time, run, lead, member or level), or leave the variable out with --variables",
				dimension.Name, dimension.Name)
		}
	}
	outer := p.Shape()
	outer[p.first], outer[p.second] = 1, 1
	if nc.Product(outer...) > maxFields {
		return fault.TooLarge.Errorf("it has more than %d fields", maxFields)
	}
	return nil
}

// count makes up a coordinate for a dimension that has none. Members count from 0, and levels from 1.
func (d *dataset) count(dimension nc.Dimension, r role) *nc.Variable {
	c := &coordinate{Variable: &nc.Variable{Name: dimension.Name, Type: nc.Int32, Dimensions: []nc.Dimension{dimension}}}
	for i := range dimension.Length {
		if r == roleLevel {
			i++
		}
		c.numbers = append(c.numbers, float64(i))
	}
	d.coordinates[c.Variable] = c
	return c.Variable
}

// coordinate reads the variable's coordinate for a role. It returns nil if there is none.
func (p *plan) coordinate(r role) (*coordinate, strides, error) {
	if p.roles[r] == nil {
		return nil, nil, nil
	}
	c, err := p.dataset.read(p.roles[r])
	return c, stridesOf(p.Variable, axesOf(p.roles[r])), err
}

// field returns a field with its header, but no grid or values yet. restart is passed on to periodOf.
func (p *plan) field(index []int, restart field.Seconds) (f *source.Field, err error) {
	f = &source.Field{Producer: p.dataset.Text("GRIB_centre"), Used: p.used | p.dataset.used}
	if f.Key, err = p.timing.key(index); err != nil {
		return nil, err
	}
	f.Variable, f.Member, f.Origin = p.variable, p.member.at(index), p.place(index)
	if f.Variable.Statistic != field.Instant && f.Period == 0 {
		var used source.Flags
		if f.Period, used, err = p.periodOf(f.Key, restart); err != nil {
			return nil, err
		}
		f.Used |= used
	}
	if p.level.exists() {
		f.Level = p.level.at(index)
	}
	if p.hybrid.exists() {
		f.Hybrid = p.hybrid.at(index)
	}
	if p.qualifier.exists() {
		f.Variable.Qualifier = p.qualifier.at(index)
	}
	f.Used &= p.dataset.given
	return f, nil
}

// notes tells the user of what was decided for a variable, where a flag could have said otherwise.
func (p *plan) notes(restart field.Seconds) []string {
	k, err := p.timing.key(make([]int, len(p.Dimensions)))
	switch {
	case err != nil || p.said.IsOwn:
	case restart != 0:
		return []string{fmt.Sprintf("%s holds running totals that restart every %s from 00 UTC, as in ERA5-Land; it was stored so, and --period does not apply to it", p.Name, restart)}
	case k.Run == field.Timeless && !p.dataset.settings.Static:
		return []string{p.Name + " has no time, and was stored as a static field; if it holds for one time, give that with --run"}
	case p.variable.Statistic == field.Sum && !p.knowsPeriods():
		return []string{p.Name + " is a sum whose period the file does not give, so it cannot be added up over time; to give that, ingest into a new dataset with --period or --restart"}
	}
	return nil
}

// place names a field by its index, such as "time 3, level 0".
func (p *plan) place(index []int) string {
	var words []string
	for i, dimension := range p.Dimensions {
		if dimension.Length > 1 && i != p.first && i != p.second && i != p.version {
			words = append(words, fmt.Sprint(dimension.Name, " ", index[i]))
		}
	}
	return strings.Join(words, ", ")
}
