package edr_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	surface = "det.surface/position?coords=POINT(1 50)"
	aloft   = "det.isobaric/position?coords=POINT(1 50)"
)

func TestSpellingsOfPoints(t *testing.T) {
	g := start(t)
	const path = "past.surface/position?datetime=2027-01-01&coords="
	for _, coords := range []string{"POINT(1.5 52)", "point ( 1.5   52 )", "POINT(1.5+52)", "POINT(%2B1.5 %2B5.2e%2B1)", "POINT(15E-1%0A52.)", "MULTIPOINT((1.5 52))"} {
		g.check(t, path+coords, members{"domain.axes.x.values": "[1.5]", "domain.axes.y.values": "[52]", "ranges.t2m.values": "[21.5]"})
	}
	for _, coords := range []string{"MULTIPOINT((3 51),(1 53))", "MULTIPOINT(3 51, 1 53)"} {
		g.check(t, path+coords, members{"coverages.#.ranges.t2m.values": "[[13],[31]]"})
	}
}

func TestDatetime(t *testing.T) {
	g := start(t)
	const t0, t6, t12 = `"2027-01-02T00:00:00Z"`, `"2027-01-02T06:00:00Z"`, `"2027-01-02T12:00:00Z"`
	for datetime, want := range map[string]string{
		"2027-01-02T06:00:00Z":                      t6,
		"2027-01-02T06:00:00.000Z":                  t6,
		"2027-01-02T06:00":                          t6,
		"2027-01-02T14:00:00%2B08:00":               t6,
		"2027-01-02T14:00:00+08:00":                 t6,
		"2027-01-02T01:00:00-05:00":                 t6,
		"2027-01-02t06:00:00z":                      t6, // RFC 3339 allows lower case.
		"2027-01-02T00:00:00Z/2027-01-02T06:00:00Z": t0 + "," + t6,
		"2027-01-02T00:00:01Z/2027-01-02T11:59:59Z": t6,
		"2027-01-02T00:00:00.5Z/..":                 t6 + "," + t12,
		"../2027-01-02T06:00:00Z":                   t0 + "," + t6,
		"/2027-01-02T06:00:00Z":                     t0 + "," + t6,
		"2027-01-02T06:00:00Z/..":                   t6 + "," + t12,
		"2027-01-02T06:00:00Z/":                     t6 + "," + t12,
		"2027-01-02T12:00Z,2027-01-02,2030-01-01":   t0 + "," + t12,
	} {
		g.check(t, surface+"&parameter-name=t2m&datetime="+datetime, members{"domain.axes.t.values": "[" + want + "]"})
	}
}

func TestLevels(t *testing.T) {
	g := start(t)
	for z, want := range map[string]string{
		"": "[500,700,850]", "850": "[850]", "850,500": "[500,850]", "850,123,850": "[850]",
		"500/700": "[500,700]", "850/600": "[700,850]", "../700": "[500,700]", "500/700,600/900": "[500,700,850]",
		"R2/500/350": "[500,850]", "R3/500/100": "[500,700]", "R2/500/100": "[500]", "R2/850/-150": "[700,850]",
	} {
		g.check(t, aloft+"&z="+z, members{"domain.axes.z.values": want})
	}
	g.check(t, surface+"&z=850", members{"domain.axes.z": "", "ranges.t2m.values": "[1,601,1201]"})
	g.check(t, "det.isobaric/cube?bbox=0,50,600,1,51,900", members{"domain.axes.z.values": "[700,850]"})
	// EDR has z override the levels of a bbox.
	g.check(t, "det.isobaric/cube?bbox=0,50,600,1,51,900&z=500", members{"domain.axes.z.values": "[500]"})
}

func TestMembers(t *testing.T) {
	g := start(t)
	for member, want := range map[string]string{"": "[0,1,2]", "2,0": "[0,2]", "1/9": "[1,2]", "R2/0/2": "[0,2]"} {
		g.check(t, "ens.surface/position?coords=POINT(1 50)&member="+member, members{"coverages.#.isotach:member": want})
	}
}

func TestParameterNames(t *testing.T) {
	g := start(t)
	for parameters, want := range map[string]string{
		"": `["t2m","tp"]`, "&parameter-name=tp": `["tp"]`, "&parameter-name=tp, t2m,tp": `["tp","t2m"]`, "&parameter_names=t2m": `["t2m"]`,
	} {
		g.check(t, surface+parameters, members{"parameters.@keys": want, "ranges.@keys": want})
	}
}

func TestASoundQueryThatMatchesNothingHasNoContent(t *testing.T) {
	g := start(t)
	for _, path := range []string{
		aloft + "&z=600",
		aloft + "&datetime=2027-01-02T03:00Z",
		aloft + "&datetime=2027-01-02T06:00:00.5Z",
		surface + "&datetime=2027-01-01T00:00Z", // Only the older run has this time.
		"ens.surface/position?coords=POINT(1 50)&member=3",
		"det.surface/position?coords=POINT(100 0)",
		"det.surface/trajectory?coords=LINESTRING(100 0,101 1)",
		"det.surface/cube?bbox=100,0,110,10",
		"det.surface/radius?coords=POINT(1.5 50.5)&within=1",
		"det.surface/area?coords=POLYGON((0.5 50.1,1.9 50.1,1.9 51.2,0.5 50.1))",
	} {
		response, document := g.send(t, path)
		assert.Equal(t, http.StatusNoContent, response.StatusCode, path)
		assert.Empty(t, document.Raw, path)
	}
}

