package query

import (
	"math"

	"isotach/field"
	"isotach/internal/small"
	"isotach/query/stats"
)

// stencil weighs cells of a chunk into the value at a point. It has none outside the grid.
type stencil struct {
	weights [4]float64
	cells   [4]uint16
	count   int32
}

// interpolate turns rows of a chunk's cells into rows of its points. Its inner loop is the longer one.
func (c *chunk) interpolate(dst, cells []float32, rows int, kind field.Kind) {
	n := c.values()
	if rows <= n || c.lattice != nil {
		for row := range rows {
			switch to, from := dst[row*n:][:n], cells[row*c.cells:][:c.cells]; {
			case c.cells == 0:
				small.Fill(to, missing)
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
		for row := range rows {
			own := cells[row*c.cells:]
			if s.count == 4 && kind != field.Direction {
				if sum := s.bilinear(own); !math.IsNaN(sum) {
					dst[row*n+i] = float32(sum)
					continue
				}
			}
			dst[row*n+i] = s.weigh(own, kind)
		}
	}
}

func weighAll(dst, cells []float32, stencils []stencil, kind field.Kind) {
	for i := range dst[:len(stencils)] {
		s := &stencils[i]
		switch {
		case s.count == 1:
			dst[i] = cells[s.cells[0]]
			continue
		case s.count == 0:
			dst[i] = missing
			continue
		case s.count == 4 && kind != field.Direction:
			if sum := s.bilinear(cells); !math.IsNaN(sum) {
				dst[i] = float32(sum)
				continue
			}
		}
		dst[i] = s.weigh(cells, kind)
	}
}

// bilinear is weigh for four corners that are all there. The conversions keep the compiler from fusing operations.
func (s *stencil) bilinear(v []float32) float64 {
	return float64(s.weights[0]*float64(v[s.cells[0]])) + float64(s.weights[1]*float64(v[s.cells[1]])) +
		(float64(s.weights[2]*float64(v[s.cells[2]])) + float64(s.weights[3]*float64(v[s.cells[3]])))
}

// weigh leaves missing corners out of the weights, and averages directions as vectors.
func (s *stencil) weigh(cells []float32, kind field.Kind) float32 {
	if s.count == 1 {
		return cells[s.cells[0]]
	}
	var sum, cosines, total float64
	for k, cell := range s.cells[:s.count] {
		switch value := cells[cell]; {
		case isMissing(value):
			continue
		case kind == field.Direction:
			sine, cosine := math.Sincos(radians(value))
			sum, cosines = sum+float64(s.weights[k]*sine), cosines+float64(s.weights[k]*cosine)
		default:
			sum += float64(s.weights[k] * float64(value))
		}
		total += s.weights[k]
	}
	switch {
	case total == 0:
		return missing
	case kind == field.Direction:
		return stats.Bearing(sum, cosines)
	}
	return float32(sum / total)
}
