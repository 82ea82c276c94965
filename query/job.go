package query

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// task is some work for one worker.
type task func(*worker) error

// job gathers what the stages need while they are prepared for one slab.
type job struct {
	ctx context.Context
	// dry is set if no kernel will run, as for an explanation.
	dry bool

	// scans lists all that will be read, before any of it is.
	scans []*feed
	// early tasks run on all cores, before the kernels that were prepared.
	early []task
	// buffers must be released with the slab.
	buffers []*memory.Buffer
	// foldsInBatches is set if some kernel does better on many chunks in a row than on one.
	foldsInBatches bool

	shared []*sharedKernel
	held   tilesHeld
}

// allocate returns room for n values, until the slab is released.
func (j *job) allocate(n int) []float32 {
	if j.dry {
		return nil
	}
	j.buffers = append(j.buffers, newBuffer(n*arrow.Float32SizeBytes))
	return arrow.GetData[float32](j.buffers[len(j.buffers)-1].Bytes())
}

// addScan notes some fields that a kernel will read together.
func (j *job) addScan(f *feed) {
	j.scans = append(j.scans, f)
	j.held.fields, j.held.bytes = j.held.fields+len(f.fields), j.held.bytes+f.mapTileBytes()
}

// share prepares a stage that several others may ask for the same selection. Each chunk is then computed once.
func (j *job) share(s stage, want selection) (*sharedKernel, error) {
	for i := len(j.shared) - 1; i >= 0; i-- {
		if known := j.shared[i]; known.stage == s && known.want.equal(&want) {
			return known, nil
		}
	}
	k, err := s.prepare(j, want)
	if err != nil {
		return nil, err
	}
	j.shared = append(j.shared, &sharedKernel{k, s, want})
	return j.shared[len(j.shared)-1], nil
}

// sharedKernel remembers the last chunk that each worker had of it.
type sharedKernel struct {
	kernel
	stage stage
	want  selection
}

// values returns a chunk's size values, which must not be changed.
func (k *sharedKernel) values(w *worker, chunk, size int) ([]float32, error) {
	kept := w.keep(k)
	if kept.chunks.len() == 0 || kept.chunks.from != chunk {
		if err := w.eval(k.kernel, chunk, resize(&kept.values, size)); err != nil {
			return nil, err
		}
		kept.chunks = interval{chunk, chunk + 1}
	}
	return kept.values, nil
}

func (k *sharedKernel) eval(w *worker, chunk int, dst []float32) error {
	values, err := k.values(w, chunk, len(dst))
	copy(dst, values)
	return err
}
