package export

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/field"
	"isotach/query"
	"isotach/store"
	"isotach/store/storetest"
)

const (
	firstRun       field.Time = 1798761600 // 2027-01-01
	gridRows                  = 19
	gridCols                  = 36
	planeRows                 = gridRows * gridCols
	members, leads            = 3, 4
)

// forecast is one run of three members by four leads, with holes in each field and without one field.
func forecast(t *testing.T, run field.Time, revision int) (fields []storetest.Field) {
	for member := range field.Member(members) {
		for lead := range field.Seconds(leads) {
			key := field.Key{Run: run, Member: member, Step: field.Step{Lead: 6 * lead * field.Hour}}
			f := storetest.Sample(storetest.Grid(t, gridRows, gridCols), storetest.Surface("t2m", "K"), key, revision)
			f.Values[5], f.Values[100+lead] = float32(math.NaN()), float32(math.NaN())
			if member != 1 || lead != 2 {
				fields = append(fields, f)
			}
		}
	}
	return fields
}

// fill gives a store the dataset "ens", with two runs.
func fill(t *testing.T, st *store.Store, revision int) *store.Store {
	storetest.Write(t, st, "ens", store.WriteOptions{}, append(forecast(t, firstRun, revision), forecast(t, firstRun.Add(12*field.Hour), revision)...)...)
	return st
}

// ask makes a request for t2m of "ens", with further keys as JSON.
func ask(t *testing.T, keys string) *query.Request {
	request, err := query.ParseRequest([]byte(strings.Replace(`{"dataset": "ens", "variables": "t2m", `+keys+`}`, ", }", "}", 1)))
	require.NoError(t, err)
	return request
}

func newFolder(t *testing.T) Destination {
	to, err := Folder(filepath.Join(t.TempDir(), "out"))
	require.NoError(t, err)
	return to
}

// tinyLimits make a small export take every path that a large one does.
var tinyLimits = limits{planeRows: 300, maxRows: 1000, maxBytes: 16 << 10, gathering: 24 << 10, encoding: 16 << 10, spooledBytes: 48 << 10, spooledChunks: 400}

// runSmall runs an export whose files hold a few planes each.
func runSmall(ctx context.Context, st *store.Store, request *query.Request, to Destination, partitionBy ...string) (Progress, error) {
	e, err := Prepare(ctx, st, request, to, Options{PartitionBy: partitionBy})
	if err != nil {
		return Progress{}, err
	}
	e.limits, e.fileBytes = tinyLimits, 8<<10
	err = e.Run(ctx)
	return e.Progress(), err
}

// wantedRows returns a request's rows as text, in order, by the folder that they belong in.
func wantedRows(t *testing.T, st *store.Store, request *query.Request, folderOf func(row map[string]string) string) map[string][]string {
	plan, err := query.New(st).Plan(t.Context(), request)
	require.NoError(t, err)
	rows := map[string][]string{}
	require.NoError(t, plan.Stream(t.Context(), func(batch arrow.RecordBatch) error {
		for i := range int(batch.NumRows()) {
			row := map[string]string{}
			for k, column := range batch.Columns() {
				if row[batch.ColumnName(k)] = "null"; column.IsValid(i) {
					row[batch.ColumnName(k)] = fmt.Sprint(column.GetOneForMarshal(i))
				}
				if times, isTime := column.(*array.Timestamp); isTime {
					row[batch.ColumnName(k)] = fmt.Sprint(int64(times.Value(i)))
				}
			}
			folder := folderOf(row)
			rows[folder] = append(rows[folder], fmt.Sprint(row))
		}
		return nil
	}))
	return rows
}

func unpartitioned(map[string]string) string { return "." }

// by moves columns that are not times from a row into its folder.
func by(keys ...string) func(map[string]string) string {
	return func(row map[string]string) (folder string) {
		for _, key := range keys {
			folder = path.Join(folder, key+"="+row[key])
			delete(row, key)
		}
		return path.Clean(folder)
	}
}

// filesIn returns the contents of every file in a folder.
func filesIn(t *testing.T, to Destination) map[string]string {
	files, root := map[string]string{}, os.DirFS(to.String())
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = fs.ReadFile(root, name)
			files[name] = string(content)
		}
		return err
	}))
	return files
}

func dataFiles(files map[string]string) (names []string) {
	for name := range files {
		if strings.HasSuffix(name, ".parquet") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func openParquet(t *testing.T, content string) *parquet.File {
	file, err := parquet.OpenFile(strings.NewReader(content), int64(len(content)))
	require.NoError(t, err)
	return file
}

// exportedRows reads an export with parquet-go's reader, into the form of wantedRows.
func exportedRows(t *testing.T, to Destination) map[string][]string {
	rows, files := map[string][]string{}, filesIn(t, to)
	for _, name := range dataFiles(files) {
		file := openParquet(t, files[name])
		reader := parquet.NewReader(file)
		for one := make([]parquet.Row, 1); ; {
			n, err := reader.ReadRows(one)
			if n == 0 {
				require.ErrorIs(t, err, io.EOF)
				break
			}
			row := map[string]string{}
			for i, value := range one[0] {
				text := value.String()
				if value.IsNull() {
					text = "null"
				} else if value.Kind() == parquet.Double {
					text = fmt.Sprint(value.Double())
				}
				row[file.Schema().Fields()[i].Name()] = text
			}
			rows[path.Dir(name)] = append(rows[path.Dir(name)], fmt.Sprint(row))
		}
	}
	return rows
}

// requireRows keeps a failure's message short.
func requireRows(t *testing.T, want, got map[string][]string) {
	t.Helper()
	require.NotEmpty(t, want)
	for folder, rows := range want {
		require.Equal(t, len(rows), len(got[folder]), "rows in %s", folder)
		for i, row := range rows {
			if row != got[folder][i] {
				require.Equal(t, row, got[folder][i], "row %d in %s", i, folder)
			}
		}
	}
	require.Equal(t, len(want), len(got), "folders")
}

var errBroken = fault.Unavailable.Errorf("the destination broke")

// failing is a destination that breaks for good after some files.
type failing struct {
	Destination
	left *atomic.Int64
	// lands has the file that fails appear all the same, as when an answer is lost.
	lands bool
}

func failAfter(to Destination, files int64, lands bool) failing {
	f := failing{to, new(atomic.Int64), lands}
	f.left.Store(files)
	return f
}

func (f failing) Create(ctx context.Context, name string, content io.Reader) error {
	// Files start side by side, and only reach their ends in order.
	whole, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	content = bytes.NewReader(whole)
	switch left := f.left.Add(-1); {
	case left >= 0:
		return f.Destination.Create(ctx, name, content)
	case left == -1 && f.lands:
		return errors.Join(errBroken, f.Destination.Create(ctx, name, content))
	}
	return f.Destination.Create(ctx, name, io.MultiReader(io.LimitReader(content, 50), brokenReader{}))
}

type brokenReader struct{}

func (brokenReader) Read([]byte) (int, error) { return 0, errBroken }
