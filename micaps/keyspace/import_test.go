package keyspace

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/ingest/micaps/mdfs"
	"isotach/ingest/source"
	"isotach/micaps"
	"isotach/query"
	"isotach/store"
	"isotach/store/storetest"
)

// MICAPS names files in Beijing time, so this is 17030108.
var midnight = time.Date(2017, 3, 1, 0, 0, 0, 0, time.UTC)

const gridPath = "ECMWF_HR/TMP/850/17030108.024"

// gridRecord returns the file at gridPath, or one member of it. Its first value is given.
func gridRecord(first float32, member, members int) []byte {
	header := mdfs.Grid{
		Model: "ECMWF_HR", Element: "TMP", Level: 850, Run: midnight, LeadHours: 24, Member: member, Members: members,
		Lons: mdfs.Axis{Start: 100, End: 102, Step: 1, Count: 3}, Lats: mdfs.Axis{Start: 31, End: 30, Step: -1, Count: 2},
	}
	return mdfs.AppendValues(header.AppendHeader(nil), []float32{first, 2, 3, 4, 5, 6})
}

func stationFile(level float32) []byte {
	return (&mdfs.Stations{
		Level: level, Time: midnight, IDs: []string{"54511"}, Lats: []float32{39.75}, Lons: []float32{116.5},
		Elements: []mdfs.Element{{ID: 601, Type: mdfs.Float32, Numbers: []float64{1.5}}},
	}).Append(nil)
}

func zipped(t *testing.T, content []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(content)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return packed.Bytes()
}

func parcelAt(filePath string, value []byte) *parcel {
	return &parcel{row: dataRow(path.Dir(filePath), path.Base(filePath)), packed: value, written: 1798761600}
}

// newImporter returns an importer that has no keyspace, and adds to kept why it keeps a MICAPS file as a file.
func newImporter(t *testing.T, kept *[]error) *importer {
	st := storetest.OpenFolder(t, storetest.QuickFolder(t), store.Options{})
	return &importer{store: st, view: micaps.NewView(st, query.New(st)), ImportOptions: ImportOptions{
		Kept: func(err error) { *kept = append(*kept, err) }, Failed: func(err error) { t.Error(err) },
	}}
}

func served(t *testing.T, view *micaps.View, filePath string) []byte {
	f, err := view.Find(t.Context(), path.Dir(filePath), path.Base(filePath))
	require.NoError(t, err)
	_, reader, err := f.Open(t.Context())
	require.NoError(t, err)
	content, err := io.ReadAll(reader)
	require.NoError(t, err)
	return content
}

