package places

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/paulmach/orb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"isotach/fault"
	"isotach/field"
)

const cleanPoints = "id,lat,lon,weight,group\nZürich,47.5,8.25,1200,north\n007,-33.75,-70.5,2.125,south\n"

var twoPoints = &Points{
	Lat: []float64{47.5, -33.75}, Lon: []float64{8.25, -70.5}, Weight: []float64{1200, 2.125},
	ID: []string{"Zürich", "007"}, Group: []string{"north", "south"},
}

func embedded(text string) []byte {
	data, _ := json.Marshal(map[string]string{"text": text})
	return data
}

func roundTrip[T any](t *testing.T, value *T) *T {
	t.Helper()
	data, err := json.Marshal(value)
	require.NoError(t, err)
	back := new(T)
	require.NoError(t, json.Unmarshal(data, back), string(data))
	return back
}

func TestPointsAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"clean":         cleanPoints,
		"byte-order":    "\uFEFF" + strings.ReplaceAll(cleanPoints, "\n", "\r\n"),
		"old mac":       strings.ReplaceAll(cleanPoints, "\n", "\r"),
		"tabs":          strings.ReplaceAll(cleanPoints, ",", "\t"),
		"spaces":        strings.ReplaceAll(cleanPoints, ",", "   "),
		"padded pipes":  strings.ReplaceAll(cleanPoints, ",", " | "),
		"title":         "Farms by lat and lon,,,,\n\n# \"draft\n" + strings.Replace(cleanPoints, "\n", "\n,,,,\n\n# a note\n", 2),
		"two files":     strings.Replace(cleanPoints, "007", "id,lat,lon,weight,group\n007", 1),
		"continental":   "sep=;\nStation;Latitude (°N);LNG;Weight [MW];Group;\nZürich;47,5;8,25;1.200;north;\n007;-33,75;−70,5;2,125;south;\n",
		"quoted commas": "name,lat,long,weights,group\nZürich,\"47,5\",\"8,25\",\"1 200,0\",north\n007,\"-33,75\",\"-70,5\",\"2,125\",south",
		"thousands":     strings.Replace(cleanPoints, "1200", `"1,200"`, 1),
		"hemispheres":   ",group,Y,X,name,ID,weight\n0,north,47°30'N,8.25 E,a,Zürich,1.2e3\n1,south,33.75°S,W70°30′00″,b,007,+2.125\n",
		"columns":       `{"lat": [47.5, -33.75], "Longitude": [8.25, -70.5], "id": ["Zürich", "007"], "weight": [1200, 2.125], "group": ["north", "south"]}`,
		"geojson": `{"features": [
			{"type": "Feature", "id": "Zürich", "geometry": {"type": "Point", "coordinates": [8.25, 47.5, 400]}, "properties": {"Weight": 1200, "group": "north"}},
			{"type": "Feature", "geometry": {"type": "MultiPoint", "coordinates": [[-70.5, -33.75]]}, "properties": {"id": "007", "weight": 2.125, "group": "south"}}
			], "type": "FeatureCollection"}`,
	} {
		got, err := ReadPoints(strings.NewReader(text))
		assert.NoError(t, err, name)
		assert.Equal(t, twoPoints, got, name)
		got = new(Points)
		assert.NoError(t, json.Unmarshal(embedded(text), got), name)
		assert.Equal(t, twoPoints, got, name)
	}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(cleanPoints)
		require.NoError(t, err)
		got, err := ReadPoints(strings.NewReader(text))
		require.NoError(t, err)
		assert.Equal(t, twoPoints, got)
	}
	assert.Equal(t, twoPoints, roundTrip(t, twoPoints))
}

func TestPointsInJSON(t *testing.T) {
	for _, text := range []string{`[[30.6, 114.3]]`, `[30.6, 114.3]`, `{"lat": [30.6], "lon": [114.3], "type": ["x"]}`, `{"type": "Point", "coordinates": [114.3, 30.6]}`} {
		var p Points
		require.NoError(t, json.Unmarshal([]byte(text), &p), text)
		assert.Equal(t, Points{Lat: []float64{30.6}, Lon: []float64{114.3}}, p)
	}
	var p Points
	require.NoError(t, json.Unmarshal([]byte(`{"lat": [1], "lon": [2], "id": [9007199254740993]}`), &p))
	assert.Equal(t, []string{"9007199254740993"}, p.ID)
	assert.Equal(t, "points", fault.KeyOf(json.Unmarshal([]byte(`"here"`), &p)))
}

