package ingest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"isotach/fault"
	"isotach/ingest/grib/gribtest"
)

func TestNoPackedFieldOfTheCorpusIsKeptAsFloats(t *testing.T) {
	corpus := os.Getenv("ISOTACH_CORPUS")
	if corpus == "" || testing.Short() {
		t.Skip("it takes seconds, and needs ISOTACH_CORPUS to name a folder of real files")
	}
	gribtest.Need(t)
	var paths []string
	for _, folder := range []string{"timing", "formats", "formats/derived"} {
		found, err := filepath.Glob(filepath.Join(corpus, folder, "*.grib*"))
		require.NoError(t, err)
		paths = append(paths, found...)
	}
	// Through the dispatcher, since Files would refuse this mixture of models.
	workers := newPool(plainWorker, 2, time.Minute)
	defer workers.close()
	tasks := make(chan *task, 4)
	go (&dispatcher{workers: workers, tasks: tasks}).run(t.Context(), findInputs(paths).inputs)
	fields := 0
	for task := range tasks {
		for r := range task.results {
			if r.err != nil {
				assert.Equal(t, fault.Unsupported, fault.KindOf(r.err), "%s: %v", task.origin, r.err)
				continue
			}
			fields++
			// The sub-area is packed in 48 bits, far finer than float32.
			holdsFloats := strings.Contains(task.origin, "ieee") || strings.Contains(task.origin, "reduced_subarea")
			assert.False(t, r.encoded.Coding.IsFloat() && !holdsFloats, task.origin)
			r.release()
		}
	}
	assert.Greater(t, fields, 1500)
}
