package micaps

import (
	"io"
	"math"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	formats "isotach/ingest/micaps"
	"isotach/ingest/micaps/mdfs"
	"isotach/ingest/source"
	"isotach/internal/small"
	"isotach/query"
	"isotach/station"
	"isotach/store"
	"isotach/store/storetest"
)

const midnight field.Time = 1798761600 // 2027-01-01T00, which is 27010108

var (
	t2m  = storetest.Surface("t2m", "K")
	rain = field.Variable{Name: "tp", Units: "kg m-2", LevelType: "surface", SingleLevel: true, Statistic: field.Sum}
)

func isobaric(name, units string) field.Variable {
	return field.Variable{Name: name, Units: units, LevelType: "isobaric", LevelUnits: "hPa", Statistic: field.Instant}
}

type site struct {
	*testing.T
	*View
}

func newSite(t *testing.T) site {
	st := storetest.Open(t)
	return site{t, NewView(st, query.New(st))}
}

type option func(*storetest.Field)

func hours(lead, period field.Seconds) option {
	return func(f *storetest.Field) { f.Step = field.Step{Lead: lead * field.Hour, Period: period * field.Hour} }
}
func run(at field.Time) option          { return func(f *storetest.Field) { f.Run = at } }
func level(value float64) option        { return func(f *storetest.Field) { f.Level.Value = value } }
func member(number field.Member) option { return func(f *storetest.Field) { f.Member = number } }

func (s site) flat(v field.Variable, value float32, options ...option) storetest.Field {
	f := storetest.Field{Header: field.Header{Variable: v, Key: field.Key{Run: midnight, Member: field.NoMember}}, Grid: storetest.Grid(s, 3, 4), Values: make([]float32, 12)}
	small.Fill(f.Values, value)
	for _, apply := range options {
		apply(&f)
	}
	return f
}

func (s site) write(dataset string, fields ...storetest.Field) {
	storetest.Write(s, s.store, dataset, store.WriteOptions{Replace: true}, fields...)
}

func (s site) fill(dataset string, add func(*store.Piece) error) {
	_, err := storetest.Fill(s.Context(), s.store, dataset, store.WriteOptions{}, add)
	require.NoError(s, err)
}

// tree lists every file below a folder.
func (s site) tree(folder string) (paths []string) {
	listing, err := s.List(s.Context(), folder)
	require.NoError(s, err)
	for _, entry := range listing {
		if whole := path.Join(folder, entry.Name); entry.IsFolder {
			inner := s.tree(whole)
			require.NotEmpty(s, inner, "%s is listed, but empty", whole)
			paths = append(paths, inner...)
		} else {
			paths = append(paths, whole)
		}
	}
	return paths
}

func (s site) find(whole string) File {
	f, err := s.Find(s.Context(), path.Dir(whole), path.Base(whole))
	require.NoError(s, err)
	return f
}

func (s site) read(whole string) []byte {
	size, content, err := s.find(whole).Open(s.Context())
	require.NoError(s, err)
	data, err := io.ReadAll(content)
	require.NoError(s, err)
	require.EqualValues(s, size, len(data))
	return data
}

// firstValues returns the first value of each plane.
func (s site) firstValues(whole string) (values []float32) {
	data := s.read(whole)
	require.EqualValues(s, s.find(whole).Size, len(data))
	for len(data) > 0 {
		g, err := mdfs.ReadGrid(data)
		require.NoError(s, err)
		for at := mdfs.GridHeaderBytes; at < g.RecordBytes(); at += g.PlaneBytes() {
			values = append(values, 0)
			mdfs.ReadValues(values[len(values)-1:], data[at:])
		}
		data = data[g.RecordBytes():]
	}
	return values
}

// requireFiles checks the listings, the walk and the content against each other.
func (s site) requireFiles(dataset string, want map[string][]float32) {
	snapshot, err := s.store.Snapshot(s.Context(), dataset, 0)
	require.NoError(s, err)
	var walked, wanted []string
	for f, err := range s.Walk(s.Context(), snapshot, Always) {
		require.NoError(s, err)
		walked = append(walked, f.Folder+"/"+f.Name)
	}
	for rest, values := range want {
		wanted = append(wanted, Root(dataset)+"/"+rest)
		assert.InDeltaSlice(s, values, s.firstValues(Root(dataset)+"/"+rest), 1e-3, rest)
	}
	assert.ElementsMatch(s, wanted, walked)
	assert.ElementsMatch(s, wanted, s.tree(""))
}

