package export

import (
	"bytes"
	"context"
	"io"
	"path"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/store/storetest"
)

// forgetful knows which files a power cut could take, and fails a test if another would outlast one that it needs.
type forgetful struct {
	Destination
	t        *testing.T
	mutex    sync.Mutex
	unsynced map[string]string // by folder
}

func (f *forgetful) Create(ctx context.Context, name string, content io.Reader) error {
	whole, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for folder, lost := range f.unsynced {
		assert.False(f.t, name == successName || lost == manifestName || folder == path.Dir(name), "%s may outlast %s", name, lost)
	}
	f.unsynced[path.Dir(name)] = name
	return f.Destination.Create(ctx, name, bytes.NewReader(whole))
}

func (f *forgetful) Sync(ctx context.Context, folders ...string) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, folder := range folders {
		delete(f.unsynced, path.Clean(folder))
	}
	return f.Destination.Sync(ctx, folders...)
}

func TestAPowerCutLeavesNoGap(t *testing.T) {
	st := fill(t, storetest.Open(t), 0)
	for _, keys := range [][]string{nil, {"member"}} {
		to := &forgetful{Destination: newFolder(t), t: t, unsynced: map[string]string{}}
		progress, err := runSmall(t.Context(), st, ask(t, `"run": "all"`), to, keys...)
		require.NoError(t, err)
		require.Greater(t, progress.Files, int64(len(exportedRows(t, to))), "some partition has several files")
		require.Empty(t, to.unsynced)
	}
}
