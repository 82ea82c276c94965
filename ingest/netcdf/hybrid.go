package netcdf

import (
	"cmp"
	"math"
	"regexp"
	"slices"

	"isotach/field"
	"isotach/field/units"
	nc "isotach/ingest/netcdf/libnetcdf"
)

// This file reads CF's formula terms, which say where the levels of a model lie.

var formulaTerm = regexp.MustCompile(`(\w+):\s*(\S+)`)

// termsOf returns the variables that a coordinate's formula names, by their terms. One that the file lacks is nil.
func (d *dataset) termsOf(c *nc.Variable) map[string]*nc.Variable {
	terms := map[string]*nc.Variable{}
	for _, match := range formulaTerm.FindAllStringSubmatch(c.Text("formula_terms"), -1) {
		terms[match[1]] = d.find(c, match[2])
	}
	return terms
}

// readHybrid sets the coefficients of the plan's levels. Levels with a formula of another kind, or with terms that
// the file lacks, stay mere numbers.
func (p *plan) readHybrid(levels *coordinate, along strides) {
	for _, c := range p.dataset.Variables {
		if len(c.Dimensions) == 0 && c != levels.Variable || !slices.Equal(c.Dimensions, levels.Dimensions) || c.Text("formula_terms") == "" {
			continue
		}
		if found := p.dataset.hybridsOf(c, levels); found != nil {
			p.hybrid.strides, p.hybrid.values = along, found
			return
		}
	}
}

func (d *dataset) hybridsOf(c *nc.Variable, levels *coordinate) []*field.Hybrid {
	terms, hybrids := d.termsOf(c), make([]*field.Hybrid, len(levels.numbers))
	for i := range hybrids {
		term := func(name, in string) float64 { return d.termAt(terms[name], in, levels, i) }
		switch c.Text("standard_name") {
		case "atmosphere_hybrid_sigma_pressure_coordinate", "hybrid_sigma_pressure": // CDO writes the second name.
			if hybrids[i] = (&field.Hybrid{A: term("ap", "Pa"), B: term("b", "")}); terms["ap"] == nil {
				hybrids[i].A = term("a", "") * term("p0", "Pa")
			}
		case "atmosphere_sigma_coordinate":
			hybrids[i] = &field.Hybrid{B: term("sigma", "")}
			if _, isNamed := terms["ptop"]; isNamed { // CF takes a term that is not named to be 0.
				hybrids[i].A = term("ptop", "Pa") * (1 - hybrids[i].B)
			}
		case "atmosphere_hybrid_height_coordinate":
			hybrids[i] = &field.Hybrid{A: term("a", "m"), B: term("b", ""), IsHeight: true}
		}
		if h := hybrids[i]; h == nil || math.IsNaN(h.A+h.B) || math.IsInf(h.A+h.B, 0) {
			return nil
		}
	}
	return hybrids
}

// termAt returns the value of the term v at the level with index i, converted to the units in. It returns NaN if it cannot.
func (d *dataset) termAt(v *nc.Variable, in string, levels *coordinate, i int) float64 {
	if v == nil || len(v.Dimensions) > 1 {
		return math.NaN()
	}
	term, err := d.read(v)
	if err != nil {
		return math.NaN()
	}
	switch number := levels.numbers[i]; {
	case len(v.Dimensions) == 0:
		i = 0
	case slices.Equal(v.Dimensions, levels.Dimensions):
	case number == math.Trunc(number) && number >= 1 && number <= maxFields:
		i = int(number) - 1 // CDO lists all of the model's levels, whichever of them the file has
	default:
		return math.NaN()
	}
	factor := 1.0
	if in != "" {
		factor, _, err = units.Conversion(cmp.Or(v.Text("units"), in), in)
	}
	if err != nil || i >= len(term.numbers) {
		return math.NaN()
	}
	return term.numbers[i] * factor
}
