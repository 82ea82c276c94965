package space

import (
	"isotach/internal/small"
	"isotach/tiling"
)

// StoredRectangles returns the parts of the grid that lie side by side in a map, if it is cut out of stored fields
// without gaps. There are two where it crosses the grid's edge.
func StoredRectangles(where Space) (tiling.Map, []tiling.Rectangle) {
	box, isBox := where.(*boxSpace)
	if !isBox || box.Present != nil {
		return tiling.Map{}, nil
	}
	rows, cols := stretches(box.Window.Rows), stretches(box.Window.Cols)
	if len(rows) != 1 || len(cols) > 2 {
		return tiling.Map{}, nil
	}
	return box.extent.Layout, small.Collect(cols, func(across small.Interval) tiling.Rectangle {
		return tiling.Rectangle{Rows: rows[0], Cols: across}
	})
}

func stretches(indexes []int32) (all []small.Interval) {
	for i, index := range indexes {
		if i == 0 || index != indexes[i-1]+1 {
			all = append(all, small.Interval{From: int(index)})
		}
		all[len(all)-1].To = int(index) + 1
	}
	return all
}
