package stage

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"isotach/internal/buffer"
	"isotach/internal/small"
	"isotach/query/internal/scan"
)

// Task is some work for one worker.
type Task func(*Worker) error

// Job gathers what the stages need while they are prepared for one slab.
type Job struct {
	Ctx context.Context
	// Dry is set if no kernel will run, as for an explanation.
	Dry bool

	// Scans lists all that will be read, before any of it is.
	Scans []*scan.Scan
	// Early tasks run on all cores, before the kernels that were prepared.
	Early []Task
	// Buffers must be released with the slab.
	Buffers []*memory.Buffer
	// FoldsInBatches is set if some kernel is quicker when one worker takes many consecutive chunks, as it reuses their tiles.
	FoldsInBatches bool

	shared []*sharedKernel
	held   tilesHeld
	// coordinates lists those prepared so far, such as lat, for reuse. remembered counts the values that they may cache.
	coordinates []*coordinateRows
	remembered  int
}

// allocate returns room for n values, until the slab is released.
func (j *Job) allocate(n int) []float32 {
	if j.Dry {
		return nil
	}
	j.Buffers = append(j.Buffers, buffer.New(n*arrow.Float32SizeBytes))
	return arrow.GetData[float32](j.Buffers[len(j.Buffers)-1].Bytes())
}

// addScan notes some fields that a kernel will read together.
func (j *Job) addScan(f *scan.Scan) {
	j.Scans = append(j.Scans, f)
	j.held.fields, j.held.bytes = j.held.fields+len(f.Fields), j.held.bytes+f.MapTileBytes()
}

// share prepares a stage that several others may ask for the same selection. Each chunk is then computed once.
func (j *Job) share(s Stage, want Selection) (*sharedKernel, error) {
	for _, known := range slices.Backward(j.shared) {
		if known.stage == s && known.want.equal(&want) {
			return known, nil
		}
	}
	k, err := s.Prepare(j, want)
	if err != nil {
		return nil, err
	}
	j.shared = append(j.shared, &sharedKernel{k, s, want})
	return j.shared[len(j.shared)-1], nil
}

// sharedKernel caches, in each worker, the last chunk that it has computed.
type sharedKernel struct {
	Kernel
	stage Stage
	want  Selection
}

// values returns the values of a chunk, of which there are size. The caller must not change them.
func (k *sharedKernel) values(w *Worker, chunk, size int) ([]float32, error) {
	kept := w.keep(k)
	if kept.chunks.Len() == 0 || kept.chunks.From != chunk {
		if err := w.Eval(k.Kernel, chunk, small.Resize(&kept.values, size)); err != nil {
			return nil, err
		}
		kept.chunks = small.Interval{From: chunk, To: chunk + 1}
	}
	return kept.values, nil
}

func (k *sharedKernel) Eval(w *Worker, chunk int, dst []float32) error {
	values, err := k.values(w, chunk, len(dst))
	copy(dst, values)
	return err
}
