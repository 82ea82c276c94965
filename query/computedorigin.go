package query

import (
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
)

// computedOrigin takes a variable from a column of another request's result, which is made as it is needed.
type computedOrigin struct {
	result *cube
	column *output
	view   *view
	// placed is the column, brought to the places of the request that reads it.
	placed stage
}

// newComputedOrigin brings a variable of one cube's view to the places of another cube.
func newComputedOrigin(ctx context.Context, s *source, result, reader *cube) (origin, error) {
	column := result.columns[slices.IndexFunc(result.columns, func(c *output) bool { return c.Name == s.Name })]
	placed, err := place(ctx, column, result.space, reader)
	return &computedOrigin{result, column, s.view, placed}, err
}

// place returns a stage that gives a column, which lies in one space, at the places that a cube reads.
func place(ctx context.Context, column *output, from space, reader *cube) (stage, error) {
	if from == nil || from == reader.space {
		return column.stage, nil
	}
	list, isList := from.(*placeList)
	own := from.geography()
	switch _, readsList := reader.space.(*placeList); {
	case isList && readsList:
		indexes, err := list.match(reader.space.geography())
		return &pickPlacesStage{column.stage, list, indexes}, err
	case isList:
		return nil, fault.Invalid.Errorf("it has one value for each %s, so it goes in a then that follows the request's own reduction", own.dimension)
	case reader.space != nil && samePlaces(own, reader.space.geography()) && checkLiesOn(ctx, reader.space, column.stage) == nil:
		return column.stage, nil
	case !own.isMap():
		return nil, fault.Invalid.Errorf("its points are not those of the request; leave them out, and it is read at the request's places")
	case own.stride > 1:
		return nil, fault.Invalid.Errorf("it leaves cells out with stride, so it cannot be read at other places")
	}
	return &resampleStage{column.stage, own.grid, column.Kind, own.cellSet()}, nil
}

func (o *computedOrigin) orientation() (alongGrid, alongEarth bool) {
	return o.column.alongGrid, o.column.alongEarth
}

func (o *computedOrigin) inputs() []stage     { return []stage{o.placed} }
func (o *computedOrigin) grids() []*grid.Grid { return gridsOf(o.placed) }

func (o *computedOrigin) String() string {
	if o.view.pairing != nil {
		return "take " + o.column.Name + ", " + o.view.pairing.String()
	}
	return "take " + o.column.Name
}

func (o *computedOrigin) prepare(j *job, want selection, spans []*span) (kernel, error) {
	k := &computedKernel{spans: spans, lacking: make([]bool, len(want.layers))}
	if len(spans) == 0 {
		return k, nil
	}
	want.samples = collect(spans, func(s *span) sample {
		if s == nil {
			return sample{period: absent}
		}
		return sample{o.view.tickAt(s.holding.Run, s.end), s.period()}
	})
	want.layers = slices.Clone(want.layers)
	for i := range want.layers {
		// An axis that the result has dropped has one value.
		l := &want.layers[i]
		if l.member == field.NoMember {
			l.member = o.result.members[0]
		}
		if o.column.SingleLevel || o.result.dropLevel && l.level == (field.Level{}) {
			l.level = o.result.levels[0]
		}
		k.lacking[i] = !slices.Contains(o.result.members, l.member) || !slices.Contains(o.result.levels, l.level)
	}
	var err error
	k.shared, err = j.share(o.placed, want)
	return k, err
}

type computedKernel struct {
	shared *sharedKernel
	spans  []*span
	// lacking is set for the layers that the other request did not select.
	lacking []bool
}

func (k *computedKernel) has(row int) bool {
	return !k.lacking[row/len(k.spans)] && k.spans[row%len(k.spans)] != nil
}

func (k *computedKernel) markStored(rows []bool) {
	if len(rows) > 0 {
		k.shared.markStored(rows)
	}
	for row := range rows {
		rows[row] = rows[row] && k.has(row)
	}
}

func (k *computedKernel) eval(w *worker, chunk int, dst []float32) error {
	rows := len(k.lacking) * len(k.spans)
	if rows == 0 {
		return nil
	}
	err := w.eval(k.shared, chunk, dst)
	for row, n := 0, len(dst)/rows; row < rows; row++ {
		if !k.has(row) {
			small.Fill(dst[row*n:][:n], missing)
		}
	}
	return err
}
