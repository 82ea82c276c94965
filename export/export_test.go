package export

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/query"
	"isotach/store"
	"isotach/store/storetest"
)

const sites = `"points": {"lat": [10, 10, -33.3, 10], "lon": [5, 7.5, 151, 5], "id": ["a", "b", "c", "d"]}`

func TestEveryKindOfRequestReadsBack(t *testing.T) {
	st := fill(t, storetest.Open(t), 0)
	single := storetest.Sample(storetest.Grid(t, gridRows, gridCols), storetest.Surface("t2m", "K"), field.Key{Run: firstRun, Member: field.NoMember}, 0)
	storetest.Write(t, st, "det", store.WriteOptions{}, single)
	for _, c := range []struct{ keys, by string }{
		{`"run": "all"`, ""},
		{`"run": "all"`, "lead_hours"},
		{``, "member lead_hours"},
		{``, "lead_hours member"},
		{`"run": "best", "box": [-30, -20, 40, 60]`, "member"},
		{`"ensemble": ["mean", "q90"], "min_members": 2`, "lead_hours"},
		{`"run": "all", ` + sites, ""},
		{`"run": "all", ` + sites, "point"},
		{`"points": [[1, 2], [3, 4]], "over": "12h:max"`, "point member"},
		{`"areas": {"box": "POLYGON((0 0,40 0,40 40,0 40,0 0))"}`, "area"},
		{`"dataset": ["ens", "det"], ` + sites, ""},
		{`"dataset": ["ens", "det"]`, "dataset lead_hours"},
		{`"dataset": ["ens", "det"], "only": "det"`, "lead_hours"},
		{`"verify": {"observations": {"lat": [1], "lon": [2], "time": ["2027-01-01T18:00"], "t2m": [3]}}`, "lead_hours"},
	} {
		t.Run(c.keys+" by "+c.by, func(t *testing.T) {
			to, keys := newFolder(t), strings.Fields(c.by)
			progress, err := runSmall(t.Context(), st, ask(t, c.keys), to, keys...)
			require.NoError(t, err)
			got := exportedRows(t, to)
			requireRows(t, wantedRows(t, st, ask(t, c.keys), by(keys...)), got)

			files := filesIn(t, to)
			counted := Progress{Snapshot: progress.Snapshot, RowsExpected: progress.RowsExpected, RowsRead: progress.Rows}
			for _, name := range dataFiles(files) {
				counted.Files, counted.Bytes = counted.Files+1, counted.Bytes+int64(len(files[name]))
				counted.Rows += openParquet(t, files[name]).NumRows()
			}
			assert.Equal(t, counted, progress)
			assert.Len(t, files, int(progress.Files)+2)
			assert.Contains(t, files, successName)
		})
	}
}

func run(t *testing.T, st *store.Store, keys string, options Options) map[string]string {
	to := newFolder(t)
	e, err := Prepare(t.Context(), st, ask(t, keys), to, options)
	require.NoError(t, err)
	require.NoError(t, e.Run(t.Context()))
	return filesIn(t, to)
}

func folders(files map[string]string) (all []string) {
	for _, name := range dataFiles(files) {
		all = append(all, path.Dir(name))
	}
	return all
}

func TestPartitionsAreNamedSafelyAndHaveOneFileEach(t *testing.T) {
	st := fill(t, storetest.Open(t), 0)
	odd := storetest.Sample(storetest.Grid(t, gridRows, gridCols), storetest.Surface("t2m", "K"),
		field.Key{Run: firstRun.Add(1800), Member: field.NoMember, Step: field.Step{Lead: 905}}, 0)
	storetest.Write(t, st, "det", store.WriteOptions{}, odd)
	for _, c := range []struct{ keys, by, want string }{
		{`"run": "all"`, "run", "run=20270101T00 run=20270101T12"},
		{`"run": "all"`, "valid_date", "valid_date=2027-01-01 valid_date=2027-01-02"},
		{`"run": "all", "lead": 6`, "run_date valid_time", "run_date=2027-01-01/valid_time=20270101T06 run_date=2027-01-01/valid_time=20270101T18"},
		{`"run": "all"`, "member", "member=0 member=1 member=2"},
		{`"dataset": "det"`, "run valid_time", "run=20270101T0030/valid_time=20270101T004505"},
		{`"dataset": ["det", "ens"], "lead": "0..1"`, "member", "member=0 member=1 member=2 member=__HIVE_DEFAULT_PARTITION__"},
		{`"points": {"lat": [1, 2, 3], "lon": [1, 2, 3], "id": ["../../x", "a=b: 100%", "武汉"]}`, "point", "point=..%2F..%2Fx point=a%3Db%3A%20100%25 point=武汉"},
	} {
		assert.Equal(t, strings.Fields(c.want), folders(run(t, st, c.keys, Options{PartitionBy: strings.Fields(c.by)})), c)
	}
}

