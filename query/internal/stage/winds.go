package stage

import (
	"math"

	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/query/internal/scan"
	"isotach/query/internal/space"
	"isotach/query/internal/timeline"
)

// This file turns winds that are stored relative to a grid to east and north. Cells are turned as they are
// read, so every later step sees what a map would show.

// turning says which rows of a scan are to be turned.
type turning struct {
	grid *grid.Grid
	rows []int32
	// partner has the other component of each. It is nil for a direction.
	partner *scan.Scan
	// sense is -1 for the x component, and 1 for y.
	sense float32
}

// planTurning works out how to turn the fields of a scan. It returns nil if none of them is relative to the grid.
func (o *storedOrigin) planTurning(j *Job, want Selection, f *scan.Scan, spans []*timeline.StoredPeriod) (*turning, error) {
	t := &turning{sense: 1}
	for row, stored := range f.Fields {
		if own := spans[row%len(spans)]; stored != nil && timeline.AlongGrid(own.Holding) {
			t.grid, t.rows = own.Holding.Grid, append(t.rows, int32(row))
		}
	}
	if t.rows == nil {
		return nil, nil
	}
	others, err := o.PartnerSpans(j.Ctx, spans, o.scattered)
	if others == nil {
		return t, err
	}
	partners := o.findFields(want.Layers, others)
	for row, stored := range f.Fields {
		switch {
		case stored == nil:
			partners[row] = nil
		case partners[row] == nil && timeline.AlongGrid(spans[row%len(spans)].Holding):
			return nil, o.CannotTurn("%s (%s), which is not stored: ingest that too", o.Partner.FullName, stored.Key)
		case partners[row] != nil && partners[row].Units != stored.Units:
			return nil, o.CannotTurn("%s (%s) in the same units", o.Partner.FullName, stored.Key)
		}
	}
	t.partner = o.newScan(j, want, f.Sampling, partners)
	if t.partner.Variable = o.Partner.FullName; o.Component == field.X {
		t.sense = -1
	}
	return t, nil
}

// turn changes rows of a chunk's cells from along the grid to east and north.
func (t *turning) turn(w *Worker, c *space.Chunk, cells []float32) error {
	n := c.Cells - c.Padding
	turns := small.Resize(&w.turns, n)
	for _, cut := range c.Blocks {
		for _, run := range cut.Runs {
			// A run of points may go on into the block's next row.
			for run.Length > 0 {
				row, col := int(run.From/space.BlockSize), int(run.From%space.BlockSize)
				count := min(run.Length, int32(space.BlockSize-col))
				t.grid.Turns(cut.Row*space.BlockSize+row, cut.Col*space.BlockSize+col, turns[run.To:run.To+count])
				run.From, run.To, run.Length = run.From+count, run.To+count, run.Length-count
			}
		}
	}
	if t.partner == nil {
		angles := small.Resize(&w.factors, n)
		for i, turn := range turns {
			angles[i] = 720 - float64(math.Atan2(float64(turn[0]), float64(turn[1]))*(180/math.Pi))
		}
		for _, row := range t.rows {
			turnDirections(cells[int(row)*c.Cells:], angles)
		}
		return nil
	}
	others := w.Borrow(len(cells))
	if err := w.readCells(t.partner, c, others); err != nil {
		return err
	}
	for _, row := range t.rows {
		turnComponents(cells[int(row)*c.Cells:], others[int(row)*c.Cells:], turns, t.sense)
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
