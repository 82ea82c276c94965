package query

import (
	"math"

	"isotach/field"
	"isotach/grid"
)

// This file turns winds that are stored relative to a grid to east and north. Cells are turned as they are
// read, so every later step sees what a map would show.

// turning says which rows of a feed are to be turned.
type turning struct {
	grid *grid.Grid
	rows []int32
	// partner has the other component of each. It is nil for a direction.
	partner *feed
	// sense is -1 for the x component, and 1 for y.
	sense float32
}

// planTurning returns what turning the fields of a scan takes, or nil if none needs it.
func (o *storedOrigin) planTurning(j *job, want selection, f *feed, spans []*span) (*turning, error) {
	t := &turning{sense: 1}
	for row, stored := range f.fields {
		if own := spans[row%len(spans)]; stored != nil && alongGrid(own.holding) {
			t.grid, t.rows = own.holding.Grid, append(t.rows, int32(row))
		}
	}
	if t.rows == nil {
		return nil, nil
	}
	others, err := o.partnerSpans(j.ctx, spans, o.scattered)
	if others == nil {
		return t, err
	}
	partners := o.findFields(want.layers, others)
	for row, stored := range f.fields {
		switch {
		case stored == nil:
			partners[row] = nil
		case partners[row] == nil && alongGrid(spans[row%len(spans)].holding):
			return nil, o.cannotTurn("%s (%s), which is not stored: ingest that too", o.partner.fullName, stored.Key)
		case partners[row] != nil && partners[row].Units != stored.Units:
			return nil, o.cannotTurn("%s (%s) in the same units", o.partner.fullName, stored.Key)
		}
	}
	t.partner = o.newScan(j, want, f.sampling, partners)
	if t.partner.variable = o.partner.fullName; o.Component == field.X {
		t.sense = -1
	}
	return t, nil
}

// turn changes rows of a chunk's cells from along the grid to east and north.
func (t *turning) turn(w *worker, c *chunk, cells []float32) error {
	n := c.cells - c.padding
	turns := resize(&w.turns, n)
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
	others := w.borrow(len(cells))
	if err := w.readCells(t.partner, c, others); err != nil {
		return err
	}
	for _, row := range t.rows {
		turnComponents(cells[int(row)*c.cells:], others[int(row)*c.cells:], turns, t.sense)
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