func TestOnlyKeysThatNeverReturnLead(t *testing.T) {
	st := fill(t, storetest.Open(t), 0)
	for _, c := range []struct{ keys, by, want string }{
		{`"run": "all"`, "member run", "run member"},
		{`"run": "all"`, "member", ""},
		{`"run": "all"`, "run_date member", "run_date"},
		{`"run": "all"`, "valid_date", ""},
		{``, "lead_hours", ""},
		{`"member": 0`, "valid_date", "valid_date"},
		{`"run": "best"`, "valid_time member", "valid_time member"},
	} {
		e, err := Prepare(t.Context(), st, ask(t, c.keys), newFolder(t), Options{PartitionBy: strings.Fields(c.by)})
		require.NoError(t, err)
		var leading []string
		for _, k := range e.layout.leading {
			leading = append(leading, k.name)
		}
		assert.Equal(t, c.want, strings.Join(leading, " "), c)
	}
}

func TestFilesFillUpToTheirSizeWithAPlaneInEachRowGroup(t *testing.T) {
	const size = 64 << 10
	st, to := fill(t, storetest.Open(t), 0), newFolder(t)
	e, err := Prepare(t.Context(), st, ask(t, `"run": "all", "variables": {"a": "t2m", "b": "t2m*1.1", "c": "sqrt(t2m)"}`), to, Options{FileSize: "64KiB"})
	require.NoError(t, err)
	e.limits.planeRows = planeRows / 2
	require.NoError(t, e.Run(t.Context()))
	files := filesIn(t, to)
	names := dataFiles(files)
	require.Greater(t, len(names), 1)
	for i, name := range names {
		assert.LessOrEqual(t, len(files[name]), size)
		assert.True(t, i == len(names)-1 || len(files[name]) > size*2/3, "%s has %d bytes", name, len(files[name]))
		for _, group := range openParquet(t, files[name]).RowGroups() {
			assert.EqualValues(t, planeRows, group.NumRows())
		}
	}
}

func TestNoRowsStillGiveTheColumns(t *testing.T) {
	files := run(t, fill(t, storetest.Open(t), 0), `"member": 1, "lead": 12`, Options{})
	require.Len(t, dataFiles(files), 1)
	file := openParquet(t, files[dataFiles(files)[0]])
	assert.Zero(t, file.NumRows())
	assert.Len(t, file.Schema().Fields(), 7)
}

func TestAnExportBrokenAtAnyFileIsFinishedOnItsOwnSnapshot(t *testing.T) {
	for _, keys := range [][]string{nil, {"lead_hours"}, {"member"}} {
		st := fill(t, storetest.Open(t), 0)
		request := ask(t, `"box": [0, -90, 170, 90]`)
		want := wantedRows(t, st, request, by(keys...))
		whole, err := runSmall(t.Context(), st, request, newFolder(t), keys...)
		require.NoError(t, err)
		require.Greater(t, whole.Files, int64(3))

		var broken []Destination
		for files := range whole.Files + 1 {
			to := newFolder(t)
			_, err := runSmall(t.Context(), st, request, failAfter(to, 1+files, files%2 == 1 && files < whole.Files), keys...)
			require.ErrorIs(t, err, errBroken)
			require.NotContains(t, filesIn(t, to), successName)
			exportedRows(t, to) // every file that is there is whole
			broken = append(broken, to)
		}
		storetest.Write(t, st, "ens", store.WriteOptions{}, forecast(t, firstRun.Add(24*field.Hour), 1)...)
		for _, to := range broken {
			before := filesIn(t, to)
			progress, err := runSmall(t.Context(), st, request, to, keys...)
			require.NoError(t, err)
			requireRows(t, want, exportedRows(t, to))
			assert.Equal(t, len(before) > 1, progress.RowsKept > 0)
			before[manifestName] = ""
			assert.Subset(t, filesIn(t, to), before)
		}
	}
}

