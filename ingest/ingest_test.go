package ingest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/ingest/grib/gribtest"
	"isotach/ingest/source"
	"isotach/tiling"
)

// troubled is a real decoder, but crashes on a field at lead 66 h and hangs on one at 99 h.
type troubled struct{ source.Decoder }

func (d troubled) Decode(file source.File, part []byte) iter.Seq2[*source.Field, error] {
	return func(yield func(*source.Field, error) bool) {
		for f, err := range d.Decoder.Decode(file, part) {
			if err == nil && f.Lead == 66*field.Hour {
				_ = syscall.Kill(os.Getpid(), syscall.SIGABRT)
			}
			if err == nil && (f.Lead == 66*field.Hour || f.Lead == 99*field.Hour) {
				time.Sleep(time.Hour)
			}
			yield(f, err)
		}
	}
}

func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "troubled-worker":
		formats[gribFormat].newDecoder = func() source.Decoder { return troubled{&gribDecoder{}} }
		fallthrough
	case "worker":
		if err := Work(); err != nil {
			panic(err)
		}
	default:
		m.Run()
	}
}

var (
	plainWorker    = []string{os.Args[0], "worker"}
	troubledWorker = []string{os.Args[0], "troubled-worker"}
)

type sinkFunc func(field.Header, *grid.Grid, *tiling.Encoded) error

func (f sinkFunc) Add(_ context.Context, h field.Header, g *grid.Grid, e *tiling.Encoded) error {
	return f(h, g, e)
}

type collected struct {
	headers []field.Header
	values  [][]float32
}

func (c *collected) Add(_ context.Context, h field.Header, g *grid.Grid, e *tiling.Encoded) error {
	values := make([]float32, g.Rows()*g.Cols())
	c.headers, c.values = append(c.headers, h), append(c.values, values)
	return tiling.Decode(tiling.NewMap(g.Rows(), g.Cols()), e, values)
}

func (c *collected) leads() (hours []int) {
	for _, h := range c.headers {
		hours = append(hours, int(h.Lead/field.Hour))
	}
	return hours
}

// atLeads returns a message for each lead, whose values count up from it.
func atLeads(t *testing.T, hours ...int) (data []byte) {
	for _, lead := range hours {
		data = append(data, gribtest.Message(t, 2, fmt.Sprint("forecastTime=", lead), gribtest.Ramp(20, float64(lead)))...)
	}
	return data
}

func save(t *testing.T, folder, name string, content ...[]byte) string {
	path := filepath.Join(folder, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, slices.Concat(content...), 0o644))
	return path
}

func TestFieldsArriveInOrderFromFoldersAndPipes(t *testing.T) {
	folder := t.TempDir()
	var many []int
	for lead := range 60 {
		many = append(many, lead)
	}
	save(t, folder, "a.nc", atLeads(t, many...)) // the name does not matter
	save(t, folder, "b/c", atLeads(t, 60))
	skipped := []string{save(t, folder, ".DS_Store", []byte("x")), save(t, folder, "a.nc.idx", []byte("1:0:d=2024013112:TMP"))}
	require.NoError(t, os.Symlink(folder, filepath.Join(folder, "b", "loop")))
	require.NoError(t, os.Symlink(save(t, t.TempDir(), "far", atLeads(t, 61)), filepath.Join(folder, "link")))

	var got collected
	var done []int64
	report, err := Files(t.Context(), []string{folder, "-"}, &got, Options{
		Worker: plainWorker, Workers: 3, Stdin: bytes.NewReader(atLeads(t, 62)),
		Progress: func(bytes, _ int64) { done = append(done, bytes) },
	})
	require.NoError(t, err)
	assert.Equal(t, Report{Files: 4, Bytes: int64(63 * len(atLeads(t, 0))), Fields: 63, HasLeads: true, Skipped: skipped}, report)
	assert.Equal(t, append(many, 60, 61, 62), got.leads())
	for lead, values := range got.values {
		require.Equal(t, float32(lead+19), values[19])
	}
	assert.Equal(t, filepath.Join(folder, "a.nc")+", message 2", got.headers[1].Origin)
	assert.Equal(t, "standard input, message 1", got.headers[62].Origin)
	assert.True(t, slices.IsSorted(done))
}

