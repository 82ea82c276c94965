package netcdf

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/ingest/source"
)

// corners returns the latitude and longitude of a field's first cell, and of its last.
func corners(f source.Field) [4]float64 {
	north, west := f.Grid.Position(0, 0)
	south, east := f.Grid.Position(f.Grid.Rows()-1, f.Grid.Cols()-1)
	return [4]float64{north, west, south, east}
}

// The units are those of CF's sections 4.1 and 4.2. The names a and b mean nothing.
func TestLatitudeAndLongitudeAreKnownByTheirAttributes(t *testing.T) {
	pairs := [][2]attrs{{{"standard_name": "latitude"}, {"standard_name": "longitude"}}}
	for _, units := range [][2]string{
		{"degrees_north", "degrees_east"}, {"degree_north", "degree_east"}, {"degree_N", "degree_E"},
		{"degrees_N", "degrees_E"}, {"degreeN", "degreeE"}, {"degreesN", "degreesE"},
	} {
		pairs = append(pairs, [2]attrs{{"units": units[0], "axis": "Y"}, {"units": units[1], "axis": "X"}})
	}
	for _, pair := range pairs {
		fields := mustDecode(t, []variable{axis("a", pair[0], 51, 50), axis("b", pair[1], 0, 1, 2), {"v", "a b", nil, nil}})
		assert.Equal(t, [4]float64{51, 0, 50, 2}, corners(fields[0]), pair)
	}
}

func TestTheUserCanNameTheAxes(t *testing.T) {
	file := []variable{axis("a", nil, 51, 50), axis("b", nil, 0, 1, 2), {"v", "a b", nil, nil}}
	_, err := decode(t, file, source.Settings{})
	assert.ErrorContains(t, err, "--dimension NAME=lat,NAME=lon")
	fields, err := decode(t, file, source.Settings{Dimensions: map[string]string{"a": "lat", "b": "lon"}})
	require.NoError(t, err)
	assert.Equal(t, [4]float64{51, 0, 50, 2}, corners(fields[0]))
}

func TestFieldsRunFromNorthWestToSouthEast(t *testing.T) {
	plain, usual := variable{"v", "lat lon", nil, nil}, [4]float64{51, 0, 50, 2}
	for name, c := range map[string]struct {
		file    []variable
		corners [4]float64
		values  []float32
	}{
		"south first":     {[]variable{axis("lat", lats.attrs, 50, 51), lons, plain}, usual, []float32{3, 4, 5, 0, 1, 2}},
		"east first":      {[]variable{lats, axis("lon", lons.attrs, 2, 1, 0), plain}, usual, []float32{2, 1, 0, 5, 4, 3}},
		"longitude first": {[]variable{lats, lons, {"v", "lon lat", nil, nil}}, usual, []float32{0, 2, 4, 1, 3, 5}},
		"time last":       {[]variable{lats, lons, axis("time", noon.attrs, 0, 1), {"v", "lat lon time", nil, nil}}, usual, []float32{0, 2, 4, 6, 8, 10}},
		"across 180":      {[]variable{lats, axis("lon", lons.attrs, 179, -180, -179), plain}, [4]float64{51, 179, 50, 181}, []float32{0, 1, 2, 3, 4, 5}},
		"across 0":        {[]variable{lats, axis("lon", lons.attrs, 359, 0, 1), plain}, [4]float64{51, -1, 50, 1}, []float32{0, 1, 2, 3, 4, 5}},
		"rounded to float32": {
			[]variable{lats, {"lon", "lon", []float32{100.1, 100.2, 100.3}, lons.attrs}, plain}, [4]float64{51, 100.1, 50, 100.3}, []float32{0, 1, 2, 3, 4, 5},
		},
		"auxiliary coordinates": {[]variable{
			{"a", "j=2 i=3", []float64{50, 50.25, 50.5, 51, 51.25, 51.5}, lats.attrs},
			{"b", "j i", []float64{0, 1, 2, -0.25, 0.75, 1.75}, lons.attrs},
			{"v", "j i", nil, attrs{"coordinates": "b a"}},
		}, [4]float64{51, -0.25, 50.5, 2}, []float32{3, 4, 5, 0, 1, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			f := mustDecode(t, c.file)[0]
			got := corners(f)
			assert.InDeltaSlice(t, c.corners[:], got[:], 1e-9)
			assert.Equal(t, c.values, f.Values)
		})
	}
}

// projected returns a file whose first cell is at x, y of a grid mapping.
func projected(mapping attrs, units string, x, y float64) []variable {
	return []variable{
		axis("j", attrs{"axis": "Y", "units": units}, y, y-1), axis("i", attrs{"axis": "X", "units": units}, x, x+1),
		{"crs", "", int32(0), mapping}, {"v", "j i", nil, attrs{"grid_mapping": "crs"}},
	}
}

// The parameters are those of CF's appendix F. Each position follows from the definition of its projection.
func TestGridMappings(t *testing.T) {
	for name, c := range map[string]struct {
		file     []variable
		lat, lon float64
	}{
		"the origin of a rotated grid is 90 degrees from its pole": {projected(attrs{
			"grid_mapping_name": "rotated_latitude_longitude", "grid_north_pole_latitude": 40.0, "grid_north_pole_longitude": -170.0,
		}, "degrees", 0, 0), 50, 10},
		"the false origin is in the units of the axes": {projected(attrs{
			"grid_mapping_name": "lambert_conformal_conic", "standard_parallel": []float64{30, 60}, "latitude_of_projection_origin": 45.0,
			"longitude_of_central_meridian": 20.0, "false_easting": 400.0, "false_northing": 100.0,
		}, "km", 400, 100), 45, 20},
		"one radius along the equator is one radian": {projected(attrs{
			"grid_mapping_name": "mercator", "standard_parallel": 0.0, "longitude_of_projection_origin": 0.0, "earth_radius": 6371e3,
		}, "km", 6371, 0), 0, 57.29578},
		"the equator is two radii from the pole": {projected(attrs{
			"grid_mapping_name": "polar_stereographic", "latitude_of_projection_origin": 90.0, "straight_vertical_longitude_from_pole": 30.0,
			"scale_factor_at_projection_origin": 1.0, "earth_radius": 6371e3,
		}, "km", 0, -2*6371), 0, 30},
	} {
		t.Run(name, func(t *testing.T) {
			got := corners(mustDecode(t, c.file)[0])
			assert.InDeltaSlice(t, []float64{c.lat, c.lon}, got[:2], 1e-4)
		})
	}
}

func TestGridsThatCannotBePlacedAreRefused(t *testing.T) {
	for cause, file := range map[string][]variable{
		`"sinusoidal" is not supported`:        projected(attrs{"grid_mapping_name": "sinusoidal"}, "m", 0, 0),
		"lacks longitude_of_projection_origin": projected(attrs{"grid_mapping_name": "mercator", "standard_parallel": 0.0}, "m", 0, 0),
		"some of their values are missing":     {lats, axis("lon", attrs{"_FillValue": -9.0}, 0, -9, 2), {"v", "lat lon", nil, nil}},
		"what its dimension band is":           onGrid("band=2", nil),
		"holds points or a mesh": {
			{"lat", "station", []float64{50, 51}, lats.attrs}, {"lon", "station", []float64{0, 1}, lons.attrs},
			axis("time", noon.attrs, 0, 1), {"v", "time station", nil, attrs{"coordinates": "lat lon"}},
		},
	} {
		_, err := decode(t, file, source.Settings{})
		assert.ErrorContains(t, err, cause)
	}
}