func TestRacingAttemptsWriteEachRowOnce(t *testing.T) {
	st, request := fill(t, storetest.Open(t), 0), ask(t, `"run": "all"`)
	want := wantedRows(t, st, request, by("lead_hours"))
	for range 3 {
		to := newFolder(t)
		var attempts sync.WaitGroup
		for i := range int64(3) {
			e, err := Prepare(t.Context(), st, request, to, Options{PartitionBy: []string{"lead_hours"}})
			require.NoError(t, err)
			e.limits, e.fileBytes = tinyLimits, (1+i)<<12 // so that they disagree on where files end
			attempts.Go(func() { _ = e.Run(t.Context()) })
		}
		attempts.Wait()
		_, err := runSmall(t.Context(), st, request, to, "lead_hours")
		require.NoError(t, err)
		requireRows(t, want, exportedRows(t, to))
	}
}

func put(t *testing.T, to Destination, name, content string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(to.String(), name)), 0o777))
	require.NoError(t, os.WriteFile(filepath.Join(to.String(), name), []byte(content), 0o666))
}

func TestRefusalsChangeNothing(t *testing.T) {
	var clock storetest.Clock
	st := fill(t, storetest.OpenFolder(t, t.TempDir(), store.Options{Now: clock.Now}), 0)
	request := ask(t, `"run": "all"`)
	begun := func() Destination {
		to := newFolder(t)
		_, err := runSmall(t.Context(), st, request, failAfter(to, 4, false))
		require.ErrorIs(t, err, errBroken)
		return to
	}
	refused := func(kind fault.Kind, why string, st *store.Store, request *query.Request, to Destination, keys ...string) {
		t.Helper()
		before := filesIn(t, to)
		_, err := runSmall(t.Context(), st, request, to, keys...)
		assert.Equal(t, kind, fault.KindOf(err))
		assert.ErrorContains(t, err, why)
		assert.True(t, maps.Equal(before, filesIn(t, to)), "the destination has changed")
	}

	for _, name := range []string{"notes.txt", "deep/part-00000.parquet", successName, manifestName} {
		to := newFolder(t)
		put(t, to, name, "mine")
		refused(fault.Conflict, name, st, request, to)
	}
	refused(fault.Conflict, "another request", st, ask(t, `"run": "all", "member": 0`), begun())
	refused(fault.Conflict, "other partitions", st, request, begun(), "member")
	refused(fault.Conflict, "other data", fill(t, storetest.Open(t), 1), request, begun())

	to := begun()
	require.NoError(t, os.Remove(filepath.Join(to.String(), dataFiles(filesIn(t, to))[1])))
	refused(fault.Conflict, "lost files", st, request, to)
	to = begun()
	put(t, to, slices.Max(dataFiles(filesIn(t, to))), "mine")
	refused(fault.Conflict, "has been changed", st, request, to)

	unfinished, finished := begun(), newFolder(t)
	first, err := runSmall(t.Context(), st, request, finished)
	require.NoError(t, err)
	again, err := runSmall(t.Context(), st, request, failAfter(finished, 0, false))
	require.NoError(t, err)
	first.RowsKept = first.Rows
	assert.Equal(t, first, again)

	receipt := storetest.Write(t, st, "ens", store.WriteOptions{}, forecast(t, firstRun.Add(24*field.Hour), 0)...)
	refused(fault.Conflict, "other data", st, request, finished)
	refused(fault.Conflict, "other data", st, ask(t, `"run": "all", "snapshot": `+fmt.Sprint(receipt.Commit)), unfinished)
	clock.Advance(3 * time.Hour)
	_, err = st.Sweep(t.Context())
	require.NoError(t, err)
	refused(fault.Expired, "unfinished export", st, request, unfinished)
}