func refuses[T any](t *testing.T, read func(string) (*T, error), cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		_, err := read(text)
		assert.ErrorContains(t, err, want, text)
		assert.Equal(t, fault.Invalid, fault.KindOf(err), text)
	}
}

func TestBadPointsNameTheLineAndTheCause(t *testing.T) {
	refuses(t, pointsOfText, map[string]string{
		" \n":                                    "empty",
		"30.6,114.3\n":                           "no header row",
		"PK\x03\x04\x00":                         "not text",
		"lat,lon\n":                              "no rows",
		"title\n\nlat,lon\n1,2\n\n114.3,30.6":    "line 6, lat: 114.3 is not between -90 and 90",
		"lat,lon\n1,2\n3\n":                      "line 3, lon: the value is missing",
		"lat,lon\nNaN,2\n":                       `line 2, lat: "NaN" is not a number`,
		"lat,lon\n30E,2\n":                       "not a number of degrees",
		"lat,lon\n30,6,114,3\n":                  "line 2 has 4 cells, but the header has 2",
		"lat,lon,a,b\n30,6,114,3,,\n":            "line 2 has 6 cells",
		"x\nlat,lon,id\n1,2,\"a\n3,4,b\n":        "line 3: extraneous or missing",
		"lat,lon,Lat\n1,2,3\n":                   "mean the same",
		"lat;lon;weight\n1;2;1,200\n":            "thousands or decimals",
		"lat,lon,weight\n1,2,-1\n":               "line 2, weight: -1 is not between 0",
		"lat,lon,name\n1,2,Z\xfcrich\n":          "save the file as UTF-8",
		"{\n\"lat\": [1,,]}":                     "line 2 is not valid JSON",
		`[]`:                                     "no rows",
		`[[1, 2], [1, 2, 3]]`:                    "[1, 2, 3] is not a pair",
		`[[1, 2], [1, null]]`:                    "point 1, lon: the value is missing",
		`{"lat": [1, 2], "lon": [1]}`:            `"lat" has 2 values, but "lon" has 1`,
		`{"lat": 1, "lon": 1}`:                   "must be a list",
		`{"a": [1]}`:                             "there are only: a",
		`{"type": "Point", "coordinates": [1]}`:  "not a position",
		`{"type": "Feature", "geometry": null}`:  "feature 0 has no geometry",
		`{"type": "Polygon", "coordinates": []}`: "polygons go in areas",
	})
}

func TestNumbersWithSeparators(t *testing.T) {
	for cell, want := range map[string][2]float64{ // with a decimal point, and with a decimal comma
		"1,234": {1234, 1.234}, "1.234": {1.234, 1234}, "0,234": {0.234, 0.234}, "1,23": {1.23, 1.23}, "1234.567": {1234.567, 1234.567},
		"1,234,567": {1234567, 1234567}, "1.234.567": {1234567, 1234567}, "-1,234.567": {-1234.567, -1234.567},
		"1.234,5": {1234.5, 1234.5}, "12'345": {12345, 12345}, "1\u202f234,567": {1234.567, 1234.567},
	} {
		for i, mark := range []byte(".,") {
			got, err := (&table{decimalMark: mark}).parseNumber(cell)
			assert.NoError(t, err, cell)
			assert.Equal(t, want[i], got, cell)
		}
	}
	for _, cell := range []string{"1,234,5", "1.2.3", "1 2", "5 MW", "inf"} {
		_, err := (&table{decimalMark: '.'}).parseNumber(cell)
		assert.Error(t, err, cell)
	}
}

const (
	triangleWKT  = "POLYGON((0 0, 4 0, 0 3.5, 0 0))"
	triangleJSON = `{"type": "Polygon", "coordinates": [[[0, 0], [4, 0, 9], [0, 3.5], [0, 0]]]}`
)

var triangle = orb.MultiPolygon{{{{0, 0}, {4, 0}, {0, 3.5}, {0, 0}}}}