func TestAnalysisFilesFieldsUnderTheirValidTime(t *testing.T) {
	rain := gribtest.Message(t, 1, "table2Version=128 indicatorOfParameter=228 timeRangeIndicator=4 P1=12 P2=13", nil)
	var got collected
	_, err := Files(t.Context(), []string{"-"}, &got, Options{Worker: plainWorker, Stdin: bytes.NewReader(rain), Settings: source.Settings{Analysis: true}})
	require.NoError(t, err)
	assert.Equal(t, "2024-02-01T01:00:00Z", got.headers[0].Run.String())
	assert.Equal(t, field.Step{Period: field.Hour}, got.headers[0].Step)
}

func TestBadInputNamesTheFileAndTheCause(t *testing.T) {
	folder, good := t.TempDir(), atLeads(t, 0)
	require.NoError(t, os.Mkdir(filepath.Join(folder, "bare"), 0o755))
	otherGrid := gribtest.Message(t, 2, "forecastTime=6 latitudeOfFirstGridPointInDegrees=51.0 latitudeOfLastGridPointInDegrees=48.0", nil)

	for _, c := range []struct {
		path  string
		kind  fault.Kind
		cause string
	}{
		{filepath.Join(folder, "absent"), fault.NotFound, "no such file"},
		{filepath.Join(folder, "bare"), fault.Invalid, "no files"},
		{save(t, folder, "alone.idx", good), fault.Invalid, "only hidden files, indexes and stores"},
		{save(t, folder, "empty"), fault.Invalid, "it is empty"},
		{save(t, folder, "text", []byte("GRIB is a format")), fault.Invalid, "not a GRIB file"},
		{save(t, folder, "page", []byte("<html>404")), fault.Unsupported, "web page"},
		{save(t, folder, "short", good, good[:100]), fault.Invalid, "message 2, at byte"},
		{save(t, folder, "grids", good, otherGrid), fault.Conflict, "mixes grids"},
		{save(t, folder, "centres", good, gribtest.Message(t, 2, "centre=7 forecastTime=6", nil)), fault.Conflict, "mixes centres"},
	} {
		_, err := Files(t.Context(), []string{c.path}, &collected{}, Options{Worker: plainWorker, Workers: 1})
		assert.ErrorContains(t, err, c.path)
		assert.ErrorContains(t, err, c.cause)
		assert.Equal(t, c.kind, fault.KindOf(err), c.path)
	}
}

func TestKeepGoingSurvivesCrashesHangsAndDamage(t *testing.T) {
	folder := t.TempDir()
	save(t, folder, "a", atLeads(t, 1, 66, 2, 99, 3), atLeads(t, 4)[:90], atLeads(t, 5))
	save(t, folder, "b", []byte("notes"))
	save(t, folder, "c", atLeads(t, 6))
	var got collected
	var failures []string
	report, err := Files(t.Context(), []string{folder}, &got, Options{
		Worker: troubledWorker, Patience: 5 * time.Second, KeepGoing: func(_ string, err error) { failures = append(failures, err.Error()) },
	})
	require.NoError(t, err)
	assert.Equal(t, []int{1, 2, 3, 5, 6}, got.leads())
	assert.Equal(t, 4, report.Failures)
	require.Len(t, failures, 4)
	assert.Contains(t, failures[0], "a, message 2: the decoder crashed on it (SIGABRT")
	assert.Contains(t, failures[1], "a, message 4: the decoder hung")
	assert.Contains(t, failures[2], "a: message 6")
	assert.Contains(t, failures[3], "b: it is not a GRIB file")
}