func TestCustomaryNamesAndUnits(t *testing.T) {
	s := newSite(t)
	u, v := isobaric("u", "m s**-1"), isobaric("v", "m s**-1")
	s.write("ec.hr",
		s.flat(t2m, 300), s.flat(t2m, 280, run(midnight+18*3600), hours(240, 0)), s.flat(t2m, 290, run(midnight+600)),
		s.flat(t2m, 0, func(f *storetest.Field) { f.Lead = 15 * field.Minute }),
		s.flat(storetest.Surface("msl", "Pa"), 101325), s.flat(storetest.Surface("tcc", "(0 - 1)"), 0.5),
		s.flat(isobaric("z", "m**2 s**-2"), 57663.1, level(500)), s.flat(isobaric("vo", "s**-1"), 2, level(0.5)),
		s.flat(u, 0, level(850)), s.flat(v, -3, level(850)), s.flat(u, 1, level(500)),
		s.flat(storetest.Surface("气温", "furlong"), 7), s.flat(storetest.Surface("sp", ""), 8))
	s.requireFiles("ec.hr", map[string][]float32{
		"TMP_2M/27010108.000": {26.85}, "TMP_2M/27010202.240": {6.85}, "TMP_2M/2701010810.000": {16.85},
		"PRMSL/27010108.000": {1013.25}, "TCDC/27010108.000": {50}, "HGT/500/27010108.000": {588},
		"VO_ISOBARIC/0.5/27010108.000": {2}, "气温_SURFACE/27010108.000": {7}, "SP_SURFACE/27010108.000": {8},
		"UGRD/850/27010108.000": {0}, "UGRD/500/27010108.000": {1}, "VGRD/850/27010108.000": {-3}, "WIND/850/27010108.000": {3, 270},
	})
}

func TestRainFromBucketsThatReset(t *testing.T) {
	s := newSite(t)
	s.write("gfs", s.flat(rain, 1, hours(3, 3)), s.flat(rain, 3, hours(6, 6)), s.flat(rain, 4, hours(9, 3)), s.flat(rain, 12, hours(12, 6)), s.flat(rain, 5, hours(24, 6)))
	s.requireFiles("gfs", map[string][]float32{
		"APCP/27010108.003": {1}, "APCP/27010108.006": {3}, "APCP/27010108.009": {7}, "APCP/27010108.012": {15},
		"RAIN03/27010108.003": {1}, "RAIN03/27010108.006": {2}, "RAIN03/27010108.009": {4}, "RAIN03/27010108.012": {8},
		"RAIN06/27010108.006": {3}, "RAIN06/27010108.009": {6}, "RAIN06/27010108.012": {12}, "RAIN06/27010108.024": {5},
		"RAIN12/27010108.012": {15},
	})
}

func TestRainOfAnAnalysisSpansItsRuns(t *testing.T) {
	s := newSite(t)
	storetest.Write(t, s.store, "era", store.WriteOptions{Analysis: true},
		s.flat(rain, 1, hours(0, 3)), s.flat(rain, 2, hours(0, 3), run(midnight+3*3600)), s.flat(rain, 4, hours(0, 3), run(midnight+9*3600)))
	s.requireFiles("era", map[string][]float32{
		"RAIN03/27010108.000": {1}, "RAIN03/27010111.000": {2}, "RAIN03/27010117.000": {4}, "RAIN06/27010111.000": {3},
	})
}

func TestAnEnsembleShowsOnceItHasEveryMember(t *testing.T) {
	s := newSite(t)
	x := storetest.Surface("x", "1")
	s.write("ens", s.flat(x, 1, member(1)), s.flat(x, 5, member(5)), s.flat(x, 2, member(1), hours(6, 0)))
	s.requireFiles("ens", map[string][]float32{"X_SURFACE/27010108.000": {1, 5}})
	first := s.find("ens/X_SURFACE/27010108.000").Version()

	s.write("ens", s.flat(x, 6, member(5), hours(6, 0)))
	s.requireFiles("ens", map[string][]float32{"X_SURFACE/27010108.000": {1, 5}, "X_SURFACE/27010108.006": {2, 6}})
	assert.Equal(t, first, s.find("ens/X_SURFACE/27010108.000").Version())

	s.write("ens", s.flat(x, 7, member(5)))
	assert.NotEqual(t, first, s.find("ens/X_SURFACE/27010108.000").Version())
}

