// Package gribtest writes GRIB messages for tests, through ecCodes.
package gribtest

import (
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"isotach/ingest/grib/eccodes"
)

// The size of the grid, unless keys set Ni and Nj. It runs from 50N 10E to 47N 14E.
const Rows, Cols = 4, 5

const defaults = "dataDate=20240131 dataTime=1200 Ni=5 Nj=4 iDirectionIncrementInDegrees=1.0 jDirectionIncrementInDegrees=1.0 " +
	"latitudeOfFirstGridPointInDegrees=50.0 latitudeOfLastGridPointInDegrees=47.0 " +
	"longitudeOfFirstGridPointInDegrees=10.0 longitudeOfLastGridPointInDegrees=14.0 bitsPerValue=16 "

// Need skips a test if there is no ecCodes, or fails it in CI.
func Need(t testing.TB) {
	t.Helper()
	err := eccodes.Load()
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	require.NoError(t, err)
}

// Ramp returns n whole numbers that count up from first.
func Ramp(n int, first float64) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = first + float64(i)
	}
	return values
}

// Message returns ECMWF's temperature at the surface, changed by keys such as "level=850 centre=7".
// Keys after a "|" are set after the values. NaN is missing, and nil stands for a ramp from 0.
func Message(t testing.TB, edition int, keys string, values []float64) []byte {
	t.Helper()
	Need(t)
	m, err := eccodes.Sample("regular_ll_sfc_grib" + strconv.Itoa(edition))
	require.NoError(t, err)
	defer m.Close()

	before, after, _ := strings.Cut(keys, "|")
	set(m, defaults+before)
	if values == nil {
		values = Ramp(m.Int("Ni")*m.Int("Nj"), 0)
	}
	const hole = 1e30
	m.Set("missingValue", hole)
	values = slices.Clone(values)
	for i, value := range values {
		if math.IsNaN(value) {
			values[i] = hole
		}
	}
	m.Set("values", values)
	set(m, after)
	if strings.Contains(after, "packingType") {
		m.Set("values", values) // changing to second order leaves a wrong scale
	}
	data := m.Bytes()
	require.NoError(t, m.Err())
	return data
}

func set(m *eccodes.Message, keys string) {
	for pair := range strings.FieldsSeq(keys) {
		key, text, _ := strings.Cut(pair, "=")
		if whole, err := strconv.Atoi(text); err == nil {
			m.Set(key, whole)
		} else if number, err := strconv.ParseFloat(text, 64); err == nil {
			m.Set(key, number)
		} else {
			m.Set(key, text)
		}
	}
}
