package keyspace

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/micaps"
	"isotach/store"
	"isotach/store/storetest"
)

func TestTheFirstFolderIsMadeFitToNameATable(t *testing.T) {
	for folder, want := range map[string]string{
		"ECMWF_HR/TMP/850": "ECMWF_HR/TMP/850",
		"ecmwf-hr/A-B/0.5": "ecmwf_hr/A-B/0.5",
		`a"b c`:            "a_b_c",
		"雷达1/组合":           "__1/组合",
	} {
		assert.Equal(t, want, mirrored(folder))
	}
}

func TestADatasetCannotOverwriteAnIndexTable(t *testing.T) {
	for _, folder := range []string{"treeview/TMP", "level", "latestdatatime/TMP", "isotach_rows/TMP", "isotach_files/TMP", "__/TMP"} {
		err := new(transfer).apply(t.Context(), []change{{fileKey: fileKey{folder: folder}}})
		assert.ErrorContains(t, err, "cannot name a table", folder)
	}
}

func TestTheLatestNameGoesByItsTime(t *testing.T) {
	for _, pair := range [][2]string{
		{"17030108.024", "17030120.024"},
		{"99123120.000", "00010108.000"},
		{"17030108.024", "1703010830.024"},
		{"20170301080000.000", "17030120.000"},
		{"a.png", "b.png"},
	} {
		assert.True(t, isLater(pair[1], pair[0]), pair)
		assert.False(t, isLater(pair[0], pair[1]), pair)
	}
}

func TestWhoseRowItIs(t *testing.T) {
	for name, c := range map[string]struct {
		standing
		isForeign bool
	}{
		"nobody wrote it":                 {standing{}, false},
		"claimed, and never written":      {standing{claimed: 5, owner: "other"}, false},
		"written under the claim":         {standing{written: 5, claimed: 5, owner: "gfs"}, false},
		"claimed again before a crash":    {standing{written: 5, claimed: 6, owner: "gfs"}, false},
		"written without a claim":         {standing{written: 5}, true},
		"written over the mirror's":       {standing{written: 6, claimed: 5, owner: "gfs"}, true},
		"mirrored from the other dataset": {standing{written: 5, claimed: 5, owner: "other"}, true},
	} {
		assert.Equal(t, c.isForeign, c.standing.isForeign("gfs"), name)
	}
}

func TestFilesArePackedInGzipWithinTheLimit(t *testing.T) {
	pack := func(size int, content io.Reader) (int64, []byte, error) {
		work := &transfer{Mirror: &Mirror{MirrorOptions: MirrorOptions{MaxBytes: 10_000}}}
		return work.pack(t.Context(), &change{open: func(context.Context) (int64, io.Reader, error) { return int64(size), content, nil }})
	}
	// The limit is on the packed size, so three megabytes of zeros fit.
	for _, content := range [][]byte{{}, storetest.Noise(9000), make([]byte, 3<<20)} {
		size, packed, err := pack(len(content), bytes.NewReader(content))
		require.NoError(t, err)
		assert.EqualValues(t, len(content), size)
		reader, err := gzip.NewReader(bytes.NewReader(packed))
		require.NoError(t, err)
		unpacked, err := io.ReadAll(reader)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(content, unpacked))
	}
	for _, size := range []int{10_000, 3 << 20} {
		_, _, err := pack(size, bytes.NewReader(storetest.Noise(size)))
		assert.Equal(t, fault.TooLarge, fault.KindOf(err))
	}
	_, _, err := pack(1, iotest.ErrReader(io.ErrUnexpectedEOF))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestOnlyTheTimesThatChangedAreMirroredAgain(t *testing.T) {
	st := storetest.Open(t)
	m, g := &Mirror{store: st}, storetest.Grid(t, 3, 4)
	hour := func(n int) field.Time { return field.Time(1798761600 + 3600*n) }
	write := func(dataset, variable string, hours ...int) *store.Snapshot {
		var fields []storetest.Field
		for _, n := range hours {
			fields = append(fields, storetest.Sample(g, storetest.Surface(variable, "K"), field.Key{Run: hour(n), Member: field.NoMember}, 0))
		}
		storetest.Write(t, st, dataset, store.WriteOptions{Analysis: dataset == "analysis"}, fields...)
		snapshot, err := st.Snapshot(t.Context(), dataset, 0)
		require.NoError(t, err)
		return snapshot
	}
	everything := []micaps.Span{micaps.Always}

	first := write("forecast", "t2m", 0)
	assert.Equal(t, everything, m.changes(t.Context(), nil, first), "a new dataset")
	assert.Equal(t, everything, m.changes(t.Context(), first, nil), "a removed dataset")
	assert.Empty(t, m.changes(t.Context(), first, first))
	second := write("forecast", "t2m", 24, 12, 13)
	assert.Equal(t, []micaps.Span{{From: hour(12), To: hour(13)}, {From: hour(24), To: hour(24)}}, m.changes(t.Context(), first, second))
	assert.Equal(t, everything, m.changes(t.Context(), second, write("forecast", "d2m", 0)), "a new variable")

	// One hour of an analysis is part of the totals, such as RAIN24, that end within the next day.
	before := write("analysis", "t2m", 0)
	assert.Equal(t, []micaps.Span{{From: hour(1), To: hour(25)}}, m.changes(t.Context(), before, write("analysis", "t2m", 1)))
}
