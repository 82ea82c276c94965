package micaps

import (
	"bytes"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/micaps/mdfs"
	"isotach/ingest/source"
)

var binaryRun = time.Date(2027, 1, 31, 18, 0, 0, 0, time.UTC)

func record(change func(*mdfs.Grid), values ...float32) []byte {
	g := &mdfs.Grid{
		Model: "EC", Element: "TMP", Description: "℃", Level: 850, Run: binaryRun, LeadHours: 6,
		Lons: mdfs.Axis{Start: 70, End: 70.05, Step: 0.05, Count: 2}, Lats: mdfs.Axis{Start: 31, End: 30, Step: 1, Count: 2},
	}
	change(g)
	return mdfs.AppendValues(g.AppendHeader(nil), values)
}

func ensemble() (data []byte) {
	for member := range 2 {
		data = append(data, record(func(g *mdfs.Grid) { g.Member, g.Members = member, 2 }, float32(member), 9999, float32(math.NaN()), 4)...)
	}
	return data
}

func splitAndDecode(data []byte) (fields []source.Field, err error) {
	for part, err := range Split(told, bytes.NewReader(data)) {
		if err != nil {
			return fields, err
		}
		more, err := decodeAll(told, part.Data)
		if fields = append(fields, more...); err != nil {
			return fields, err
		}
	}
	return fields, nil
}

func TestEnsembles(t *testing.T) {
	fields, err := splitAndDecode(ensemble())
	require.NoError(t, err)
	require.Len(t, fields, 2)
	f := fields[1]
	assert.Equal(t, field.Key{Run: field.TimeOf(binaryRun), Member: 1, Level: field.Level{Value: 850}, Step: field.Step{Lead: 6 * field.Hour}}, f.Key)
	assert.Equal(t, []any{"TMP_isobaric", "degC", 2}, []any{f.Variable.FullName(), f.Variable.Units, f.EnsembleSize})
	assert.Equal(t, [][]float64{{31, 30}, {70, 70.05}}, [][]float64{f.Grid.Lats(), f.Grid.Lons()})
	assert.InDelta(t, 9999, f.Values[1], 0.001, "a real 9999 is not written as missing")
	assert.True(t, math.IsNaN(float64(f.Values[2])))
}

func TestAWesterlyHasTheAngle0(t *testing.T) {
	fields, err := splitAndDecode(record(func(g *mdfs.Grid) { g.IsVector, g.Element = true, "WIND" }, 10, 10, 10, 0, 0, 90, 180, 45))
	require.NoError(t, err)
	want := map[string][]float32{"WIND_speed": {10, 10, 10, 0}, "WIND_angle": {0, 90, 180, 45}, "WIND_u": {10, 0, -10, 0}, "WIND_v": {0, 10, 0, 0}}
	require.Len(t, fields, len(want))
	for _, f := range fields {
		assert.InDeltaSlice(t, want[f.Variable.Name], f.Values, 1e-9, f.Variable.Name)
	}
}

func TestDescriptionsAreUnitsOnlyIfTheyReadSo(t *testing.T) {
	for description, want := range map[string]string{"毫米": "mm", "kg.m-2": "kg m-2", "J/kg": "J/kg", "K": "K", "%": "%", "dagpm": "gpdm", "": "", "温度场": ""} {
		assert.Equal(t, want, unitsIn(description), description)
	}
}

func TestLongTextIsCutBetweenCharacters(t *testing.T) {
	g, err := mdfs.ReadGrid(record(func(g *mdfs.Grid) { g.Model = "x" + strings.Repeat("中", 30) }))
	require.NoError(t, err)
	assert.Equal(t, "x"+strings.Repeat("中", 9), g.Model)
}

func binaryStations(ids ...string) []byte {
	return (&mdfs.Stations{
		Level: 500, Time: binaryRun, IDs: ids, Lats: []float32{39.8, 31.2}, Lons: []float32{116.47, 121.43},
		Elements: []mdfs.Element{
			{ID: 21, Type: mdfs.Text, Texts: []string{"北京", ""}},
			{ID: 601, Type: mdfs.Float32, Numbers: []float64{-3.4, 9999}},
			{ID: 602, Type: mdfs.Byte, Numbers: []float64{math.NaN(), 8}},
			{ID: 2203, Type: mdfs.Int64, Numbers: []float64{1 << 40, -2}},
		},
	}).Append(nil)
}