func TestEachRowGoesToItsDatasetAndComesBackUnderItsPath(t *testing.T) {
	const diamond = "diamond 4 title\n17 03 01 08 24 850\n1 -1 100 102 31 30 3 2 1 0 9 1 0\n1 2 3\n4 5 6\n"
	grid, grids, stations, files := gridRecord(1, 0, 0), Imported{Grids: 1}, Imported{Stations: 1}, Imported{Files: 1}
	for name, c := range map[string]struct {
		path    string
		content []byte
		zone    source.Zone
		dataset string
		did     Imported
		cause   string
	}{
		"a grid":                 {gridPath, grid, "", "ECMWF_HR", grids, ""},
		"an ensemble":            {gridPath, slices.Concat(gridRecord(1, 0, 2), gridRecord(7, 1, 2)), "", "ECMWF_HR", grids, ""},
		"a text grid":            {gridPath, []byte(diamond), "+08:00", "ECMWF_HR", grids, ""},
		"stations":               {"SURFACE/PLOT/20170301080000.000", stationFile(0), "", "SURFACE.PLOT", stations, ""},
		"stations on a level":    {"UPPER_AIR/PLOT/500/20170301080000.000", stationFile(500), "", "UPPER_AIR.PLOT", stations, ""},
		"a picture":              {"SATELLITE/IR/C_20170301080000.png", []byte("picture"), "", "SATELLITE.files", files, ""},
		"no folder and no time":  {"NOTES/readme", []byte("text"), "", "NOTES.files", files, ""},
		"an unknown zone":        {gridPath, []byte(diamond), "", "ECMWF_HR.files", files, "--timezone"},
		"a grid that is cut off": {gridPath, grid[:len(grid)-1], "", "ECMWF_HR.files", files, "cut off"},
		"a missing member":       {gridPath, gridRecord(1, 0, 2), "", "ECMWF_HR.files", files, "1 of the 2 members"},
		"a grid of another lead": {"ECMWF_HR/TMP/850/17030108.048", grid, "", "ECMWF_HR.files", files, "would put it at " + gridPath},
		"stations of another time": {"SURFACE/PLOT/20170301090000.000", stationFile(0), "", "SURFACE.files", files,
			"would put it at SURFACE/PLOT/20170301080000.000"},
		"stations in a folder with a dot": {"SURFACE/PLOT.1H/20170301080000.000", stationFile(0), "", "SURFACE.files", files, "would put it at SURFACE/PLOT/1H/"},
	} {
		t.Run(name, func(t *testing.T) {
			var kept []error
			m, p := newImporter(t, &kept), parcelAt(c.path, zipped(t, c.content))
			require.NoError(t, p.parse(c.zone))
			require.NoError(t, m.place(t.Context(), []*parcel{p}))
			assert.Equal(t, c.did, m.did)
			datasets, err := m.store.Datasets(t.Context())
			require.NoError(t, err)
			assert.Equal(t, []string{c.dataset}, datasets)
			if c.cause == "" {
				assert.Empty(t, kept)
			} else {
				assert.ErrorContains(t, errors.Join(kept...), c.cause)
			}
			switch content := served(t, m.view, c.path); c.did {
			case files:
				assert.Equal(t, c.content, content)
			case grids:
				assert.Equal(t, grid[mdfs.GridHeaderBytes:], content[mdfs.GridHeaderBytes:len(grid)])
			case stations:
				reports, err := mdfs.ReadStations(content)
				require.NoError(t, err)
				assert.Equal(t, []string{"54511"}, reports.IDs)
			}
		})
	}
}

func TestAValueNeedNotBeGzipButMustNotBeDamaged(t *testing.T) {
	plain := parcelAt(gridPath, gridRecord(1, 0, 0))
	require.NoError(t, plain.parse(""))
	assert.Len(t, plain.fields, 1)

	whole := zipped(t, gridRecord(1, 0, 0))
	wrongChecksum := slices.Clone(whole)
	wrongChecksum[len(whole)-8]++
	for _, damaged := range [][]byte{whole[:2], whole[:len(whole)/2], wrongChecksum} {
		assert.Equal(t, fault.Corrupt, fault.KindOf(parcelAt(gridPath, damaged).parse("")))
	}
}

func TestARowThatConflictsDoesNotHoldUpItsBatch(t *testing.T) {
	var kept []error
	m := newImporter(t, &kept)
	add := func(filePath string, content []byte) {
		p := parcelAt(filePath, content)
		require.NoError(t, p.parse(""))
		m.waiting = append(m.waiting, p)
	}
	add(gridPath, gridRecord(1, 0, 0))
	require.NoError(t, m.flush(t.Context()))

	header, err := mdfs.ReadGrid(gridRecord(1, 0, 0))
	require.NoError(t, err)
	header.LeadHours = 48
	add("ECMWF_HR/TMP/850/17030108.048", mdfs.AppendValues(header.AppendHeader(nil), make([]float32, 6)))
	add(gridPath, gridRecord(7, 0, 0))
	require.NoError(t, m.flush(t.Context()))

	assert.Equal(t, Imported{Grids: 2, Files: 1}, m.did)
	require.Len(t, kept, 1)
	assert.ErrorContains(t, kept[0], gridPath+" is kept as a file")
}
