package netcdf

import (
	"iter"
	"slices"
)

// box is a range of each dimension of a variable.
type box struct{ Start, Count []int }

// indexes yields the indexes of a box at intervals of step, or all if that is nil. It reuses the slice.
func indexes(start, count, step []int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		if slices.Contains(count, 0) {
			return
		}
		for index := slices.Clone(start); yield(index); {
			i := len(index) - 1
			for ; i >= 0; i-- {
				if index[i]++; step != nil {
					index[i] += step[i] - 1
				}
				if index[i] < start[i]+count[i] {
					break
				}
				index[i] = start[i]
			}
			if i < 0 {
				return
			}
		}
	}
}

// tiles cuts a box into boxes of a shape.
func (b box) tiles(shape []int) iter.Seq[box] {
	return func(yield func(box) bool) {
		for start := range indexes(b.Start, b.Count, shape) {
			tile := box{slices.Clone(start), slices.Clone(shape)}
			for i := range shape {
				tile.Count[i] = min(shape[i], b.Start[i]+b.Count[i]-start[i])
			}
			if !yield(tile) {
				return
			}
		}
	}
}

// offsetIn returns where an index is in an array of this count from start.
func offsetIn(start, count, index []int) (offset int) {
	for i, length := range count {
		offset = offset*length + index[i] - start[i]
	}
	return offset
}
