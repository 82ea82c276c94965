package stage

import "isotach/internal/small"

// maxStateBytes bounds what one fold keeps between its batches.
const maxStateBytes = 16 << 20

// state is what an accumulator keeps of one chunk while the batches go by.
type state struct {
	// places is the number of values in a row.
	places int
	values []float32
	sums   []float64
}

// accumulator takes the rows of its input batch by batch, and then gives its own.
type accumulator interface {
	Start(s *state)
	// Add computes a batch in a chunk, and takes its rows in. The samples of each layer come in order.
	Add(w *Worker, s *state, b *Batch, chunk int) error
	finish(w *Worker, s *state, dst []float32)
}

// folding runs an accumulator over an input that may be too large to hold at once.
type folding struct {
	accumulator
	batches []Batch
	want    Selection // of the input
	// stateRows is the size of the state, in rows of float32.
	stateRows int
}

func (j *Job) fold(a accumulator, input Stage, inputCost Cost, want Selection, stateRows int) (f folding, err error) {
	f = folding{accumulator: a, want: want, stateRows: stateRows}
	f.batches, err = j.batches(input, inputCost, want)
	j.FoldsInBatches = j.FoldsInBatches || len(f.batches) > 1
	return f, err
}

func (f *folding) Eval(w *Worker, chunk int, dst []float32) error {
	kept := w.keep(f)
	if chunk < kept.chunks.From || chunk >= kept.chunks.To {
		if err := f.accumulate(w, kept, chunk); err != nil {
			return err
		}
	}
	kept.chunks.From = chunk + 1 // finishing may overwrite a state
	f.finish(w, &kept.states[chunk-kept.firstChunk], dst)
	return nil
}

// accumulate takes a chunk through all batches. Each batch fetches its own tiles, so if there are several batches, it
// also takes the worker's next chunks through each one while those tiles are at hand.
func (f *folding) accumulate(w *Worker, kept *keptState, first int) error {
	chunks, several := small.Interval{From: first, To: first + 1}, len(f.batches) > 1
	if several {
		chunks.To = min(w.lastChunk+1, first+max(1, maxStateBytes/(4*f.stateRows*f.want.Space.Widest())))
		defer func(last int) { w.lastChunk = last }(w.lastChunk)
		w.lastChunk = chunks.To - 1
	}
	states := small.Resize(&kept.states, chunks.Len())
	for i := range states {
		states[i].places = f.want.Space.Destination(first+i, f.want.Bands).Size
		f.Start(&states[i])
	}
	for b := range f.batches {
		before := len(w.kept)
		for i := range states {
			borrowed := w.borrowed
			if err := f.Add(w, &states[i], &f.batches[b], first+i); err != nil {
				return err
			}
			w.borrowed = borrowed
		}
		if several {
			w.forget(before)
		}
	}
	kept.firstChunk, kept.chunks = first, chunks
	return nil
}

// gathering is the part of an accumulator that needs all rows of its input at once, as a quantile does.
type gathering struct{ rows int }

func (g gathering) Start(s *state) { small.Resize(&s.values, g.rows*s.places) }

func (gathering) Add(w *Worker, s *state, b *Batch, chunk int) error {
	return w.Eval(b.Kernel, chunk, s.values[b.FirstRow*s.places:][:b.Rows()*s.places])
}
