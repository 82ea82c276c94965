package netcdf

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/field"
)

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