func TestOtherGridsBecomeRegular(t *testing.T) {
	s := newSite(t)
	uneven, err := grid.Rectilinear([]float64{40, 39, 36, 34}, []float64{100, 101, 105})
	require.NoError(t, err)
	tilted, err := grid.Projected(20, 30, func(row, col int) (lat, lon float64) {
		return 40 - float64(row)/2 + float64(col)/10, 100 + float64(col)/2 + float64(row)/10
	})
	require.NoError(t, err)
	for name, g := range map[string]*grid.Grid{"uneven": uneven, "tilted": tilted} {
		f := s.flat(storetest.Surface("x", "1"), 0)
		f.Grid, f.Values = g, nil
		for i := range g.Rows() * g.Cols() {
			lat, lon := g.Position(i/g.Cols(), i%g.Cols())
			f.Values = append(f.Values, float32(3*lat+lon))
		}
		s.write(name, f)
		for got, err := range new(formats.Decoder).Decode(source.File{}, s.read(name+"/X_SURFACE/27010108.000")) {
			require.NoError(t, err)
			inside := 0
			for i, value := range got.Values {
				if lat, lon := got.Grid.Position(i/got.Grid.Cols(), i%got.Grid.Cols()); !math.IsNaN(float64(value)) {
					require.InDelta(t, 3*lat+lon, value, 0.01, name)
					inside++
				}
			}
			assert.Greater(t, inside, len(f.Values)*3/4, name)
		}
	}
}

func TestLatestGoesByTimeAcrossCenturies(t *testing.T) {
	s := newSite(t)
	s.write("old", s.flat(t2m, 1, hours(24, 0), run(930787200)), s.flat(t2m, 2, hours(24, 0)), s.flat(t2m, 3, run(midnight+86400)), s.flat(t2m, 4, run(-946771200)))
	for filter, want := range map[string]string{"*.024": "27010108.024", "": "27010208.000", "99*": "99070108.024", "40*": "40010108.000"} {
		f, err := s.Latest(t.Context(), "/old//TMP_2M/", filter)
		require.NoError(t, err)
		assert.Equal(t, want, f.Name)
		assert.Equal(t, f.Time, s.find("old/TMP_2M/"+want).Time)
	}
	_, err := s.Latest(t.Context(), "old/TMP_2M", "*.048")
	assert.Equal(t, fault.NotFound, fault.KindOf(err))
	for _, absent := range []string{"old/TMP_2M/27010108.048", "old/TMP_2M/850/27010108.024", "old/TMP_2M/0/27010108.024", "new/TMP_2M/27010108.024", "old/TMP_2M/x"} {
		_, err := s.Find(t.Context(), path.Dir(absent), path.Base(absent))
		assert.Equal(t, fault.NotFound, fault.KindOf(err), absent)
	}
}

func TestStationsGetCustomaryIDsAndUnits(t *testing.T) {
	s := newSite(t)
	s.fill("OBS.PLOT", storetest.Reports(t.Context(), &station.Table{
		Time: []field.Time{midnight, midnight, midnight + 60}, ID: []string{"01009", "01009#2", "B1"},
		Lat: []float64{1, 2, 3}, Lon: []float64{4, 5, 6}, Level: []float64{math.NaN(), math.NaN(), 500},
		Columns: []station.Column{
			{Element: station.Element{Name: "t2m", Units: "K"}, Numbers: []float64{300, math.NaN(), 250}},
			{Element: station.Element{Name: "serial"}, Numbers: []float64{123456789, 1, 2}},
		},
	}))
	assert.ElementsMatch(t, []string{"OBS/PLOT/20270101080000.000", "OBS/PLOT/500/20270101080100.000"}, s.tree(""))
	got, err := mdfs.ReadStations(s.read("OBS/PLOT/27010108.000"))
	require.NoError(t, err)
	assert.Equal(t, []string{"01009", "01009"}, got.IDs)
	byID := map[int16][]float64{got.Elements[0].ID: got.Elements[0].Numbers, got.Elements[1].ID: got.Elements[1].Numbers}
	assert.InDeltaSlice(t, []float64{26.85, math.NaN()}, byID[601], 1e-4)
	assert.Equal(t, []float64{123456789, 1}, byID[firstSpareID])
}

func TestFilesShareFoldersWithGrids(t *testing.T) {
	s := newSite(t)
	s.write("EC", s.flat(t2m, 1))
	names := []string{"27010108.024", "27010108.048", "2027010108.024", "C012_20270101080000.AWX", "notes.txt"}
	s.fill("EC"+FilesSuffix, func(piece *store.Piece) error {
		for _, name := range names {
			require.NoError(t, piece.AddFile(t.Context(), AsStored("TMP_2M", name, 5), strings.NewReader(name)))
		}
		return storetest.File(t.Context(), "radar/Z9010", midnight, []byte("echo"))(piece)
	})
	assert.Len(t, s.tree("EC/TMP_2M"), len(names)+1)
	for _, name := range names {
		assert.Equal(t, name, string(s.read("EC/TMP_2M/"+name)))
	}
	assert.Equal(t, "echo", string(s.read(s.tree("EC/radar")[0])))
}
