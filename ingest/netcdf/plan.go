package netcdf

import (
	"fmt"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
	nc "isotach/ingest/netcdf/libnetcdf"
)

// plan says how one variable of a file becomes fields. An index has an entry for each of its
// dimensions, and picks a field; those of the two horizontal dimensions are 0.
type plan struct {
	*nc.Variable
	dataset *dataset
	roles   map[role]*nc.Variable

	horizontal
	// version is the dimension of roleVersion, or -1.
	version   int
	variable  field.Variable
	timing    timing
	member    column[field.Member]
	qualifier column[string]
	level     column[field.Level]
	// height is that of a single-level variable, if it is known.
	height    float64
	alongGrid bool
	// mass is set by massPoints.
	mass *plan
}

func (d *dataset) plan(v *nc.Variable) (*plan, error) {
	if p := d.plans[v]; p != nil {
		return p, nil
	}
	p := &plan{Variable: v, dataset: d, roles: d.coordinatesOf(v), version: -1}
	for _, step := range []func() error{p.findHorizontal, p.checkDimensions, p.readTiming, p.readLevels, p.readMembers} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	p.describe()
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
					delete(p.roles, r) // such as each cell's height, or the time of its scan
				}
				isCovered = true
			}
		}
		switch r := p.dataset.roleOfDimension(dimension.Name); {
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

// coordinate returns nil if the variable has none in that role.
func (p *plan) coordinate(r role) (*coordinate, strides, error) {
	if p.roles[r] == nil {
		return nil, nil, nil
	}
	c, err := p.dataset.read(p.roles[r])
	return c, stridesOf(p.Variable, axesOf(p.roles[r])), err
}

func (p *plan) hasTime() bool { return p.timing.run.exists() || p.timing.valid.exists() }

// borrowTime files a variable without a time, such as the orography, under the first run of one that has.
func (p *plan) borrowTime() error {
	if p.hasTime() {
		return nil
	}
	for _, v := range p.dataset.Variables {
		if len(v.Dimensions) < 2 || !v.Type.IsNumber() || nc.Product(v.Shape()...) == 0 || p.timing.lead.exists() {
			continue
		}
		if other, err := p.dataset.plan(v); err == nil && other.hasTime() {
			k, err := other.timing.key(make([]int, len(v.Dimensions)))
			p.timing.run = constant(k.Run)
			return err
		}
	}
	return fault.Invalid.Errorf("the file gives it no time: give one with --run, and --lead if it is a forecast")
}

func (p *plan) header(index []int) (h field.Header, err error) {
	h.Key, err = p.timing.key(index)
	h.Variable, h.Member, h.Origin = p.variable, p.member.at(index), p.place(index)
	if p.level.exists() {
		h.Level = p.level.at(index)
	}
	if p.qualifier.exists() {
		h.Variable.Qualifier = p.qualifier.at(index)
	}
	return h, err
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
