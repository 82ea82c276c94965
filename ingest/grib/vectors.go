package grib

import (
	"slices"
	"strings"

	"isotach/field"
)

// vector is a quantity whose two horizontal components are parameters.
type vector struct {
	name string
	// isPeak is set for the strongest wind of a period. Its components are filed as maxima, yet make a vector.
	isPeak bool
	// followsGrid is set where the components are along the grid by definition, whatever the grid's flag says.
	followsGrid bool
}

// vectors lists the number of each x component by table. Its y component has the next number. Parameters that WMO
// defines as eastward and northward are left out, since they never need turning.
var vectors = map[vector]map[string][]int{
	{name: "wind"}: {
		"0:0.2": {2}, "0:1": {33}, "98:128": {131, 165}, "98:228": {239, 246}, "233:253": {33},
		"82:129": {33}, "82:130": {33}, "82:133": {33}, "86:203": {23}, "224:201": {165},
	},
	{name: "gust", isPeak: true}:      {"0:0.2": {23}, "233:253": {162}, "82:135": {232}},
	{name: "peak wind", isPeak: true}: {"7:0.2": {222}},

	{name: "neutral wind"}:       {"0:0.2": {56}, "98:228": {131}},
	{name: "geostrophic wind"}:   {"0:0.2": {41}},
	{name: "estimated wind"}:     {"0:3.1": {4}},
	{name: "scatterometer wind"}: {"7:3.1": {192}},
	{name: "smoothed wind"}:      {"78:206": {33}, "80:206": {33}},
	{name: "isentropic wind"}:    {"78:0.193": {5}, "78:203": {131}, "80:203": {131}},
	{name: "layer wind"}:         {"78:0.2": {212}},
	{name: "storm motion"}:       {"0:0.2": {27}, "7:0.2": {194}, "7:2": {196}, "82:135": {236}},
	{name: "shear"}:              {"0:0.2": {15}, "0:1": {45}, "233:253": {45}, "82:133": {45}},
	{name: "bulk shear"}:         {"78:0.2": {208}},

	{name: "moisture flux"}:       {"0:0.1": {91}},
	{name: "momentum flux"}:       {"0:0.2": {17}, "0:1": {124}, "233:253": {124}, "86:203": {209}},
	{name: "wind stress"}:         {"0:0.2": {52}},
	{name: "gravity wave stress"}: {"0:0.3": {16}, "7:0.3": {194}, "7:2": {147}, "233:253": {195}, "82:135": {245}},
	{name: "orographic stress"}:   {"78:0.3": {193}, "80:0.3": {193}, "78:202": {231}, "80:202": {231}},
	{name: "convective tendency"}: {"78:0.2": {192}, "80:0.2": {192}, "78:201": {78}, "80:201": {78}},
	{name: "orographic tendency"}: {"78:0.2": {194}, "80:0.2": {194}, "78:202": {44}, "80:202": {44}},
	{name: "diffusive tendency"}:  {"7:0.2": {208}},

	{name: "current"}:                  {"0:10.1": {2}, "0:1": {49}, "233:253": {49}, "82:133": {49}},
	{name: "mixed layer current"}:      {"7:10.1": {192}},
	{name: "barotropic current"}:       {"7:10.1": {194}},
	{name: "ice drift"}:                {"0:10.2": {4}, "0:1": {95}, "233:253": {95}, "82:133": {95}, "86:205": {7}},
	{name: "Stokes drift"}:             {"0:10.0": {21}},
	{name: "momentum flux into ocean"}: {"0:10.0": {90}},
	{name: "momentum flux from air"}:   {"0:10.0": {103}},

	{name: "ice velocity", followsGrid: true}:           {"0:10.2": {24}},
	{name: "ocean surface stress", followsGrid: true}:   {"0:10.3": {7}},
	{name: "surface water velocity", followsGrid: true}: {"0:10.3": {16}},
	{name: "water velocity", followsGrid: true}:         {"0:10.4": {25}},
}

func addVectors(known traitTable) {
	for v, byTable := range vectors {
		for table, numbers := range byTable {
			for _, x := range numbers {
				for i, component := range []field.Component{field.X, field.Y} {
					known.change(func(t *traits) { t.vector, t.component = v, component }, table, x+i)
				}
			}
		}
	}
}

var (
	linearStatistics = []field.Statistic{field.Instant, field.Sum, field.Mean, "difference", "reverse_difference", "mean_of_runs", "sum_of_runs", "mean_of_sums"}
	peakStatistics   = []field.Statistic{field.Max, "range"}
)

// makesVector reports whether the variable is a component's values, or a sum, mean or change of them.
// Spreads, extremes and percentiles of two components make no vector.
func (id identity) makesVector() bool {
	if p := id.product; (p.isDerived || p.isOtherQuantity) && !strings.Contains(p.qualifier, "mean") || id.measure() > differences {
		return false
	}
	return slices.Contains(linearStatistics, id.timing.statistic) || id.parameter.vector.isPeak && slices.Contains(peakStatistics, id.timing.statistic)
}
