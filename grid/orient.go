package grid

import (
	"math"
	"slices"
)

// Orientation says how the rows and columns of a source are turned into a grid's. The zero value
// leaves them as they are.
//
// A projected grid is the right way up when its columns follow the projection's x and its rows go
// against y, wherever north is: Grid.Turn relies on that. A reader that knows the axes says so itself.
type Orientation struct {
	// Transpose is set where the source holds one column after another. It is undone first.
	Transpose bool
	// FlipRows is set where the source's first row is the grid's last, and FlipCols likewise.
	FlipRows, FlipCols bool
}

// Orient finds the orientation of a source that gives only the centres of its cells, row by row. It
// reverses the columns if longitudes fall along every row, and the rows if the map would
// otherwise be a mirror image.
func Orient(rows, cols int, lats, lons []float64) Orientation {
	var o Orientation
	if rows < 1 || cols < 1 || len(lats) != rows*cols || len(lons) != rows*cols {
		return o
	}
	var eastward, westward, handedness int
	for row := 0; row < max(1, rows-1); row += 1 + rows/32 {
		for col := 0; col+1 < cols; col += 1 + cols/32 {
			i := row*cols + col
			if step := math.Remainder(lons[i+1]-lons[i], 360); step > 0 {
				eastward++
			} else if step < 0 {
				westward++
			}
			if rows == 1 {
				continue
			}
			right, below := unit(lats[i+1], lons[i+1]), unit(lats[i+cols], lons[i+cols])
			if volume := unit(lats[i], lons[i]).dot(right.cross(below)); volume > 0 {
				handedness++
			} else if volume < 0 {
				handedness--
			}
		}
	}
	o.FlipCols = westward > 0 && eastward == 0
	if o.FlipRows = handedness > 0 != o.FlipCols; handedness == 0 {
		o.FlipRows = lats[len(lats)-1] > lats[cols-1]
	}
	return o
}

// Arrange puts values from a source's order into that of a grid of so many rows and columns, in
// place. Only a transposition needs room: it takes spare if that is as long as values.
func Arrange[T any](o Orientation, rows, cols int, values, spare []T) {
	if o.Transpose {
		spare = append(spare[:0], values...)
		for i, value := range spare {
			values[i%rows*cols+i/rows] = value
		}
	}
	if o.FlipRows {
		held := make([]T, cols)
		for row := range rows / 2 {
			upper, lower := values[row*cols:][:cols], values[(rows-1-row)*cols:][:cols]
			copy(held, upper)
			copy(upper, lower)
			copy(lower, held)
		}
	}
	if o.FlipCols {
		for row := range slices.Chunk(values, cols) {
			slices.Reverse(row)
		}
	}
}
