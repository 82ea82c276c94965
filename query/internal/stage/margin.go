package stage

import (
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/internal/memo"
	"isotach/internal/small"
	"isotach/query/internal/space"
)

// frameOperator works out each cell's value from the cells round it.
type frameOperator interface {
	space.Surroundings
	String() string
	// on returns a function that fills dst at the frame's own cells, from each input's values in the whole frame. That
	// function may overwrite the inputs.
	on(g *grid.Grid, f *space.Frame, cache *memo.Cache) func(w *Worker, dst []float32, inputs [][]float32)
}

// marginStage runs a frameOperator on the cells of its inputs' own grid, and interpolates to the places asked for.
type marginStage struct {
	operator frameOperator
	inputs   []Stage
	kind     field.Kind
	grid     *grid.Grid
	cache    *memo.Cache

	// The margin last made serves all batches of a slab, and often the next slabs.
	margin *space.Margin
	on     space.Sampling
	bands  small.Interval
}

// newMarginStage takes the grid of the first variable that the inputs read. Others are interpolated to its cells.
func newMarginStage(operator frameOperator, kind field.Kind, inputs ...Stage) (*marginStage, error) {
	s := &marginStage{operator: operator, inputs: inputs, kind: kind}
	var grids []*grid.Grid
	for _, input := range inputs {
		Walk(input, map[Stage]bool{}, func(below Stage) bool {
			if on, ok := below.(gridded); ok && len(grids) == 0 {
				grids = on.Grids()
			}
			if read, ok := below.(*readStage); ok && read.View.Snapshot != nil {
				s.cache = read.View.Snapshot.Memo()
			}
			return true
		})
	}
	switch {
	case !slices.ContainsFunc(inputs, func(input Stage) bool { return len(GridsOf(input)) > 0 }) || grids[0].Sites() != nil:
		return nil, fault.Invalid.Errorf("the %s needs a field on a grid; take it before areas or points are reduced", operator)
	case len(grids) > 1:
		return nil, fault.Invalid.Errorf("the %s needs one grid, and the runs have %s and %s; put them on one with grid, and take it in a then", operator, grids[0], grids[1])
	}
	s.grid = grids[0]
	return s, nil
}

func (s *marginStage) String() string      { return s.operator.String() }
func (s *marginStage) Inputs() []Stage     { return s.inputs }
func (s *marginStage) Grids() []*grid.Grid { return []*grid.Grid{s.grid} }

// usualSlots estimates how many pieces of a margin a worker holds at a time. Prepare tells the job the true size.
const usualSlots = 16

func (s *marginStage) Cost(inputs Cost) Cost {
	return inputs.Plus(Cost{Scratch: usualSlots * len(s.inputs)})
}

func (s *marginStage) Prepare(j *Job, want Selection) (Kernel, error) {
	on, err := want.Space.On(j.Ctx, s.grid, s.kind == field.Category)
	if on == nil || err != nil {
		return absentKernel{}, err
	}
	if s.on != on || s.bands != want.Bands {
		margin, err := space.NewMargin(j.Ctx, s.grid, on, want.Bands, s.operator, s.cache)
		if err != nil {
			return nil, err
		}
		s.margin, s.on, s.bands = margin, on, want.Bands
	}
	k := &marginKernel{marginStage: s, margin: s.margin, on: on, bands: want.Bands, rows: want.rows(), kernels: make([]Kernel, len(s.inputs))}
	want.Space, want.Bands = k.margin.Pieces, small.Interval{From: 0, To: 1}
	for i, input := range s.inputs {
		if k.kernels[i], err = input.Prepare(j, want); err != nil {
			return nil, err
		}
	}
	j.held.bytes += int64(4 * k.margin.Slots * k.slotSize())
	j.FoldsInBatches = true
	return k, nil
}

type marginKernel struct {
	*marginStage
	margin  *space.Margin
	on      space.Sampling
	bands   small.Interval
	rows    int
	kernels []Kernel
}

// slotSize is the number of values in a slot: all rows of one piece, for each input in turn.
func (k *marginKernel) slotSize() int { return len(k.kernels) * k.rows * k.margin.Pieces.Widest() }

func (k *marginKernel) MarkStored(rows []bool) { k.kernels[0].MarkStored(rows) }

func (k *marginKernel) Eval(w *Worker, chunk int, dst []float32) error {
	slots, err := k.fillSlots(w, k.margin.Parts[chunk])
	if err != nil {
		return err
	}
	c, cells := k.on.Chunk(chunk, k.bands, &w.chunk), dst
	if c.Interpolates() {
		cells = w.Borrow(k.rows * c.Cells)
	}
	if c.Cells > 0 {
		k.operate(w, chunk, slots, cells, c.Padding)
	}
	if c.Interpolates() {
		c.Interpolate(dst, cells, k.rows, k.kind)
	}
	return nil
}

// fillSlots computes those pieces that the worker has not kept from earlier chunks, and returns all slots.
func (k *marginKernel) fillSlots(w *Worker, parts []space.Part) ([]float32, error) {
	kept, size := w.keep(k), k.slotSize()
	if kept.chunks.Len() == 0 {
		kept.chunks.To = 1
		small.Resize(&kept.values, k.margin.Slots*size)
		small.Fill(small.Resize(&kept.pieces, k.margin.Slots), -1)
	}
	defer func(last int) { w.lastChunk = last }(w.lastChunk)
	for _, part := range parts {
		if kept.pieces[part.Slot] == part.Piece {
			continue
		}
		n := k.rows * part.Cells
		w.lastChunk = part.Piece // pieces are not asked for in order
		for i, input := range k.kernels {
			if err := w.Eval(input, part.Piece, kept.values[part.Slot*size+i*n:][:n]); err != nil {
				return nil, err
			}
		}
		kept.pieces[part.Slot] = part.Piece
	}
	return kept.values, nil
}

func (k *marginKernel) operate(w *Worker, chunk int, slots, cells []float32, padding int) {
	f, parts, n, size := k.margin.Frames[chunk], k.margin.Parts[chunk], len(cells)/k.rows, k.slotSize()
	operate, result, frames := k.operator.on(k.grid, f, k.cache), w.Borrow(f.Size), make([][]float32, len(k.kernels))
	for i := range frames {
		frames[i] = w.Borrow(f.Size)
	}
	for row, borrowed := 0, w.borrowed; row < k.rows; row, w.borrowed = row+1, borrowed {
		for i, frame := range frames {
			for p := range parts {
				parts[p].ToFrame(frame, slots[parts[p].Slot*size+(i*k.rows+row)*parts[p].Cells:])
			}
		}
		operate(w, result, frames)
		f.ToChunk(cells[row*n:], result)
		clear(cells[(row+1)*n-padding : (row+1)*n])
	}
}
