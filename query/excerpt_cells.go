package query

import (
	"context"
	"slices"

	"isotach/internal/small"
	"isotach/query/internal/space"
)

// chooseCells hides the cells of a map that are not wanted, and plans again for the window round the others.
func (x *Excerpt) chooseCells(ctx context.Context, e *Engine, wanted Filter) error {
	stretches, err := wantedCells(ctx, x.places, wanted)
	if err != nil {
		return err
	}
	// A window would also cut what the next request reads.
	if len(stretches) > 0 && x.plan.request.Then == nil {
		if stretches, err = x.zoom(ctx, e, stretches); err != nil {
			return err
		}
	}
	places, cells := *x.places, *x.places.MapCells
	cells.Present, places.MapCells = stretches, &cells
	x.places = &places
	return nil
}

// wantedCells returns stretches of a map's places, none of which goes beyond its row. It is never nil.
func wantedCells(ctx context.Context, g *space.Places, wanted Filter) ([]small.Interval, error) {
	width, test := len(g.Window.Cols), wanted(cellColumns...)
	// Most cells of a latitude-longitude grid fail by their row or their column, which is quicker to find out.
	rows, cols := mayPass(g.Lats, wanted("lat")), mayPass(g.Lons, wanted("lon"))
	stretches, lats, lons, position := []small.Interval{}, make([]float64, width), make([]float64, width), make([]float64, 2)
	for row := 0; row < len(g.Window.Rows) && ctx.Err() == nil; row++ {
		if rows != nil && !rows[row] {
			continue
		}
		first := row * width
		g.Positions(lats, lons, first)
		g.PresentIn(small.Interval{From: first, To: first + width}, func(present small.Interval) {
			for place := present.From; place < present.To; place++ {
				position[0], position[1] = lats[place-first], lons[place-first]
				switch last := len(stretches) - 1; {
				case cols != nil && !cols[place-first], !test(position...):
				case place > first && last >= 0 && stretches[last].To == place:
					stretches[last].To++
				default:
					stretches = append(stretches, small.Interval{From: place, To: place + 1})
				}
			}
		})
	}
	return stretches, ctx.Err()
}

func mayPass(axis []float64, test func(...float64) bool) []bool {
	if axis == nil || test == nil {
		return nil
	}
	return small.Collect(axis, func(value float64) bool { return test(value) })
}

// zoom plans the request again for the smallest window that holds the stretches. It returns their positions in that window.
func (x *Excerpt) zoom(ctx context.Context, e *Engine, stretches []small.Interval) ([]small.Interval, error) {
	old, r := x.places, *x.plan.request
	width := len(old.Window.Cols)
	top, bottom, left, right := stretches[0].From/width, stretches[len(stretches)-1].From/width, width, 0
	for _, s := range stretches {
		left, right = min(left, s.From%width), max(right, (s.To-1)%width)
	}
	if (bottom-top+1)*(right-left+1) == old.Size {
		return stretches, nil
	}
	corner := []int{0, 0}
	if r.Window != nil {
		corner = r.Window
	}
	r.Window = []int{corner[0] + top*old.Stride, corner[1] + left*old.Stride, corner[0] + bottom*old.Stride, corner[1] + right*old.Stride}
	zoomed, err := e.Plan(ctx, &r)
	if err != nil {
		return stretches, ctx.Err() // not every key goes with a window
	}
	now := zoomed.outlines[0].Places
	if !now.IsMap() || !slices.Equal(now.Window.Rows, old.Window.Rows[top:bottom+1]) || !slices.Equal(now.Window.Cols, old.Window.Cols[left:right+1]) {
		return stretches, nil
	}
	x.plan, x.places = zoomed, now
	return small.Collect(stretches, func(s small.Interval) small.Interval {
		from := (s.From/width-top)*(right-left+1) + s.From%width - left
		return small.Interval{From: from, To: from + s.Len()}
	}), nil
}