func TestABadRequestNamesTheParameterAndTheCause(t *testing.T) {
	g := start(t)
	const position, trajectory = "det.isobaric/position?coords=", "det.isobaric/trajectory?coords="
	for path, want := range map[string]string{
		position:                                  "coords: position needs it",
		position + "1,50":                         `coords: expected well-known text such as POINT`,
		position + "LINESTRING(1 50,2 51)":        `coords: .*POINT.* or MULTIPOINT`,
		position + "POINT(1,50)":                  "coords: .*not enough coordinates",
		position + "POINT(1 50":                   `coords: .*expecting '\)'`,
		position + "POINT(1 50,2 51)":             "coords: .*unexpected ','",
		position + "POINT(1 50) and more":         "coords: .*invalid keyword",
		position + "POINT(nan 50)":                "coords: .*2 numbers",
		position + "POINT(1e999 50)":              "coords: .*invalid number",
		position + "POINT(50 91)":                 "coords: .*longitude first",
		position + "POINT EMPTY":                  "coords: .*EMPTY",
		position + "MULTIPOINT(EMPTY,(1 50))":     "coords: .*EMPTY",
		position + "POINT Z(1 50 850)":            "coords: .*level from z",
		trajectory + "LINESTRING(1 50)":           "coords: .*only one point",
		trajectory + "LINESTRING Z(1 50,2 51)":    "coords: .*expecting 3 coords",
		trajectory + "LINESTRING(1 50 5,2 51 6)":  "coords: .*LINESTRING Z, M or ZM",
		trajectory + "LINESTRINGM(1 50 6,2 51 5)": "coords: .*backwards",

		trajectory + "LINESTRINGM(1 50 0,2 51 1e13)":                    "coords: .*seconds since 1970",
		trajectory + "LINESTRINGM(1 50 0,2 51 1)&datetime=2027-01-02":   "datetime: .*times of its own",
		trajectory + "LINESTRINGZ(1 50 500,2 51 500)&z=500":             "z: .*levels of its own",
		"det.surface/area?coords=POINT(1 50)":                           "coords: .*POLYGON",
		"det.surface/area?coords=POLYGON((0 50,2 52,2 50,0 52,0 50))":   "coords: .*cross",
		"det.surface/radius?coords=POINT(1 50)":                         "within: radius needs it",
		"det.surface/radius?coords=POINT(1 50)&within=-1":               "within: .*not a distance",
		"det.surface/radius?coords=POINT(1 50)&within=1&within-units=x": "within-units: .*km, m, mi, nmi",

		"det.surface/cube?bbox=0,50,1":            "bbox: expected west,south,east,north",
		"det.surface/cube?bbox=0,53,1,50":         "bbox: .*south",
		aloft + "&datetime=soon":                  "datetime: .*soon",
		aloft + "&datetime=2027-01-03/2027-01-02": "datetime: .*backwards",
		aloft + "&z=high":                         "z: .*not a number",
		aloft + "&z=R0/500/100":                   "z: .*like R3/500/100",
		aloft + "&z=500&z=700":                    "z: given twice",
		aloft + "&member=1":                       "member: .*not an ensemble",
		aloft + "&parameter-name=t2m":             `parameter-name: there is no "t2m"; there are t$`,
		aloft + "&level=500":                      "level: not a parameter",
		aloft + "&interpolation=guess":            "interpolation: .*nearest",
		aloft + "&crs=EPSG:3857":                  "crs: .*CRS84",
		aloft + "&f=CSV":                          "f: .*CoverageJSON",
		surface + "&parameter-name=tp&period=5h":  "period: ",
		"/collections?f=html":                     "f: .*json",
	} {
		response, document := g.send(t, path)
		assert.Equal(t, http.StatusBadRequest, response.StatusCode, path)
		assert.Equal(t, "invalid", document.Get("code").Str, path)
		assert.Regexp(t, "^"+want, document.Get("description").Str, path)
	}
}

func TestWhatDoesNotExistIsNotFound(t *testing.T) {
	g := start(t)
	for path, want := range map[string]string{
		"/nothing":                          "/edr/api lists the paths",
		"det":                               "named like gfs.surface",
		"none.surface":                      "no collection",
		"det.hybrid":                        "det.isobaric",
		"det.surface/corridor":              "there are position, radius",
		"det.surface/instances/2020-01-01":  "its latest is 2027-01-02T00:00:00Z",
		"det.isobaric/instances/2027-01-01": "no instance",
		"past.surface/instances/2027-01-01": "is an analysis",
	} {
		response, document := g.send(t, path)
		assert.Equal(t, http.StatusNotFound, response.StatusCode, path)
		assert.Equal(t, "not_found", document.Get("code").Str, path)
		assert.Contains(t, document.Get("description").Str, want, path)
	}
}