func TestAreasInEveryForm(t *testing.T) {
	one, two := []orb.MultiPolygon{triangle}, []orb.MultiPolygon{triangle, triangle}
	feature := func(members string) string {
		return `{"type": "Feature", "geometry": ` + triangleJSON + `, ` + members + `}`
	}
	for text, want := range map[string]Areas{
		triangleWKT:  {Shapes: one},
		triangleJSON: {Shapes: one},
		"srid=4326;MultiPolygon Z (((0 0 1,4 0 1,\r\n 0 3.5 1,0 0 1)))\r\n":    {Shapes: one},
		triangleWKT + "\n\n" + triangleWKT + "\n":                              {Shapes: two},
		`["` + triangleWKT + `", ` + triangleJSON + `]`:                        {Shapes: two},
		`{"z": ` + triangleJSON + `, "type": "` + triangleWKT + `"}`:           {ID: []string{"z", "type"}, Shapes: two},
		`{"type": "GeometryCollection", "geometries": [` + triangleJSON + `]}`: {Shapes: one},
		feature(`"id": 12, "properties": {"name": "a"}`):                       {ID: []string{"12"}, Shapes: one},
		`{"type": "FeatureCollection", "features": [` + feature(`"properties": {"NAME": "a"}`) + `, ` + feature(`"properties": null`) + `]}`: {
			ID: []string{"a", "1"}, Shapes: two,
		},
	} {
		got, err := ReadAreas(strings.NewReader(text))
		require.NoError(t, err, text)
		assert.Equal(t, &want, got, text)
		assert.Equal(t, &want, roundTrip(t, got), text)
		require.NoError(t, json.Unmarshal(embedded(text), got))
		assert.Equal(t, &want, got, text)
	}
}

func TestBadAreas(t *testing.T) {
	refuses(t, areasOfText, map[string]string{
		"":                                      "no polygons",
		"[]":                                    "no polygons",
		"POINT(1 2)":                            "neither GeoJSON nor WKT",
		"POLYGON((0 0, 4 0 0 3, 0 0))":          "neither GeoJSON nor WKT",
		"SRID=3857;" + triangleWKT:              "neither GeoJSON nor WKT",
		triangleWKT + "POLYGON((0 0, 1":         "area 1",
		`[1]`:                                   "neither GeoJSON nor WKT",
		`{"bow": "POLYGON((0 0,2 2,2 0,0 2))"}`: "area bow: the polygon crosses itself at longitude 1, latitude 1",
		`{"type": "LineString"}`:                "not a Polygon",
		`{"type": "Polygon"}`:                   "empty",
		`{"type": "FeatureCollection"}`:         "no features",
		`{"type": "Polygon", "coordinates": [[[1, 1], [4, null], [1, 3]]]}`:  "[4, null] is not a position",
		`{"type": "Polygon", "coordinates": [[1, 1], [4, 1], [1, 3]]}`:       "1 is not a position",
		`{"type": "Polygon", "coordinates": [[[5e5, 6e6], [4, 1], [1, 3]]]}`: "coordinates are degrees",
	})
}

func TestObservations(t *testing.T) {
	noon := field.Time(1798804800) // 2027-01-01T12:00Z
	for _, text := range []string{
		"lat,lon,time,t2m,tp\n1.5,2,2027-01-01T12:00,280.5,\n3,4,2027-01-01T21:00+08:00,NA,0.25\n",
		"Station;Lat;Lon;Date;Time;t2m;tp;Remark\n1;1,5;2;2027/01/01;12:00;280,5;-;\n2;3;4;2027/01/01;13:00:00;;0,25;windy\n",
		`{"lat": [1.5, 3], "lon": [2, 4], "time": ["2027-01-01 12:00", "2027010113"], "t2m": [280.5, null], "tp": [null, 0.25]}`,
	} {
		o, err := ReadObservations(strings.NewReader(text))
		require.NoError(t, err, text)
		want := fmt.Sprint(&Observations{
			Lat: []float64{1.5, 3}, Lon: []float64{2, 4}, Time: []field.Time{noon, noon.Add(field.Hour)},
			Values: map[string][]float32{"t2m": {280.5, float32(math.NaN())}, "tp": {float32(math.NaN()), 0.25}},
		})
		assert.Equal(t, want, fmt.Sprint(o))
		assert.Equal(t, want, fmt.Sprint(roundTrip(t, o)))
		values, err := o.Column("T2M")
		require.NoError(t, err)
		assert.Equal(t, float32(280.5), values[0])
		_, err = o.Column("d2m")
		assert.ErrorContains(t, err, "there are: t2m, tp")
	}
	refuses(t, observationsOfText, map[string]string{
		"lat,lon,t2m\n1,2,3\n":                                    "a column called time",
		"lat,lon,time\n1,2,2027-01-01\n":                          "no column holds",
		"lat,lon,time,t\n1,2,01/02/2027,3\n":                      `line 2, time: "01/02/2027" could have the day or the month first`,
		"lat,lon,time,t\n1,2,13/02/2027,3\n1,2,02/13/2027,3\n":    "line 3, time",
		"lat,lon,time,t\n1,2,1701010100,3\n":                      "not a time",
		"lat,lon,time,t\n1,2,2027-01-01,3\n1,2,2027-01-01,warm\n": `line 3, t: "warm" is not a number`,
		"lat,lon,time,t,t\n1,2,2027-01-01,3,4\n":                  "two columns",
	})
}

