package space

import (
	"math"

	"isotach/field"
	"isotach/grid"
	"isotach/query/request"
	"isotach/query/stats"
)

// method is how a map is made of another grid's cells.
type method struct {
	nearest, conservative bool
	// minCoverage is the share of a cell that must lie on the source, for a conservative mean.
	minCoverage float64
}

func methodOf(r *request.Request) method {
	m := method{r.Interpolation == request.Nearest, r.Interpolation == request.Conservative, defaultCoverage}
	if r.MinCoverage != nil {
		m.minCoverage = *r.MinCoverage
	}
	return m
}

// orNearest returns the method for a variable that may be a category, of which no mean is taken.
func (m method) orNearest(isCategory bool) method {
	if isCategory {
		return method{nearest: true}
	}
	return m
}

// overlaps makes each value of a chunk the mean of the cells that its own cell overlaps, weighted by the area they share.
type overlaps struct {
	ends   []int32 // of each value's shares
	shares []overlap
}

type overlap struct {
	cell int32
	area float32
}

// setOverlaps makes the chunk give the conservative mean over each of some target cells. A cell with Row -1 gets no value.
func (c *Chunk) setOverlaps(source, target *grid.Grid, cells []grid.Cell, minCoverage float64) {
	o, masks := &overlaps{ends: make([]int32, len(cells))}, blockMasks{numbers: map[[2]int]int{}}
	var taken []touched
	for i, cell := range cells {
		var spans []grid.Span
		var whole, covered float64
		if cell.Row >= 0 {
			spans, whole = source.CoverCell(target, cell)
		}
		first := len(taken)
		for _, s := range spans {
			for k, part := range s.Overlap {
				area := float64(float64(part) * source.CellArea(int(s.Row), int(s.Col)+k))
				taken, o.shares, covered = append(taken, masks.touch(grid.Cell{Row: s.Row, Col: s.Col + int32(k)})), append(o.shares, overlap{area: float32(area)}), covered+area
			}
		}
		if covered < whole*minCoverage*(1-coverageSlack) {
			taken, o.shares = taken[:first], o.shares[:first]
		}
		o.ends[i] = int32(len(taken))
	}
	masks.cut(c)
	for i, at := range taken {
		o.shares[i].cell = masks.indexOf(at)
	}
	c.overlaps = o
}

// weighAll leaves missing cells out of the weights, and averages directions as vectors.
func (o *overlaps) weighAll(dst, cells []float32, kind field.Kind) {
	first := int32(0)
	for i, end := range o.ends {
		var sum, cosines, total float64
		for _, s := range o.shares[first:end] {
			switch value, area := cells[s.cell], float64(s.area); {
			case stats.IsMissing(value):
			case kind == field.Direction:
				sine, cosine := math.Sincos(stats.Radians(value))
				sum, cosines, total = sum+float64(area*sine), cosines+float64(area*cosine), total+area
			default:
				sum, total = sum+area*float64(value), total+area // an exact product: fusing changes nothing
			}
		}
		switch first = end; {
		case total == 0:
			dst[i] = stats.Missing
		case kind == field.Direction:
			dst[i] = stats.Bearing(sum, cosines)
		default:
			dst[i] = float32(sum / total)
		}
	}
}
