package space

import (
	"math"

	"isotach/field"
	"isotach/internal/small"
	"isotach/query/stats"
)

// stencil weighs cells of a chunk into the value at a point. It has none outside the grid.
type stencil struct {
	weights [4]float64
	cells   [4]int32
	count   int32
}

// Interpolate turns rows of a chunk's cells into rows of its points. It mostly does one point at a time for all rows. It
// goes row by row if there are few rows, or if the points make a map.
func (c *Chunk) Interpolate(dst, cells []float32, rows int, kind field.Kind) {
	n := c.Values()
	if rows < min(n, 8) || c.Pitch > 0 || c.overlaps != nil {
		for row := range rows {
			switch to, from := dst[row*n:][:n], cells[row*c.Cells:][:c.Cells]; {
			case c.Cells == 0:
				small.Fill(to, stats.Missing)
			case c.overlaps != nil:
				c.overlaps.weighAll(to, from, kind)
			case c.lattice != nil:
				c.lattice.weighAll(to, from, kind)
			default:
				weighAll(to, from, c.stencils, kind)
			}
		}
		return
	}
	for i := range c.stencils {
		s := &c.stencils[i]
		together := s.count == 4 && kind != field.Direction && s.cells == [4]int32{s.cells[0], s.cells[0] + 1, s.cells[0] + 2, s.cells[0] + 3}
		if together && !stats.BilinearRows(dst[i:], n, cells[s.cells[0]:], c.Cells, rows, &s.weights) {
			continue
		}
		for row := range rows {
			switch to := &dst[row*n+i]; {
			case s.count == 1:
				*to = cells[row*c.Cells+int(s.cells[0])]
			case !together || stats.IsMissing(*to):
				*to = s.value(cells[row*c.Cells:], kind)
			}
		}
	}
}

func weighAll(dst, cells []float32, stencils []stencil, kind field.Kind) {
	for i := range dst[:len(stencils)] {
		if s := &stencils[i]; s.count == 1 {
			dst[i] = cells[s.cells[0]]
		} else {
			dst[i] = s.value(cells, kind)
		}
	}
}

func (s *stencil) value(v []float32, kind field.Kind) float32 {
	if s.count == 4 && kind != field.Direction {
		if sum := stats.Bilinear(&s.weights, v[s.cells[0]], v[s.cells[1]], v[s.cells[2]], v[s.cells[3]]); !math.IsNaN(sum) {
			return float32(sum)
		}
	}
	return s.Weigh(v, kind)
}

// Weigh leaves missing corners out of the weights, and averages directions as vectors.
func (s *stencil) Weigh(cells []float32, kind field.Kind) float32 {
	if s.count == 1 {
		return cells[s.cells[0]]
	}
	var sum, cosines, total float64
	for k, cell := range s.cells[:s.count] {
		switch value := cells[cell]; {
		case stats.IsMissing(value):
			continue
		case kind == field.Direction:
			sine, cosine := math.Sincos(stats.Radians(value))
			sum, cosines = sum+float64(s.weights[k]*sine), cosines+float64(s.weights[k]*cosine)
		default:
			sum += float64(s.weights[k] * float64(value))
		}
		total += s.weights[k]
	}
	switch {
	case total == 0:
		return stats.Missing
	case kind == field.Direction:
		return stats.Bearing(sum, cosines)
	}
	return float32(sum / total)
}
