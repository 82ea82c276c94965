package stage

import (
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/internal/timeline"
	"isotach/query/stats"
)

// computedOrigin takes a variable from a column of another request's result, which is made as it is needed.
type computedOrigin struct {
	result *Cube
	column *Column
	view   *timeline.View
	// placed is the column, brought to the places of the request that reads it.
	placed Stage
}

// NewComputedOrigin brings a variable of one cube's view to the places of another cube.
func NewComputedOrigin(ctx context.Context, s *timeline.Source, result, reader *Cube) (Origin, error) {
	column := result.Columns[slices.IndexFunc(result.Columns, func(c *Column) bool { return c.Name == s.Name })]
	placed, err := place(ctx, column, result.Space, reader)
	return &computedOrigin{result, column, s.View, placed}, err
}

// place returns a stage that gives a column, which lies in one space, at the places that a cube reads.
func place(ctx context.Context, column *Column, from space.Space, reader *Cube) (Stage, error) {
	switch {
	case from == reader.Space && space.IsRegridded(from):
		// A neighbourhood or derivative further up must work on the cells of the new grid, and not on the stored ones.
		return &resampleStage{column.Stage, from.Places().Grid, column.Kind, nil, from}, nil
	case from == nil || from == reader.Space:
		return column.Stage, nil
	}
	list, isList := from.(*space.PlaceList)
	own := from.Places()
	switch _, readsList := reader.Space.(*space.PlaceList); {
	case isList && readsList:
		indexes, err := own.Match(reader.Space.Places())
		return &pickPlacesStage{column.Stage, list, indexes}, err
	case isList:
		return nil, fault.Invalid.Errorf("it has one value for each %s, so it goes in a then that follows the request's own reduction", own.Dimension)
	case reader.Space != nil && !own.IsMap() && space.SamePlaces(own, reader.Space.Places()):
		return column.Stage, CheckLiesOn(ctx, reader.Space, column.Stage)
	case reader.Space != nil && !space.IsRegridded(from) && space.SamePlaces(own, reader.Space.Places()) && CheckLiesOn(ctx, reader.Space, column.Stage) == nil:
		return column.Stage, nil
	case !own.IsMap():
		return nil, fault.Invalid.Errorf("its points are not those of the request; leave them out, and it is read at the request's places")
	case own.Stride > 1 && (reader.Space == nil || !space.SamePlaces(own, reader.Space.Places())):
		return nil, fault.Invalid.Errorf("it leaves cells out with stride, so it cannot be read at other places")
	}
	return &resampleStage{column.Stage, own.Grid, column.Kind, own.CellSet(), from}, nil
}

func (o *computedOrigin) orientation() (alongGrid, alongEarth bool) {
	return o.column.AlongGrid, o.column.AlongEarth
}

func (o *computedOrigin) Inputs() []Stage     { return []Stage{o.placed} }
func (o *computedOrigin) Grids() []*grid.Grid { return GridsOf(o.placed) }

func (o *computedOrigin) String() string {
	if o.view.Pairing != nil {
		return "take " + o.column.Name + ", " + o.view.Pairing.String()
	}
	return "take " + o.column.Name
}

func (o *computedOrigin) Prepare(j *Job, want Selection, spans []*timeline.StoredPeriod) (Kernel, error) {
	k := &computedKernel{spans: spans, lacking: make([]bool, len(want.Layers))}
	if len(spans) == 0 {
		return k, nil
	}
	want.Samples = small.Collect(spans, func(s *timeline.StoredPeriod) timeline.Sample {
		if s == nil {
			return timeline.Sample{Period: timeline.Absent}
		}
		return timeline.Sample{StoredTime: o.view.StoredTimeAt(s.Holding.Run, s.End), Period: s.Period()}
	})
	want.Layers = slices.Clone(want.Layers)
	for i := range want.Layers {
		// An axis that the result has dropped has one value.
		l := &want.Layers[i]
		if l.member == field.NoMember {
			l.member = o.result.Members[0]
		}
		if o.column.SingleLevel || o.result.DropLevel && l.level == (field.Level{}) {
			l.level = o.result.Levels[0]
		}
		k.lacking[i] = !slices.Contains(o.result.Members, l.member) || !slices.Contains(o.result.Levels, l.level)
	}
	var err error
	k.shared, err = j.share(o.placed, want)
	return k, err
}

type computedKernel struct {
	shared *sharedKernel
	spans  []*timeline.StoredPeriod
	// lacking is set for each layer whose member or level the other request did not select.
	lacking []bool
}

func (k *computedKernel) has(row int) bool {
	return !k.lacking[row/len(k.spans)] && k.spans[row%len(k.spans)] != nil
}

func (k *computedKernel) MarkStored(rows []bool) {
	if len(rows) > 0 {
		k.shared.MarkStored(rows)
	}
	for row := range rows {
		rows[row] = rows[row] && k.has(row)
	}
}

func (k *computedKernel) Eval(w *Worker, chunk int, dst []float32) error {
	rows := len(k.lacking) * len(k.spans)
	if rows == 0 {
		return nil
	}
	err := w.Eval(k.shared, chunk, dst)
	for row, n := 0, len(dst)/rows; row < rows; row++ {
		if !k.has(row) {
			small.Fill(dst[row*n:][:n], stats.Missing)
		}
	}
	return err
}
