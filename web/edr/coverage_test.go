package edr_test

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"isotach/field"
	"isotach/store"
	"isotach/store/storetest"
)

func TestAPointSeriesIsAWholeCoverage(t *testing.T) {
	g := start(t)
	const path = "det.surface/position?coords=POINT(1.25 50.5)&parameter-name=t2m"
	response, document := g.send(t, path)
	assert.Equal(t, "application/prs.coverage+json", response.Header.Get("Content-Type"))
	assert.JSONEq(t, `{
		"type": "Coverage",
		"isotach:run": "2027-01-02T00:00:00Z",
		"domain": {
			"type": "Domain",
			"domainType": "PointSeries",
			"axes": {
				"x": {"values": [1.25]},
				"y": {"values": [50.5]},
				"t": {"values": ["2027-01-02T00:00:00Z", "2027-01-02T06:00:00Z", "2027-01-02T12:00:00Z"]}
			},
			"referencing": [
				{"coordinates": ["x", "y"], "system": {"type": "GeographicCRS", "id": "http://www.opengis.net/def/crs/OGC/1.3/CRS84"}},
				{"coordinates": ["t"], "system": {"type": "TemporalRS", "calendar": "Gregorian"}}
			]
		},
		"parameters": {"t2m": {
			"type": "Parameter",
			"observedProperty": {"label": {"en": "2 metre temperature"}},
			"unit": {"label": {"en": "K"}, "symbol": "K"}
		}},
		"ranges": {"t2m": {"type": "NdArray", "dataType": "float", "axisNames": ["t"], "shape": [3], "values": [6.25, 606.25, 1206.25]}}
	}`, document.Raw)
}

func TestCoverages(t *testing.T) {
	g := start(t)
	const oneMap = "&datetime=2027-01-01"
	path := func(tag, first, second string) string {
		return fmt.Sprintf("det.isobaric/trajectory?coords=LINESTRING %s(1 50 %s,2 51 %s)", tag, first, second)
	}
	for name, c := range map[string]struct {
		path string
		want members
	}{
		"the nearest cell": {"past.surface/position?coords=POINT(1.2 50.9)&interpolation=nearest", members{"ranges.t2m.values": "[11,111]", "isotach:run": ""}},
		"an older run": {"det.surface/instances/2027-01-01T00:00:00Z/position?coords=POINT(1 50)", members{
			"isotach:run": `"2027-01-01T00:00:00Z"`, "ranges.t2m.values": "[-99]",
		}},
		"levels at one time": {aloft + "&datetime=2027-01-02T06:00Z", members{
			"domain.domainType": `"VerticalProfile"`, "ranges.t.values": "[500601,700601,850601]",
			"domain.referencing.2.coordinates": `["z"]`, "domain.referencing.2.system.type": `"VerticalCRS"`,
		}},
		"levels and times": {aloft + "&z=500,850&datetime=../2027-01-02T06:00Z", members{
			"domain.domainType": `"Grid"`, "ranges.t.axisNames": `["t","z","y","x"]`, "ranges.t.shape": "[2,2,1,1]",
			"ranges.t.values": "[500001,850001,500601,850601]",
		}},
		"members of points, of which one is outside the grid": {"ens.surface/position?coords=MULTIPOINT(1 50,90 0)&member=1/2", members{
			"type": `"CoverageCollection"`, "domainType": `"PointSeries"`, "parameters.@keys": `["t2m"]`, "referencing.#": "2",
			"coverages.#.isotach:member": "[1,1,2,2]", "coverages.#.ranges.t2m.values": "[[101],[null],[201],[null]]",
		}},
		"totals as stored": {surface, members{
			"ranges.tp.values": "[null,7,13]", "ranges.tp.isotach:period_hours": "[null,6,12]", "ranges.t2m.isotach:period_hours": "",
		}},
		"totals over a period": {surface + "&parameter-name=tp&period=6h", members{"ranges.tp.values": "[7,6]", "ranges.tp.isotach:period_hours": "[6,6]"}},
		"a cube": {"past.surface/cube?bbox=1,50,3,51", members{
			"domain.domainType": `"Grid"`, "domain.axes.x.values": "[1,2,3]", "domain.axes.y.values": "[51,50]",
			"ranges.t2m.axisNames": `["t","y","x"]`, "ranges.t2m.shape": "[2,2,3]", "ranges.t2m.values": "[11,12,13,1,2,3,111,112,113,101,102,103]",
		}},
		"a triangle with its edge": {"past.surface/area?coords=POLYGON((0 50,2 50,0 52,0 50))" + oneMap, members{
			"ranges.t2m.values": "[20,null,null,10,11,null,0,1,2]",
		}},
		"a polygon with heights": {"past.surface/area?coords=POLYGON Z((0 50 9,1 50 9,0 51 9,0 50 9))" + oneMap, members{"ranges.t2m.values": "[10,null,0,1]"}},
		"two polygons": {"past.surface/area?coords=MULTIPOLYGON(((0 50,1 50,0 51,0 50)),((3 50,4 50,4 51,3 50)))" + oneMap, members{
			"ranges.t2m.values": "[10,null,null,null,14,0,1,null,3,4]",
		}},
		"a path with levels and times": {path("ZM", fmt.Sprint("500 ", int64(secondRun)), fmt.Sprint("850 ", int64(secondRun)+3*3600)), members{
			"domain.domainType": `"Trajectory"`, "ranges.t.axisNames": `["composite"]`, "ranges.t.values": "[500001,850312]",
			"domain.axes.composite": `{"dataType": "tuple", "coordinates": ["t","x","y","z"],
				"values": [["2027-01-02T00:00:00Z",1,50,500], ["2027-01-02T03:00:00Z",2,51,850]]}`,
		}},
		"a path with levels": {path("Z", "500", "850"), members{"coverages.#.ranges.t.values": "[[500001,850012],[500601,850612],[501201,851212]]"}},
		"a path with times, which outlasts the run": {path("M", fmt.Sprint(int64(secondRun)), fmt.Sprint(int64(secondRun)+13*3600)), members{
			"coverages.#.ranges.t.values": "[[500001,null],[700001,null],[850001,null]]", "coverages.#.domain.axes.composite.values.0.3": "[500,700,850]",
		}},
		"a plain path": {"past.surface/trajectory?coords=LINESTRING(1 50,2 51)", members{
			"coverages.0.domain.axes.composite.coordinates": `["t","x","y"]`, "coverages.#.ranges.t2m.values": "[[1,12],[101,112]]",
		}},
	} {
		t.Run(name, func(t *testing.T) { g.check(t, c.path, c.want) })
	}
}

