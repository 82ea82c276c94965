package query

import (
	"context"
	"math"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/store"
)

// This file turns winds that are stored relative to a grid to east and north. Cells are turned as they are
// read, so every later step sees what a map would show.

// gridWinds is the value of the key winds that leaves them as they are stored.
const gridWinds = "grid"

// turning says which rows of a feed are to be turned.
type turning struct {
	grid *grid.Grid
	rows []int32
	// partner has the other component of each. It is nil for a direction.
	partner *feed
}

// alongGrid reports whether a holding's values differ from those to east and north.
func alongGrid(h *store.Holding) bool { return h.AlongGrid && !h.Grid.IsRectilinear() }

func (s *source) cannotTurn(format string, args ...any) error {
	return fault.Invalid.Keyf("winds", "%s of dataset %q is relative to its grid, and turning it to east and north needs "+format+
		`; ask for winds="grid" to get it as stored`, slices.Concat([]any{s.fullName, s.view.Name()}, args)...)
}

// findPartner looks for the other component of a vector. It is no source of the view, so it adds nothing to the axes.
func (s *source) findPartner() error {
	if s.partner != nil || s.Kind == field.Direction {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(s.view.Variables()), func(other field.Variable) bool { return !s.Pairs(other) })
	switch {
	case len(others) == 0:
		return s.cannotTurn("the other component, which is not stored: ingest that too")
	case len(others) > 1:
		return s.cannotTurn("to know which of %s is its other component: ingest them again with --replace", summarise(collect(others, field.Variable.FullName)))
	case others[0].Units != s.Units:
		return s.cannotTurn("%s in the same units, not %s beside %s", others[0].FullName(), others[0].Units, s.Units)
	}
	s.partner = &source{Variable: others[0], fullName: others[0].FullName(), view: s.view}
	return nil
}

// findPartners returns the other component of each of a feed's fields that is to be turned, and nil for the rest.
func (j *job) findPartners(ctx context.Context, f *feed) ([]*store.Field, error) {
	if err := f.findPartner(); err != nil || f.partner == nil {
		return nil, err
	}
	ahead := field.MinTime
	for _, own := range f.recipes.spans {
		if own != nil && !j.calendar.scattered {
			ahead = max(ahead, own.end)
		}
	}
	spans := make([]*span, len(f.recipes.spans))
	for i, own := range f.recipes.spans {
		if own == nil || !alongGrid(own.holding) {
			continue
		}
		t, err := f.partner.trackAt(ctx, sample{tick: tick{own.holding.Run, field.Seconds(own.end - own.holding.Run)}}, ahead)
		if err != nil {
			return nil, err
		}
		if spans[i] = t.exactly(own.start, own.end); spans[i] == nil {
			continue
		}
		if other := spans[i].holding; !sameGrid(other.Grid, own.holding.Grid) || !other.AlongGrid {
			return nil, f.cannotTurn("%s on the same cells and relative to them too, but in run %s it is on %s", f.partner.fullName, other.Run, other.Grid)
		}
	}
	partners := j.findFields(f.source, spans)
	for row, stored := range f.fields {
		switch {
		case stored == nil:
			partners[row] = nil
		case partners[row] == nil && alongGrid(f.recipes.spans[row%len(spans)].holding):
			return nil, f.cannotTurn("%s (%s), which is not stored: ingest that too", f.partner.fullName, stored.Key)
		case partners[row] != nil && partners[row].Units != stored.Units:
			return nil, f.cannotTurn("%s (%s) in the same units", f.partner.fullName, stored.Key)
		}
	}
	return partners, nil
}

// planTurning gives the feeds of one input, in passes that share their samples, what turning them takes.
func (j *job) planTurning(ctx context.Context, whole *feed, input int, passes []pass) error {
	spans := whole.recipes.spans
	first := slices.IndexFunc(spans, func(s *span) bool { return s != nil && alongGrid(s.holding) })
	if first < 0 {
		return nil
	}
	partners, err := j.findPartners(ctx, whole)
	if err != nil {
		return err
	}
	for _, p := range passes {
		f := &p.feeds[input]
		f.turning = &turning{grid: spans[first].holding.Grid}
		for row, stored := range f.fields {
			if stored != nil && alongGrid(spans[row%len(spans)].holding) {
				f.turning.rows = append(f.turning.rows, int32(row))
			}
		}
		if partners != nil {
			other := &feed{sampling: f.sampling, recipes: f.recipes, fields: partners[p.layers.from*len(spans) : p.layers.to*len(spans)]}
			other.source = f.partner
			other.chooseLayouts(j.layout, len(j.members))
			f.turning.partner = other
		}
	}
	return nil
}

// turn changes rows of a chunk's cells from along the grid to east and north.
func (w *worker) turn(r *reader, f *feed, c *chunk, cells []float32) error {
	t, n := f.turning, c.cells-c.padding
	turns := resize(&r.turns, n)
	for _, cut := range c.blocks {
		for _, run := range cut.runs {
			// A run of points may go on into the block's next row.
			for run.length > 0 {
				row, col := int(run.from/blockSize), int(run.from%blockSize)
				count := min(run.length, int32(blockSize-col))
				t.grid.Turns(cut.row*blockSize+row, cut.col*blockSize+col, turns[run.to:run.to+count])
				run.from, run.to, run.length = run.from+count, run.to+count, run.length-count
			}
		}
	}
	if t.partner == nil {
		angles := resize(&w.factors, n)
		for i, turn := range turns {
			angles[i] = 720 - float64(math.Atan2(float64(turn[0]), float64(turn[1]))*(180/math.Pi))
		}
		for _, row := range t.rows {
			turnDirections(cells[int(row)*c.cells:], angles)
		}
		return nil
	}
	if r.partner == nil {
		r.partner = new(reader)
	}
	others, err := w.readCells(r.partner, t.partner, c)
	if err != nil {
		return err
	}
	sense := float32(1)
	if f.Component == field.X {
		sense = -1
	}
	for _, row := range t.rows {
		turnComponents(cells[int(row)*c.cells:], others[int(row)*c.cells:], turns, sense)
	}
	return nil
}

// turnComponents works in float64, in which the products are exact, so it does not matter whether they are fused.
func turnComponents(own, other []float32, turns [][2]float32, sense float32) {
	own, other = own[:len(turns)], other[:len(turns)]
	for i, turn := range turns {
		own[i] = float32(float64(own[i])*float64(turn[1]) + float64(other[i])*float64(sense*turn[0]))
	}
}

func turnDirections(directions []float32, angles []float64) {
	for i, angle := range angles {
		sum := float64(directions[i]) + angle
		if directions[i] = float32(sum - float64(360*math.Floor(sum/360))); directions[i] == 360 {
			directions[i] = 0
		}
	}
}
