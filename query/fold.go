package query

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
	start(s *state)
	// add computes a batch in a chunk, and takes its rows in. The samples of each layer come in order.
	add(w *worker, s *state, b *batch, chunk int) error
	finish(w *worker, s *state, dst []float32)
}

// folding runs an accumulator over an input that may be too large to hold at once.
type folding struct {
	accumulator
	batches []batch
	want    selection // of the input
	// stateRows is the size of the state, in rows of float32.
	stateRows int
}

func (j *job) fold(a accumulator, input stage, inputCost cost, want selection, stateRows int) (f folding, err error) {
	f = folding{accumulator: a, want: want, stateRows: stateRows}
	f.batches, err = j.batches(input, inputCost, want)
	j.foldsInBatches = j.foldsInBatches || len(f.batches) > 1
	return f, err
}

func (f *folding) eval(w *worker, chunk int, dst []float32) error {
	kept := w.keep(f)
	if chunk < kept.chunks.from || chunk >= kept.chunks.to {
		if err := f.accumulate(w, kept, chunk); err != nil {
			return err
		}
	}
	kept.chunks.from = chunk + 1 // finishing may overwrite a state
	f.finish(w, &kept.states[chunk-kept.firstChunk], dst)
	return nil
}

// accumulate takes a chunk through all batches. Each batch has tiles of its own, so where there are several, it
// makes the most of those tiles by also taking the chunks that the worker will ask for next.
func (f *folding) accumulate(w *worker, kept *keptState, first int) error {
	chunks, several := interval{first, first + 1}, len(f.batches) > 1
	if several {
		chunks.to = min(w.lastChunk+1, first+max(1, maxStateBytes/(4*f.stateRows*f.want.space.widest())))
		defer func(last int) { w.lastChunk = last }(w.lastChunk)
		w.lastChunk = chunks.to - 1
	}
	states := resize(&kept.states, chunks.len())
	for i := range states {
		states[i].places = f.want.space.destination(first+i, f.want.bands).size
		f.start(&states[i])
	}
	for b := range f.batches {
		before := len(w.kept)
		for i := range states {
			borrowed := w.borrowed
			if err := f.add(w, &states[i], &f.batches[b], first+i); err != nil {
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

func (g gathering) start(s *state) { resize(&s.values, g.rows*s.places) }

func (gathering) add(w *worker, s *state, b *batch, chunk int) error {
	return w.eval(b.kernel, chunk, s.values[b.firstRow*s.places:][:b.rows()*s.places])
}
