package netcdf

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

// The rules are those of CF's sections 2.5.1 and 8.1, and of the attribute conventions in the NetCDF User's Guide.
func TestPackingAndMissingValues(t *testing.T) {
	const floatFill, shortFill = 9.9692099683868690e+36, -32767
	for name, c := range map[string]struct {
		stored any
		attrs  attrs
		want   string
	}{
		"the scale comes before the offset":  {[]int16{-2, 0, 3}, attrs{"scale_factor": 0.5, "add_offset": 100.0}, "[99 100 101.5]"},
		"a scale alone":                      {[]int32{-2, 0, 3}, attrs{"scale_factor": float32(0.25)}, "[-0.5 0 0.75]"},
		"an offset alone":                    {[]int8{-128, 0, 127}, attrs{"add_offset": 128.0}, "[0 128 255]"},
		"a scale that is written as text":    {[]int16{1, 2, 3}, attrs{"scale_factor": "10"}, "[10 20 30]"},
		"the fill value is a packed number":  {[]int16{4, 8, 2}, attrs{"scale_factor": 0.5, "_FillValue": int16(4)}, "[NaN 4 1]"},
		"several missing values":             {[]float32{-1, -2, -3}, attrs{"missing_value": []float32{-1, -3}}, "[NaN -2 NaN]"},
		"a fill value and a missing value":   {[]float64{-1, -2, -3}, attrs{"_FillValue": -1.0, "missing_value": -2.0}, "[NaN NaN -3]"},
		"a double that marks missing floats": {[]float32{1e20, 1, 2}, attrs{"missing_value": 1e20}, "[NaN 1 2]"},
		"NaN as the fill value":              {[]float32{float32(math.NaN()), 1, 2}, attrs{"_FillValue": float32(math.NaN())}, "[NaN 1 2]"},

		"the default fill of floats":        {[]float32{floatFill, 1, 2}, nil, "[NaN 1 2]"},
		"the default fill of shorts":        {[]int16{shortFill, 1, 2}, nil, "[NaN 1 2]"},
		"bytes have no default fill":        {[]int8{-127, 1, 2}, nil, "[-127 1 2]"},
		"a fill value replaces the default": {[]int16{shortFill, 1, 2}, attrs{"_FillValue": int16(1)}, "[-32767 NaN 2]"},

		"a valid range includes its ends":   {[]int16{0, 10, 11}, attrs{"valid_range": []int16{0, 10}}, "[0 10 NaN]"},
		"a valid minimum":                   {[]float32{-1, 0, 1}, attrs{"valid_min": float32(0)}, "[NaN 0 1]"},
		"a valid maximum":                   {[]float32{0, 0.1, 1}, attrs{"valid_max": 0.1}, "[0 0.1 NaN]"},
		"a range of integers is packed":     {[]int16{2, 10, 12}, attrs{"scale_factor": 0.5, "valid_range": []int16{0, 10}}, "[1 5 NaN]"},
		"a range of floats is unpacked":     {[]int16{2, 20, 30}, attrs{"scale_factor": 0.5, "valid_range": []float32{0, 10}}, "[1 10 NaN]"},
		"unsigned bytes":                    {[]int8{-1, -128, 127}, attrs{"_Unsigned": "true"}, "[255 128 127]"},
		"unsigned shorts with a fill value": {[]int16{-1, shortFill, 1}, attrs{"_Unsigned": "true", "_FillValue": int16(-1)}, "[NaN 32769 1]"},
		"unsigned bytes with a valid range": {[]int8{-1, -6, 0}, attrs{"_Unsigned": "true", "valid_range": []int8{0, -6}}, "[NaN 250 0]"},
	} {
		t.Run(name, func(t *testing.T) {
			fields := mustDecode(t, []variable{axis("lat", lats.attrs, 50), lons, {"v", "lat lon", c.stored, c.attrs}})
			assert.Equal(t, c.want, fmt.Sprint(fields[0].Values))
		})
	}
}

func TestCoordinatesAreUnpackedToo(t *testing.T) {
	for name, lon := range map[string]variable{
		"signed":   {"lon", "lon", []int16{-2, 0, 2}, attrs{"scale_factor": 0.5, "add_offset": 128.0}},
		"unsigned": {"lon", "lon", []int8{127, -128, -127}, attrs{"_Unsigned": "true"}},
		// The last of these has the bits of the default fill of signed shorts.
		"unsigned shorts": {"lon", "lon", []int16{32767, -32768, -32767}, attrs{"_Unsigned": "true", "add_offset": -32640.0}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, [4]float64{51, 127, 50, 129}, corners(mustDecode(t, []variable{lats, lon, {"v", "lat lon", nil, nil}})[0]))
		})
	}
}
