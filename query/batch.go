package query

import "isotach/internal/small"

const (
	// frameValues is how many values of a chunk a batch aims to hold: about a core's second-level cache.
	frameValues = 1 << 18
	// maxBatchFields and maxBatchTileBytes bound the fields that a worker reads together, and their map tiles.
	maxBatchFields, maxBatchTileBytes = 2048, 16 << 20
)

// batch is the part of a selection that fits in memory at once: all samples of a few layers, or some samples of one.
// Its rows are consecutive ones of the selection.
type batch struct {
	layers, samples interval
	firstRow        int
	kernel          kernel
}

func (b *batch) rows() int { return b.layers.len() * b.samples.len() }

// tilesHeld is what a worker holds while it runs one batch.
type tilesHeld struct {
	fields int
	bytes  int64
}

// rowsThatFit returns the size of a batch, by what its rows are expected to cost.
func rowsThatFit(c cost, where chunking) int {
	rows := frameValues / max(1, where.widest()*c.scratch)
	if c.direct > 0 {
		rows = min(rows, maxBatchFields/c.direct)
	}
	return max(1, rows)
}

// batches prepares a stage for a selection, in batches that fit.
func (j *job) batches(s stage, c cost, want selection) ([]batch, error) {
	return j.split(want, rowsThatFit(c, want.space), func(layers, samples interval) (kernel, error) {
		return s.prepare(j, want.cut(layers, samples))
	})
}

// split cuts a selection into batches of at most so many rows. It cuts again if they would hold too many tiles, as
// the map tile of a field is much larger than the few cells that points take of it.
func (j *job) split(want selection, rows int, prepare func(layers, samples interval) (kernel, error)) ([]batch, error) {
	scans, early, shared, held := len(j.scans), len(j.early), len(j.shared), j.held
	defer func() { j.held = held }()
	for {
		batches, fitting, err := j.trySplit(&want, rows, prepare)
		if err != nil || fitting == rows {
			return batches, err
		}
		j.scans, j.early, j.shared, rows = j.scans[:scans], j.early[:early], j.shared[:shared], fitting
	}
}

// trySplit stops at the first batch that is too large, and returns how many rows would fit.
func (j *job) trySplit(want *selection, rows int, prepare func(layers, samples interval) (kernel, error)) (batches []batch, fitting int, err error) {
	samples := len(want.samples)
	across := small.CeilDiv(samples, small.CeilDiv(samples, rows))
	down := max(1, rows/samples)
	// Time is the outer loop, so that the catalogue of each run is loaded once.
	for first := 0; first < samples; first += across {
		for top := 0; top < len(want.layers); top += down {
			b := batch{layers: interval{top, min(len(want.layers), top+down)}, samples: interval{first, min(samples, first+across)}, firstRow: top*samples + first}
			j.held = tilesHeld{}
			if b.kernel, err = prepare(b.layers, b.samples); err != nil {
				return nil, 0, err
			}
			if excess := max(float64(j.held.fields)/(2*maxBatchFields), float64(j.held.bytes)/maxBatchTileBytes); excess > 1 && b.rows() > 1 {
				return nil, max(1, int(0.9*float64(b.rows())/excess)), nil
			}
			batches = append(batches, b)
		}
	}
	return batches, rows, j.ctx.Err()
}

// markBatches is markStored for the selection that some batches make up.
func markBatches(batches []batch, rows []bool) {
	for _, b := range batches {
		b.kernel.markStored(rows[b.firstRow:][:b.rows()])
	}
}
