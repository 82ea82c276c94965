package edr_test

import "testing"

func TestDescriptions(t *testing.T) {
	g := start(t)
	for path, want := range map[string]members{
		"/":            {"links.#.rel": `["self","service-desc","conformance","data"]`, `links.#(rel=="data").href`: `"` + g.url + `/collections"`},
		"/conformance": {`conformsTo.#(%"*edr*/core")`: `"http://www.opengis.net/spec/ogcapi-edr-1/1.1/conf/core"`},
		"/api":         {`paths./collections/\{collectionId\}/radius.get.parameters.#(required==true)#.name`: `["collectionId","coords","within"]`},
		"/collections": {"collections.#.id": `["det.isobaric","det.surface","ens.surface","past.surface"]`},
		"det.isobaric": {
			"extent.spatial.bbox":      "[[0,50,4,53]]",
			"extent.temporal.interval": `[["2027-01-02T00:00:00Z","2027-01-02T12:00:00Z"]]`,
			"extent.vertical.interval": `[["500","850"]]`,
			"extent.vertical.values":   `["500","700","850"]`,
			"output_formats":           `["CoverageJSON"]`,
			"data_queries.@keys":       `["area","cube","instances","position","radius","trajectory"]`,

			"parameter_names.t.unit.symbol":                   `"K"`,
			"data_queries.cube.link.variables.height_units":   `["hPa"]`,
			"data_queries.radius.link.variables.within_units": `["km","m","mi","nmi"]`,
		},
		"ens.surface":            {"extent.custom.0.values": `["0","1","2"]`, "extent.vertical": ""},
		"past.surface":           {"extent.temporal.interval": `[["2027-01-01T00:00:00Z","2027-01-02T00:00:00Z"]]`, "data_queries.instances": ""},
		"past.surface/instances": {"instances": "[]"},
		"det.surface/instances":  {"instances.#.id": `["2027-01-01T00:00:00Z","2027-01-02T00:00:00Z"]`},
		"det.surface/instances/2027-01-01T00:00:00Z": {
			"parameter_names.@keys":           `["t2m"]`,
			"data_queries.position.link.href": `"` + g.url + `/collections/det.surface/instances/2027-01-01T00:00:00Z/position"`,
		},
	} {
		g.check(t, path, want)
	}
}