func TestBinaryStations(t *testing.T) {
	for _, ids := range [][]string{{"01009", "58367"}, {"A1001", "58367"}} {
		table, err := DecodeReports(source.File{}, binaryStations(ids...))
		require.NoError(t, err)
		assert.Equal(t, ids, table.ID)
		assert.Equal(t, []any{field.TimeOf(binaryRun), 500.0, 116.47}, []any{table.Time[0], table.Level[0], table.Lon[0]})
		assert.Equal(t, []string{"北京", ""}, table.Column("name").Texts)
		assert.Equal(t, []float64{1 << 40, -2}, table.Column("element_2203").Numbers)
		temperature, flag := table.Column("temperature"), table.Column("temperature_flag")
		assert.Equal(t, []any{-3.4, false, false, 8.0}, []any{temperature.Numbers[0], temperature.Has(1), flag.Has(0), flag.Numbers[1]})
	}
}

func TestColumnsGiveTheirIDsBack(t *testing.T) {
	for id := int16(1); id < 5000; id++ {
		got, _ := ElementID(elementByID(id).Name)
		require.Equal(t, id, got)
	}
	got, _ := ElementID("element_40000")
	require.Equal(t, "element_40000", elementByID(got).Name)
}

func TestEveryCutIsRefused(t *testing.T) {
	grids, stations := ensemble(), binaryStations("A1", "A2")
	for size := 6; size < len(grids); size++ {
		if _, err := splitAndDecode(grids[:size]); size != len(grids)/2 { // which is a whole member
			require.ErrorContains(t, err, "cut off", size)
		}
	}
	for size := 6; size < len(stations); size++ {
		_, err := DecodeReports(told, stations[:size])
		require.ErrorContains(t, err, "cut off", size)
	}
}

func requireOwnFault(t *testing.T, err error) {
	require.Contains(t, []fault.Kind{"", fault.Invalid, fault.TooLarge, fault.Unsupported}, fault.KindOf(err), err)
}

func FuzzGrids(f *testing.F) {
	for _, seed := range [][]byte{ensemble(), []byte(plainText), []byte(secondText)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fields, err := decodeAll(source.File{Name: "EC/TMP/850/19022708.012", Settings: told.Settings}, data)
		requireOwnFault(t, err)
		for _, f := range fields {
			require.Len(t, f.Values, f.Grid.Rows()*f.Grid.Cols())
		}
		if RecogniseBinaryGrid(data) {
			_, splitErr := splitAndDecode(data)
			require.Equal(t, err == nil, splitErr == nil)
		}
	})
}

func FuzzReports(f *testing.F) {
	for _, seed := range [][]byte{binaryStations("1", "2"), binaryStations("a", "b"), []byte(generalText), []byte("diamond 2 t 19 08 21 08 500 1 1 2 3 4 5 6 7 8 9 10")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if !RecogniseReports(data) {
			return
		}
		table, err := DecodeReports(told, data)
		if requireOwnFault(t, err); err == nil {
			for _, column := range table.Columns {
				require.Equal(t, table.Len(), len(column.Numbers)+len(column.Texts))
			}
		}
	})
}

func TestComponentsAgreeWithTheLibrary(t *testing.T) {
	for angle := float32(-400); angle < 800; angle += 0.37 {
		u, v := []float32{30}, []float32{angle}
		toComponents(u, v)
		sin, cos := math.Sincos(float64(angle) * radians)
		require.InDeltaSlice(t, []float64{30 * cos, 30 * sin}, []float32{u[0], v[0]}, 1e-6, angle)
	}
	u, v := []float32{30, float32(math.NaN())}, []float32{float32(math.Inf(1)), 5}
	toComponents(u, v)
	assert.True(t, math.IsNaN(float64(u[0])) && math.IsNaN(float64(v[1])))
}