func TestTimesAsSpreadsheetsWriteThem(t *testing.T) {
	for _, cells := range [][]string{
		{"2027/2/1 6:00", "2027/2/13 18:00"},
		{"01/02/2027 06:00:00", "13/02/2027 18:00:00"},
		{"2/1/2027 6:00 AM", "2/13/2027 6:00:00 pm"},
		{"1.2.2027 06:00", "2027-02-13T19:00+01:00"},
		{"1 Feb 2027 06:00", "13-FEB-2027 18:00"},
	} {
		times, err := (&table{columns: []column{{"time", "time", cells}}}).times()
		require.NoError(t, err)
		assert.Equal(t, "[2027-02-01T06:00:00Z 2027-02-13T18:00:00Z]", fmt.Sprint(times), cells)
	}
}

func TestLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("reads millions of rows")
	}
	p, err := pointsOfText("lat,lon\n" + strings.Repeat("1,2\n", MaxPoints))
	require.NoError(t, err)
	assert.Len(t, p.Lat, MaxPoints)
	for _, err := range []error{
		new(Points).UnmarshalJSON(embedded("lat,lon\n" + strings.Repeat("1,2\n", MaxPoints+1))),
		new(Points).UnmarshalJSON([]byte("[" + strings.Repeat("[1,2],", MaxPoints) + "[1,2]]")),
		new(Observations).UnmarshalJSON(embedded("lat,lon" + strings.Repeat(",t", 900) + strings.Repeat("\n1,2", 20_000))),
		new(Areas).UnmarshalJSON([]byte(`"POLYGON((` + strings.Repeat("1 2,", MaxVertices) + `1 2))"`)),
	} {
		assert.Equal(t, fault.TooLarge, fault.KindOf(err))
	}
}

func FuzzReaders(f *testing.F) {
	for _, seed := range []string{cleanPoints, triangleJSON, triangleWKT, "[[1,2]]", "lat;lon;date;time;t\n1,5;2°3'E;2027-01-01;6:00;1.234,5", `{"lat":[1],"lon":[2],"id":[3]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, pointsErr := ReadPoints(strings.NewReader(text))
		if pointsErr == nil {
			require.Equal(t, p, roundTrip(t, p))
		}
		a, areasErr := ReadAreas(strings.NewReader(text))
		if areasErr == nil {
			require.Equal(t, a, roundTrip(t, a))
		}
		o, observationsErr := ReadObservations(strings.NewReader(text))
		if observationsErr == nil {
			require.Equal(t, fmt.Sprint(o), fmt.Sprint(roundTrip(t, o)))
		}
		for _, err := range []error{pointsErr, areasErr, observationsErr} {
			require.NotEqual(t, fault.Internal, fault.KindOf(err))
		}
	})
}

func BenchmarkUnmarshal(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 1))
	pairs, catchments := make([][2]float64, 100_000), Areas{}
	for i := range pairs {
		pairs[i] = [2]float64{r.Float64() * 90, r.Float64() * 180}
	}
	for _, centre := range pairs[:500] {
		var ring orb.Ring
		for i := range 50 {
			sin, cos := math.Sincos(float64(i) * math.Pi / 25)
			ring = append(ring, orb.Point{centre[1] + cos*(1+r.Float64()/5), centre[0]/2 + sin})
		}
		catchments.Shapes = append(catchments.Shapes, orb.MultiPolygon{{ring}})
	}
	run := func(name string, value any, into json.Unmarshaler) {
		data, err := json.Marshal(value)
		require.NoError(b, err)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, into.UnmarshalJSON(data))
			}
		})
	}
	run("1 point", pairs[:1], new(Points))
	run("300 points", pairs[:300], new(Points))
	run("100000 points", pairs, new(Points))
	run("500 areas", catchments, new(Areas))
}
