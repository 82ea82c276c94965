package stage

import (
	"isotach/internal/small"
	"isotach/query/internal/space"
)

const (
	// frameValues is how many values of a chunk a batch aims to hold: about a core's second-level cache.
	frameValues = 1 << 18
	// MaxBatchFields and maxBatchTileBytes bound the fields that a worker reads together, and their map tiles.
	MaxBatchFields, maxBatchTileBytes = 2048, 16 << 20
)

// Batch is the part of a selection that fits in memory at once: all samples of a few layers, or some samples of one.
// Its rows are consecutive ones of the selection.
type Batch struct {
	layers, Samples small.Interval
	FirstRow        int
	Kernel          Kernel
}

func (b *Batch) Rows() int { return b.layers.Len() * b.Samples.Len() }

// tilesHeld is what a worker holds while it runs one batch.
type tilesHeld struct {
	fields int
	bytes  int64
}

// RowsThatFit returns how many rows a batch may have, given the cost of one row.
func RowsThatFit(c Cost, where space.Chunking) int {
	rows := frameValues / max(1, where.Widest()*c.Scratch)
	if c.Direct > 0 {
		rows = min(rows, MaxBatchFields/c.Direct)
	}
	return max(1, rows)
}

// batches prepares a stage for a selection, in batches that fit.
func (j *Job) batches(s Stage, c Cost, want Selection) ([]Batch, error) {
	return j.Split(want, RowsThatFit(c, want.Space), func(layers, samples small.Interval) (Kernel, error) {
		return s.Prepare(j, want.Cut(layers, samples))
	})
}

// Split cuts a selection into batches of at most the given number of rows. It starts again with smaller batches if one
// would hold too many tiles: a few points take few cells of each field, but a whole map tile of it.
func (j *Job) Split(want Selection, rows int, prepare func(layers, samples small.Interval) (Kernel, error)) ([]Batch, error) {
	scans, early, shared, held := len(j.Scans), len(j.Early), len(j.shared), j.held
	defer func() { j.held = held }()
	for {
		batches, fitting, err := j.trySplit(&want, rows, prepare)
		if err != nil || fitting == rows {
			return batches, err
		}
		j.Scans, j.Early, j.shared, rows = j.Scans[:scans], j.Early[:early], j.shared[:shared], fitting
	}
}

// trySplit stops at the first batch that is too large, and returns how many rows would fit.
func (j *Job) trySplit(want *Selection, rows int, prepare func(layers, samples small.Interval) (Kernel, error)) (batches []Batch, fitting int, err error) {
	samples := len(want.Samples)
	across := small.CeilDiv(samples, small.CeilDiv(samples, rows))
	down := max(1, rows/samples)
	// Time is the outer loop, so that the catalogue of each run is loaded once.
	for first := 0; first < samples; first += across {
		for top := 0; top < len(want.Layers); top += down {
			b := Batch{layers: small.Interval{From: top, To: min(len(want.Layers), top+down)}, Samples: small.Interval{From: first, To: min(samples, first+across)}, FirstRow: top*samples + first}
			j.held = tilesHeld{}
			if b.Kernel, err = prepare(b.layers, b.Samples); err != nil {
				return nil, 0, err
			}
			if excess := max(float64(j.held.fields)/(2*MaxBatchFields), float64(j.held.bytes)/maxBatchTileBytes); excess > 1 && b.Rows() > 1 {
				return nil, max(1, int(0.9*float64(b.Rows())/excess)), nil
			}
			batches = append(batches, b)
		}
	}
	return batches, rows, j.Ctx.Err()
}

// markBatches calls MarkStored of each batch's kernel, on that batch's part of the rows.
func markBatches(batches []Batch, rows []bool) {
	for _, b := range batches {
		b.Kernel.MarkStored(rows[b.FirstRow:][:b.Rows()])
	}
}
