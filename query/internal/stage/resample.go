package stage

import (
	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/stats"
)

// resampleStage computes its input on the cells of a grid, and then interpolates it to the places asked for.
type resampleStage struct {
	input Stage
	grid  *grid.Grid
	kind  field.Kind
	// within is the cells that the input has. It is nil if that is all of the grid.
	within *space.CellSet
	// of is the map that the input makes.
	of space.Space
}

func (s *resampleStage) String() string      { return "take from the cells of " + s.grid.String() }
func (s *resampleStage) Inputs() []Stage     { return []Stage{s.input} }
func (s *resampleStage) Grids() []*grid.Grid { return []*grid.Grid{s.grid} }

func (s *resampleStage) Cost(input Cost) Cost { return input.Plus(Cost{Scratch: 1}) }

func (s *resampleStage) Prepare(j *Job, want Selection) (Kernel, error) {
	if want.Space == s.of {
		return s.input.Prepare(j, want)
	}
	on, err := want.Space.On(j.Ctx, s.grid, s.kind == field.Category)
	if on == nil {
		return absentKernel{}, err
	}
	want.Space = space.CellsUnder(on, s.grid, s.of)
	k := &resampleKernel{resampleStage: s, on: on, bands: want.Bands, rows: want.rows()}
	k.sharedKernel, err = j.share(s.input, want)
	return k, err
}

type resampleKernel struct {
	*resampleStage
	*sharedKernel
	on    space.Sampling
	bands small.Interval
	rows  int
}

func (k *resampleKernel) Eval(w *Worker, chunk int, dst []float32) error {
	// The chunk is not built in w.chunk, because evaluating the input would overwrite that.
	c, cells := k.on.Chunk(chunk, k.bands, nil), dst
	if c.Interpolates() {
		cells = w.Borrow(k.rows * c.Cells)
	}
	if c.Cells > 0 {
		if err := w.Eval(k.sharedKernel, chunk, cells); err != nil {
			return err
		}
	}
	if k.within != nil {
		k.within.BlankOthers(c, cells)
	}
	if c.Interpolates() {
		c.Interpolate(dst, cells, k.rows, k.kind)
	}
	return nil
}

// pickPlacesStage gives some places of a list, such as areas, in another order.
type pickPlacesStage struct {
	input Stage
	from  *space.PlaceList
	// indexes has, for each place that is wanted, its number in the input, or -1.
	indexes []int32
}

func (s *pickPlacesStage) String() string  { return "match places by their ids" }
func (s *pickPlacesStage) Inputs() []Stage { return []Stage{s.input} }

func (s *pickPlacesStage) Cost(input Cost) Cost {
	scale := 1 + s.from.Widest()/len(s.indexes)
	return Cost{1 + input.Scratch*scale, input.Fields, input.Direct, input.Buffered * scale}
}

func (s *pickPlacesStage) Prepare(j *Job, want Selection) (Kernel, error) {
	want.Space = s.from
	shared, err := j.share(s.input, want)
	return &pickPlacesKernel{s, shared}, err
}

type pickPlacesKernel struct {
	*pickPlacesStage
	*sharedKernel
}

func (k *pickPlacesKernel) Eval(w *Worker, chunk int, dst []float32) error {
	rows, n := k.want.rows(), k.from.Widest()
	values, err := k.values(w, chunk, rows*n)
	for i := 0; err == nil && i < len(dst); i++ {
		if dst[i] = stats.Missing; k.indexes[i%len(k.indexes)] >= 0 {
			dst[i] = values[i/len(k.indexes)*n+int(k.indexes[i%len(k.indexes)])]
		}
	}
	return err
}

// absentKernel has nothing but missing values.
type absentKernel struct{}

func (absentKernel) MarkStored(rows []bool) { clear(rows) }

func (absentKernel) Eval(_ *Worker, _ int, dst []float32) error {
	for i := range dst {
		dst[i] = stats.Missing
	}
	return nil
}