func TestAFinishedExportIsKnownByItsFooters(t *testing.T) {
	st := fill(t, storetest.Open(t), 0)
	long := `"points": [` + strings.Repeat("[1.25, 2.5], ", maxQuotedRequest)
	for _, keys := range [][2]string{{`"member": 0`, `"member": 2`}, {long + "[3, 4]]", long + "[3, 5]]"}} {
		to := newFolder(t)
		_, err := runSmall(t.Context(), st, ask(t, keys[0]), to, "lead_hours")
		require.NoError(t, err)
		require.Empty(t, filesIn(t, to)[manifestName])
		_, err = runSmall(t.Context(), st, ask(t, keys[0]), failAfter(to, 0, false), "lead_hours")
		require.NoError(t, err)
		_, err = runSmall(t.Context(), st, ask(t, keys[1]), to, "lead_hours")
		assert.ErrorContains(t, err, "another request")
	}
}

func TestAnExportOfAnEarlierVersionIsFinishedAndKeepsItsManifest(t *testing.T) {
	st, to := fill(t, storetest.Open(t), 0), newFolder(t)
	_, err := Prepare(t.Context(), st, ask(t, ""), to, Options{})
	require.NoError(t, err)
	earlier := strings.Replace(filesIn(t, to)[manifestName], `,"in_footers":true`, "", 1)
	put(t, to, manifestName, earlier)
	for range 2 {
		_, err = runSmall(t.Context(), st, ask(t, ""), to)
		require.NoError(t, err)
		assert.Subset(t, filesIn(t, to), map[string]string{manifestName: earlier, successName: ""})
	}
}

func TestOnlyItsOwnLeftoversAreRemoved(t *testing.T) {
	st, to := fill(t, storetest.Open(t), 0), newFolder(t)
	put(t, to, ".DS_Store", "mine")
	put(t, to, ".part-00000-0123456789ab.parquet.X.tmp", "mine")
	e, err := Prepare(t.Context(), st, ask(t, ""), to, Options{})
	require.NoError(t, err)
	put(t, to, "README", "mine")
	leftover := "." + fileName("", 0, e.manifest.ID) + ".X.tmp"
	put(t, to, leftover, "PAR1")

	_, err = runSmall(t.Context(), st, ask(t, ""), to)
	require.NoError(t, err)
	files := filesIn(t, to)
	assert.NotContains(t, files, leftover)
	assert.Subset(t, files, map[string]string{".DS_Store": "mine", ".part-00000-0123456789ab.parquet.X.tmp": "mine", "README": "mine"})
}

func TestMistakesAreRefusedBeforeAnythingIsCreated(t *testing.T) {
	st := fill(t, storetest.Open(t), 0)
	many := strings.TrimSuffix(strings.Repeat("[1,2],", maxOpenPartitions+1), ",")
	for i, c := range []struct {
		keys    string
		options Options
		kind    fault.Kind
		message string
	}{
		{``, Options{PartitionBy: []string{"lead"}}, fault.Invalid, "run, run_date, member, lead_hours, valid_time, valid_date"},
		{``, Options{PartitionBy: []string{"t2m"}}, fault.Invalid, "partition_by"},
		{``, Options{PartitionBy: []string{"run", "run"}}, fault.Invalid, "twice"},
		{`"points": [` + many + `]`, Options{PartitionBy: []string{"point"}}, fault.TooLarge, "leave out point"},
		{``, Options{FileSize: "128"}, fault.Invalid, "such as 256MB"},
		{``, Options{FileSize: "big"}, fault.Invalid, "file_size"},
		{`"shape": "array"`, Options{}, fault.Invalid, "shape"},
		{`"variables": "t3m"`, Options{}, fault.NotFound, "t3m"},
	} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			to := newFolder(t)
			_, err := Prepare(t.Context(), st, ask(t, c.keys), to, c.options)
			assert.Equal(t, c.kind, fault.KindOf(err))
			assert.ErrorContains(t, err, c.message)
			assert.NoDirExists(t, to.String())
		})
	}
}