// Flipped bytes reach ecCodes' own checks, assertions and wild reads.
func TestDamagedMessagesNeverEndTheIngest(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var input []byte
	for _, packing := range []string{"simple", "complex_spatial_differencing", "jpeg", "png", "ccsds"} {
		good := gribtest.Message(t, 2, "Nj=40 latitudeOfLastGridPointInDegrees=11.0 | packingType=grid_"+packing, nil)
		for range 8 {
			bad := slices.Clone(good)
			bad[len(bad)-5-random.IntN(len(bad)-150)] ^= byte(1 + random.IntN(255))
			input = append(input, bad...)
		}
	}
	var got collected
	report, err := Files(t.Context(), []string{"-"}, &got, Options{
		Worker: plainWorker, Stdin: bytes.NewReader(append(input, gribtest.Message(t, 2, "dataDate=20240201 forecastTime=7", nil)...)), KeepGoing: func(string, error) {},
	})
	require.NoError(t, err)
	assert.Equal(t, 41, report.Fields+report.Failures)
	assert.NotZero(t, report.Failures)
	assert.Equal(t, 7, got.leads()[report.Fields-1])
}

func TestTroubleBeyondOneFieldStopsKeepGoing(t *testing.T) {
	path := save(t, t.TempDir(), "a", atLeads(t, 1, 2))
	options := Options{Worker: plainWorker, KeepGoing: func(_ string, err error) { t.Error("kept going after", err) }}
	full := sinkFunc(func(field.Header, *grid.Grid, *tiling.Encoded) error { return fault.NoSpace.Errorf("the disk is full") })
	_, err := Files(t.Context(), []string{path}, full, options)
	assert.EqualError(t, err, path+", message 1: the disk is full")

	t.Setenv("ISOTACH_ECCODES", filepath.Join(t.TempDir(), "libeccodes.so"))
	_, err = Files(t.Context(), []string{path}, &collected{}, options)
	assert.ErrorContains(t, err, "pip install eccodeslib")
	assert.Equal(t, fault.Unavailable, fault.KindOf(err))
}

func TestCancelingStopsAHungWorkerAndASilentPipe(t *testing.T) {
	silent, feeder := io.Pipe()
	defer feeder.Close()
	for _, paths := range [][]string{{save(t, t.TempDir(), "a", atLeads(t, 1, 99))}, {save(t, t.TempDir(), "a", atLeads(t, 1)), "-"}} {
		ctx, cancel := context.WithCancel(t.Context())
		sink := sinkFunc(func(field.Header, *grid.Grid, *tiling.Encoded) error {
			time.AfterFunc(100*time.Millisecond, cancel)
			return nil
		})
		_, err := Files(ctx, paths, sink, Options{Worker: troubledWorker, Workers: 1, Stdin: silent, Patience: time.Hour})
		assert.ErrorContains(t, err, "interrupted")
		assert.Equal(t, fault.Canceled, fault.KindOf(err))
		cancel()
	}
}

func TestPoolKeepsToItsBudget(t *testing.T) {
	data := atLeads(t, 0)
	p := newPool(plainWorker, 4, time.Minute)
	defer p.close()
	var running sync.WaitGroup
	for _, megabytes := range []int64{1, 100, 100, 100, 300, 300, 300, 2000, 1, 700, 1} {
		w, err := p.acquire(t.Context(), megabytes<<20)
		require.NoError(t, err)
		p.mu.Lock()
		assert.True(t, p.memory <= defaultBudget || p.busy == 1 && len(p.idle) == 0, "%d bytes for %d workers", p.memory, p.busy)
		p.mu.Unlock()
		running.Go(func() {
			part := source.Part{Data: data, Memory: megabytes << 20}
			assert.NoError(t, p.run(t.Context(), w, request{Format: gribFormat}, source.File{}, part, func(r *result) { assert.NoError(t, r.err) }))
		})
	}
	running.Wait()
}

// BenchmarkFiles reads the files that ISOTACH_BENCH_INPUT names, and drops the fields.
func BenchmarkFiles(b *testing.B) {
	path := os.Getenv("ISOTACH_BENCH_INPUT")
	if path == "" {
		b.Skip("ISOTACH_BENCH_INPUT names no file or folder")
	}
	drop := sinkFunc(func(field.Header, *grid.Grid, *tiling.Encoded) error { return nil })
	for b.Loop() {
		report, err := Files(b.Context(), []string{path}, drop, Options{Worker: plainWorker})
		require.NoError(b, err)
		b.SetBytes(report.Bytes)
	}
}
