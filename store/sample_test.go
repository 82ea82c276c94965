package store_test

import (
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"isotach/field"
	"isotach/station"
	"isotach/store"
	"isotach/store/local"
	"isotach/store/storetest"
)

// sampleFolder was written by the release of format 1.
const sampleFolder = "testdata/format1"

var samplePublished = time.Date(2026, 12, 1, 5, 0, 0, 0, time.UTC)

// sampleFields returns an ensemble with every kind of field and of document, and a field that replaced its first.
func sampleFields(t *testing.T) (fields []storetest.Field, replacement storetest.Field) {
	g, run := storetest.Grid(t, 5, 35), field.TimeOf(samplePublished)-5*hour
	soil := field.Variable{Codes: "grib2/2.0.25/106/mean", Name: "vsw", Units: "m**3 m**-3", LevelType: "depth", LevelUnits: "m", Statistic: field.Mean}
	for i := range 12 {
		key := field.Key{
			Run: run, Member: field.Member(i % 2), Level: field.Level{Value: 0.1, To: 0.4, Layer: true},
			Step: field.Step{Lead: field.Seconds(i/2+1) * field.Hour, Period: field.Hour},
		}
		values := make([]float32, 5*35)
		for cell := range values {
			whole := float32(cell*cell%61 + i)
			values[cell] = [...]float32{
				whole / 4,
				whole * 70001,
				math.Float32frombits(0x3f000000 + uint32(cell*cell*cell*7919+i)%(1<<27)),
				float32(cell%3) * 12.5,
				273.15,
				float32(math.NaN()),
			}[i/2]
			if i%4 == 1 && cell%7 == 0 {
				values[cell] = float32(math.NaN())
			}
		}
		fields = append(fields, storetest.Field{Header: field.Header{Variable: soil, Key: key, EnsembleSize: 2}, Grid: g, Values: values})
	}
	replacement = fields[0]
	replacement.Values = fields[1].Values
	return fields, replacement
}

// sampleReports returns reports in two blocks with every form of column, and one that comes late.
func sampleReports() []*station.Table {
	t := &station.Table{Columns: []station.Column{
		{Element: station.Element{Name: "single"}}, {Element: station.Element{Name: "double"}}, {Element: station.Element{Name: "name", Text: true}},
	}}
	for i := range 260 {
		t.Time, t.ID, t.Level = append(t.Time, 60), append(t.ID, fmt.Sprintf("%03d", i/2)), append(t.Level, []float64{math.NaN(), 850}[i%2])
		t.Lat, t.Lon = append(t.Lat, float64(i)/10), append(t.Lon, -float64(i))
		t.Columns[0].Numbers = append(t.Columns[0].Numbers, float64(float32(i)/7))
		t.Columns[1].Numbers = append(t.Columns[1].Numbers, float64(i)/7)
		t.Columns[2].Texts = append(t.Columns[2].Texts, []string{"", "é"}[i%2])
	}
	return []*station.Table{t, storetest.Report("late", 60, -1.5)}
}

var sampleFile = []byte("any\x00bytes\xff")

// TestFormat1 fails if a change would leave users' stores unreadable.
func TestFormat1(t *testing.T) {
	folder := copyOf(t, sampleFolder)
	st := storetest.OpenFolder(t, folder, store.Options{})
	original, replacement := sampleFields(t)
	fields := slices.Concat([]storetest.Field{replacement}, original[1:])
	storetest.RequireHolds(t, st, name, fields...)

	reports, err := st.Snapshot(t.Context(), "stations", 0)
	require.NoError(t, err)
	cells := map[storetest.Cell]any{}
	for i, table := range sampleReports() {
		maps.Copy(cells, storetest.CellsOf(table))
		maps.DeleteFunc(cells, func(_ storetest.Cell, value any) bool { return value == nil })
		require.Equal(t, cells, storetest.ReadCells(t, reports, store.ReportQuery{AsOf: samplePublished.Add(time.Duration(i) * time.Hour)}))
	}
	require.Len(t, storetest.ReadCells(t, reports, store.ReportQuery{IDs: []string{"129"}}), 9)
	files, err := st.Snapshot(t.Context(), "files", 0)
	require.NoError(t, err)
	require.Equal(t, [][]byte{sampleFile}, storetest.ReadFiles(t, files, "radar/a", time.Time{}))

	s := newest(t, st)
	require.Equal(t, []field.Variable{fields[0].Variable}, s.Variables())
	require.Equal(t, map[string]string{"title": "sample"}, s.Attributes())
	runs, err := s.Runs(t.Context(), field.MinTime, field.MaxTime)
	require.NoError(t, err)
	require.Equal(t, samplePublished, runs[0].SealedAt)
	h := storetest.Holdings(t, s, "vsw_depth_mean", field.MinTime, field.MaxTime)[0].AsOf(samplePublished)
	require.Equal(t, fields[0].Grid.ID(), h.Grid.ID())
	require.NotNil(t, h.Field(1, 0, 0).Series)
	values, err := storetest.ReadMap(t.Context(), s, h, h.Field(0, 0, 0))
	require.NoError(t, err)
	require.Equal(t, original[0].Values, values)

	for _, dataset := range []string{name, "stations", "files"} {
		requireSound(t, st, dataset)
	}
	require.Equal(t, contents(t, sampleFolder), contents(t, folder), "reading changes nothing")

	require.Equal(t, len(fields), commit(t, st, store.SealAll, fields...).Unchanged, "digests are part of the format")
	later := forecast(t, day, 0, 6)
	storetest.Write(t, st, name, store.WriteOptions{}, later...)
	storetest.RequireHolds(t, st, name, slices.Concat(fields, later)...)
	require.NotEqual(t, "1", contents(t, folder)["settings/format"], "the release of format 1 refuses any other text")

	// The first write has given the old catalogue a second copy.
	_, err = st.Purge(t.Context(), name)
	require.NoError(t, err)
	tiles := map[string]bool{}
	for _, f := range append(allFields(t, st), h.Field(0, 0, 0)) {
		if tiles[f.Map.Object.String()+".tiles"] = true; f.Series != nil {
			tiles[f.Series.Blob.Object.String()+".tiles"] = true
		}
	}
	for _, path := range objectFiles(t, folder) {
		if !tiles[filepath.Base(path)] {
			require.NoError(t, os.Rename(path, path+".away"))
			storetest.RequireHolds(t, storetest.OpenFolder(t, folder, store.Options{}), name, slices.Concat(fields, later)...)
			require.NoError(t, os.Rename(path+".away", path))
		}
	}
}

// contents returns a store's files of data, its heads and its format.
func contents(t *testing.T, folder string) map[string]string {
	folder, found := copyOf(t, folder), map[string]string{}
	require.NoError(t, filepath.WalkDir(filepath.Join(folder, "data"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(path)
			found[entry.Name()] = string(data)
		}
		return err
	}))
	driver, err := local.OpenExisting(folder)
	require.NoError(t, err)
	defer driver.Close()
	for _, table := range []string{"settings", "heads"} {
		records, err := driver.List(t.Context(), table)
		require.NoError(t, err)
		for _, r := range records {
			found[table+"/"+r.Key] = string(r.Value)
		}
	}
	return found
}
