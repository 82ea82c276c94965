package server

import (
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/export"
	"isotach/fault"
	"isotach/query"
	"isotach/query/request"
	"isotach/store"
	"isotach/store/storetest"
)

func TestExportJobs(t *testing.T) {
	st, folder := storetest.Open(t), t.TempDir()
	first := header(firstRun, 6)
	storetest.Write(t, st, "gfs", store.WriteOptions{}, storetest.Sample(storetest.Grid(t, 5, 8), first.Variable, first.Key, 0))
	asked := &query.Request{Dataset: []string{"gfs"}, Variables: request.Names("t2m")}
	_, err := serve(t, st, Options{}).StartExport(t.Context(), asked, folder, export.Options{})
	assert.Equal(t, fault.Unsupported, fault.KindOf(err))

	allowed, err := export.Folder(folder)
	require.NoError(t, err)
	jobs := export.NewJobs(st, []export.Destination{allowed}, slog.Default())
	t.Cleanup(jobs.Close)
	g := serve(t, st, Options{Exporter: jobs})

	started, err := g.StartExport(t.Context(), asked, folder+"/a", export.Options{PartitionBy: []string{"lead_hours"}})
	require.NoError(t, err)
	ended, err := g.AwaitExport(t.Context(), started.Job, func(export.Status) {})
	require.NoError(t, err)
	assert.Equal(t, export.Done, ended.State)
	assert.EqualValues(t, 5*8, ended.Rows)
	assert.DirExists(t, filepath.Join(folder, "a", "lead_hours=6"))
	status, err := g.ExportStatus(t.Context(), started.Job)
	require.NoError(t, err)
	assert.Equal(t, ended, status)
	status, err = g.CancelExport(t.Context(), started.Job)
	require.NoError(t, err)
	assert.Equal(t, ended, status)

	_, err = g.StartExport(t.Context(), asked, folder+"/b", export.Options{FileSize: "1"})
	assert.Equal(t, "file_size", fault.KeyOf(err))
	_, err = g.ExportStatus(t.Context(), "unknown")
	assert.Equal(t, fault.NotFound, fault.KindOf(err))
}