// At 51 N, the neighbours of a cell are 70 km away to the east and west, 111 km to the north and south, and 131 km diagonally.
func TestARadiusInEachUnit(t *testing.T) {
	g := start(t)
	for _, within := range []string{"120", "120&within-units=KM", "120000&within-units=m", "75&within-units=mi", "65&within-units=nmi"} {
		g.check(t, "past.surface/radius?coords=POINT(2 51)&datetime=2027-01-01&within="+within, members{"ranges.t2m.values": "[null,22,null,11,12,13,null,2,null]"})
	}
}

func TestNumbersAreShortAndAlwaysJSON(t *testing.T) {
	g := start(t)
	f := sloped(t, t2m, at(firstRun, 0), 0)
	copy(f.Values, []float32{0.1, 273.15, float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1))})
	storetest.Write(t, g.store, "odd", store.WriteOptions{}, f)
	_, document := g.send(t, "odd.surface/cube?bbox=0,53,4,53")
	assert.Equal(t, "[0.1,273.15,null,null,null]", document.Get("ranges.t2m.values").Raw)
}

func TestLargeAnswers(t *testing.T) {
	g := start(t)
	world := storetest.Grid(t, 181, 360)
	var fields []storetest.Field
	for hours := range 124 { // That is just over 8,000,000 values.
		fields = append(fields, storetest.Field{Header: field.Header{Variable: t2m, Key: at(firstRun, hours)}, Grid: world, Values: make([]float32, 181*360)})
	}
	storetest.Write(t, g.store, "world", store.WriteOptions{Layouts: store.Layouts{Map: true}}, fields...)
	const all = "world.surface/cube?bbox=-180,-90,180,90"

	_, streamed := g.send(t, all+"&datetime=2027-01-01")
	assert.True(t, streamed.Get("ranges.t2m.values").Raw == "["+strings.Repeat("0,", 181*360-1)+"0]", "a streamed answer has every value")

	response, refusal := g.send(t, all)
	assert.Equal(t, http.StatusRequestEntityTooLarge, response.StatusCode)
	assert.Contains(t, refusal.Get("description").Str, "/v1/datasets/world/read?format=parquet")

	g.check(t, "world.surface/cube?bbox=179,0,-179,0&datetime=2027-01-01", members{"domain.axes.x.values": "[179,180,181]"})
	g.check(t, "world.surface", members{"extent.spatial.bbox": "[[-180,-90,180,90]]"})
}
