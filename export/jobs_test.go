package export

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/store"
	"isotach/store/storetest"
)

func newJobs(t *testing.T, st *store.Store, allowed ...Destination) *Jobs {
	jobs := NewJobs(st, allowed, slog.New(slog.DiscardHandler))
	t.Cleanup(jobs.Close)
	return jobs
}

func awaitJob(t *testing.T, jobs *Jobs, id string) Status {
	status, err := jobs.Status(t.Context(), id, time.Minute)
	require.NoError(t, err)
	return status
}

func TestJobsWriteOnlyWhereTheyAreAllowed(t *testing.T) {
	st, top := fill(t, storetest.Open(t), 0), t.TempDir()
	allowed, outside := filepath.Join(top, "out"), filepath.Join(top, "outside")
	require.NoError(t, os.Mkdir(allowed, 0o777))
	require.NoError(t, os.Mkdir(outside, 0o777))
	require.NoError(t, os.Symlink(outside, filepath.Join(allowed, "link")))
	require.NoError(t, os.Symlink("../outside/new", filepath.Join(allowed, "dangling")))
	root, err := Folder(allowed)
	require.NoError(t, err)

	_, err = newJobs(t, st).Start(t.Context(), ask(t, ""), allowed+"/a", Options{})
	assert.ErrorContains(t, err, "--export-to")
	jobs := newJobs(t, st, root)
	for _, to := range []string{
		"", "/", "a", "out/a", outside, outside + "/a", "file://" + allowed + "/a", allowed + "/..", allowed + "/../outside", allowed + "/a/../../outside",
		allowed + "//", allowed + "//a", allowed + "/.", allowed + `/..\outside`, allowed + "/%2e%2e/a", allowed + "/a?endpoint=x", allowed + "/a\x00",
		allowed + "/link", allowed + "/link/a", allowed + "/dangling",
	} {
		_, err := jobs.Start(t.Context(), ask(t, ""), to, Options{})
		assert.Equal(t, fault.Invalid, fault.KindOf(err), "%q: %v", to, err)
	}
	for folder, entries := range map[string]int{top: 2, allowed: 2, outside: 0} {
		found, err := os.ReadDir(folder)
		require.NoError(t, err)
		assert.Len(t, found, entries, folder)
	}

	started, err := jobs.Start(t.Context(), ask(t, ""), allowed+"/a/b/", Options{})
	require.NoError(t, err)
	status := awaitJob(t, jobs, started.Job)
	assert.Equal(t, Done, status.State)
	assert.Equal(t, allowed+"/a/b", status.To)
	assert.EqualValues(t, (members*leads-1)*planeRows, status.Rows)
	requireRows(t, wantedRows(t, st, ask(t, ""), unpartitioned), exportedRows(t, root.Below("a/b")))
}

// stalling is a destination that takes no data file until it is opened.
type stalling struct {
	Destination
	reached, open chan struct{}
}

func (s stalling) Below(name string) Destination {
	s.Destination = s.Destination.Below(name)
	return s
}

func (s stalling) Create(ctx context.Context, name string, content io.Reader) error {
	if strings.HasSuffix(name, ".parquet") {
		s.reached <- struct{}{}
		select {
		case <-s.open:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return s.Destination.Create(ctx, name, content)
}

func TestJobsQueueAndCanBeCancelledAndRunAgain(t *testing.T) {
	st := fill(t, storetest.Open(t), 0)
	root := stalling{newFolder(t), make(chan struct{}, 2*maxUnfinished), make(chan struct{})}
	jobs := newJobs(t, st, root)
	start := func(number int) (Status, error) {
		return jobs.Start(t.Context(), ask(t, `"lead": 0`), fmt.Sprint(root, "/", number), Options{})
	}
	var ids []string
	for number := range maxUnfinished {
		status, err := start(number)
		require.NoError(t, err)
		if ids = append(ids, status.Job); number < jobsAtOnce {
			<-root.reached
		}
	}
	_, err := start(maxUnfinished)
	assert.Equal(t, fault.Unavailable, fault.KindOf(err))
	_, err = start(0)
	assert.ErrorContains(t, err, ids[0])
	_, err = jobs.Cancel(t.Context(), "unknown")
	assert.Equal(t, fault.NotFound, fault.KindOf(err))

	for _, c := range []struct {
		number int
		state  State
	}{{jobsAtOnce, Queued}, {0, Running}} {
		status, err := jobs.Status(t.Context(), ids[c.number], 0)
		require.NoError(t, err)
		assert.Equal(t, c.state, status.State)
		status, err = jobs.Cancel(t.Context(), ids[c.number])
		require.NoError(t, err)
		assert.Equal(t, Canceled, status.State)
		assert.Equal(t, fault.Canceled, fault.KindOf(status.Err()))
		assert.NotContains(t, filesIn(t, root.Below(fmt.Sprint(c.number))), successName)
	}

	close(root.open)
	again, err := start(0)
	require.NoError(t, err)
	assert.Equal(t, Done, awaitJob(t, jobs, again.Job).State)
	status, err := jobs.Cancel(t.Context(), again.Job)
	require.NoError(t, err)
	assert.Equal(t, Done, status.State, "cancelling what has ended changes nothing")
}

func TestClosingStopsTheJobs(t *testing.T) {
	root := stalling{newFolder(t), make(chan struct{}, 1), nil}
	jobs := newJobs(t, fill(t, storetest.Open(t), 0), root)
	started, err := jobs.Start(t.Context(), ask(t, ""), root.String(), Options{})
	require.NoError(t, err)
	<-root.reached
	jobs.Close()
	assert.ErrorContains(t, awaitJob(t, jobs, started.Job).Err(), "the gateway is stopping")
	_, err = jobs.Start(t.Context(), ask(t, ""), root.String(), Options{})
	assert.Equal(t, fault.Unavailable, fault.KindOf(err))
}
