package query

import (
	"isotach/field"
	"isotach/grid"
)

// resampleStage computes its input on the cells of a grid, and then interpolates it to the places asked for.
type resampleStage struct {
	input stage
	grid  *grid.Grid
	kind  field.Kind
	// within is the cells that the input has. It is nil if that is all of the grid.
	within *cellSet
}

func (s *resampleStage) String() string      { return "take from the cells of " + s.grid.String() }
func (s *resampleStage) inputs() []stage     { return []stage{s.input} }
func (s *resampleStage) grids() []*grid.Grid { return []*grid.Grid{s.grid} }

func (s *resampleStage) cost(input cost) cost { return input.plus(cost{scratch: 1}) }

func (s *resampleStage) prepare(j *job, want selection) (kernel, error) {
	on, err := want.space.on(j.ctx, s.grid, s.kind == field.Category)
	if on == nil {
		return absentKernel{}, err
	}
	want.space = cellsOf{sampling: on, grid: s.grid}
	k := &resampleKernel{resampleStage: s, on: on, bands: want.bands, rows: want.rows()}
	k.sharedKernel, err = j.share(s.input, want)
	return k, err
}

type resampleKernel struct {
	*resampleStage
	*sharedKernel
	on    sampling
	bands interval
	rows  int
}

func (k *resampleKernel) eval(w *worker, chunk int, dst []float32) error {
	// The worker's own chunk would not outlast the input's turn.
	c, cells := k.on.chunk(chunk, k.bands, nil), dst
	if c.interpolates() {
		cells = w.borrow(k.rows * c.cells)
	}
	if c.cells > 0 {
		if err := w.eval(k.sharedKernel, chunk, cells); err != nil {
			return err
		}
	}
	if k.within != nil {
		k.within.blankOthers(c, cells)
	}
	if c.interpolates() {
		c.interpolate(dst, cells, k.rows, k.kind)
	}
	return nil
}

// pickPlacesStage gives some places of a list, such as areas, in another order.
type pickPlacesStage struct {
	input stage
	from  *placeList
	// indexes has, for each place that is wanted, its number in the input, or -1.
	indexes []int32
}

func (s *pickPlacesStage) String() string  { return "match places by their ids" }
func (s *pickPlacesStage) inputs() []stage { return []stage{s.input} }

func (s *pickPlacesStage) cost(input cost) cost {
	scale := 1 + s.from.widest()/len(s.indexes)
	return cost{1 + input.scratch*scale, input.fields, input.direct, input.buffered * scale}
}

func (s *pickPlacesStage) prepare(j *job, want selection) (kernel, error) {
	want.space = s.from
	shared, err := j.share(s.input, want)
	return &pickPlacesKernel{s, shared}, err
}

type pickPlacesKernel struct {
	*pickPlacesStage
	*sharedKernel
}

func (k *pickPlacesKernel) eval(w *worker, chunk int, dst []float32) error {
	rows, n := k.want.rows(), k.from.widest()
	values, err := k.values(w, chunk, rows*n)
	for i := 0; err == nil && i < len(dst); i++ {
		if dst[i] = missing; k.indexes[i%len(k.indexes)] >= 0 {
			dst[i] = values[i/len(k.indexes)*n+int(k.indexes[i%len(k.indexes)])]
		}
	}
	return err
}

// absentKernel has nothing but missing values.
type absentKernel struct{}

func (absentKernel) markStored(rows []bool) { clear(rows) }

func (absentKernel) eval(_ *worker, _ int, dst []float32) error {
	for i := range dst {
		dst[i] = missing
	}
	return nil
}
