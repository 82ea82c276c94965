package stats

import (
	"math"
	"slices"

	"isotach/fault"
	"isotach/internal/small"
)

var nan = float32(math.NaN())

// Ensemble is a list of statistics, prepared for a number of members. It is immutable.
type Ensemble struct {
	stats               []Statistic
	members, minMembers int
	direction           bool
	sorts               bool
}

// NewEnsemble prepares stats for an ensemble of the given size. A statistic is missing where fewer
// than minMembers have a value (0 means all); only count never is. Directions are degrees on a circle.
func NewEnsemble(stats []Statistic, members, minMembers int, direction bool) (*Ensemble, error) {
	if minMembers == 0 {
		minMembers = members
	}
	switch {
	case members < 1:
		return nil, fault.Invalid.Keyf("ensemble", "there are no members to reduce")
	case minMembers < 1 || minMembers > members:
		return nil, fault.Invalid.Keyf("min_members", "must be between 1 and the %d members that there are, not %d", members, minMembers)
	}
	e := &Ensemble{stats: slices.Clone(stats), members: members, minMembers: minMembers, direction: direction}
	seen := make(map[Statistic]bool, len(stats))
	for _, s := range stats {
		if seen[s] {
			return nil, fault.Invalid.Keyf("ensemble", "%s is asked for twice", s)
		}
		if direction && s.measure != mean && s.measure != count && !s.isProbability() {
			return nil, fault.Invalid.Keyf("ensemble", "directions lie on a circle and have no %s: ask for their mean, count or a probability", s)
		}
		seen[s], e.sorts = true, e.sorts || s.measure == quantile
	}
	return e, nil
}

// Scratch is working memory. Its zero value is ready for use, by one goroutine at a time.
type Scratch struct {
	keys, picks, counts []int32
	sorted, spare       []float32
	sums                []float64

	// For cells that lack some members.
	present, partial []int32
	packed, results  []float32
	rows             [][]float32
}

// Row lends n values with undefined contents, until the scratch is next used.
func (s *Scratch) Row(n int) []float32 { return small.Resize(&s.spare, n) }

// matrix is a row of cells for each member.
type matrix struct {
	values                 []float32
	stride, members, cells int
}

// newMatrix checks the bounds on which the vector kernels rely.
func newMatrix(values []float32, members, cells int) matrix {
	return matrix{values[:len(values):len(values)][:members*cells], cells, members, cells}
}

func (m matrix) row(member int) []float32 { return m.values[member*m.stride:][:m.cells] }

// slice returns up to size cells from start on.
func (m matrix) slice(start, size int) matrix {
	return matrix{m.values[start:], m.stride, m.members, min(size, m.cells-start)}
}

// cellsAtOnce bounds the scratch memory, and keeps it in the cache.
const cellsAtOnce = 1024

// Reduce computes every statistic for n cells. Member m of cell i is values[m*n+i], which may be
// overwritten; statistic k goes to out[k][i].
func (e *Ensemble) Reduce(s *Scratch, values []float32, n int, out [][]float32) {
	if n == 0 {
		return
	}
	all := newMatrix(values, e.members, n)
	if e.minMembers < e.members {
		all = withoutAbsentMembers(all, e.minMembers)
	}
	for start := 0; start < n; start += cellsAtOnce {
		part := all.slice(start, cellsAtOnce)
		e.reduceComplete(s, part, out, start)
		if e.minMembers < part.members {
			e.reducePartial(s, part, out, start)
		}
	}
}

// reduceComplete writes the statistics to out, from index start on. Each but the count is NaN where a member is missing.
func (e *Ensemble) reduceComplete(s *Scratch, m matrix, out [][]float32, start int) {
	spare := small.Resize(&s.spare, m.cells)
	means, needsMeans := spare, false
	for k, stat := range e.stats {
		if stat.measure == mean {
			means, needsMeans = out[k][start:][:m.cells], true
		}
	}
	if e.sorts {
		e.orderStatistics(s, m, out, start)
	}
	for k, stat := range e.stats {
		dst := out[k][start:][:m.cells]
		switch stat.measure {
		case mean, quantile:
		case sampleStd:
			moments(means, dst, m, m.members-1)
			needsMeans = false
		case populationStd:
			moments(means, dst, m, m.members)
			needsMeans = false
		case least:
			fold(Minimum, dst, m)
		case greatest:
			fold(Maximum, dst, m)
		case count:
			for i, present := range s.countPresent(m) {
				dst[i] = float32(present)
			}
		default:
			stat.shares(dst, m)
		}
	}
	switch {
	case needsMeans && e.direction:
		meanDirection(means, m)
	case needsMeans:
		moments(means, spare, m, m.members)
	}
}

func fold(into func(dst, src []float32), dst []float32, m matrix) {
	copy(dst, m.row(0))
	for member := 1; member < m.members; member++ {
		into(dst, m.row(member))
	}
}

// orderStatistics computes the quantiles, each from the two ranks around it.
func (e *Ensemble) orderStatistics(s *Scratch, m matrix, out [][]float32, start int) {
	position := func(stat Statistic) (rank, fraction float64) {
		return math.Modf(stat.parameter * float64(m.members-1) / 100)
	}
	s.picks = s.picks[:0]
	for _, stat := range e.stats {
		if stat.measure == quantile {
			rank, fraction := position(stat)
			s.picks = append(s.picks, int32(rank))
			if fraction > 0 {
				s.picks = append(s.picks, int32(rank)+1)
			}
		}
	}
	picked, next := s.sort(m, s.picks), 0
	for k, stat := range e.stats {
		if stat.measure != quantile {
			continue
		}
		dst := out[k][start:][:m.cells]
		if _, fraction := position(stat); fraction > 0 {
			Combine(dst, [][]float32{picked.row(next), picked.row(next + 1)}, []float64{1 - fraction, fraction}, 0)
			next += 2
		} else {
			copy(dst, picked.row(next))
			next++
		}
	}
}

// meanDirection averages unit vectors. Where they cancel there is no mean.
func meanDirection(dst []float32, m matrix) {
	for i := range dst {
		var east, north float64
		for member := range m.members {
			sin, cos := math.Sincos(float64(m.values[member*m.stride+i]) * (math.Pi / 180))
			east, north = east+sin, north+cos
		}
		dst[i] = MeanBearing(east, north, float64(m.members))
	}
}

// MeanBearing is Bearing for a sum of unit vectors that have some weight in all. It is missing where they cancel.
func MeanBearing(east, north, weight float64) float32 {
	if math.Abs(east)+math.Abs(north) < 1e-9*weight {
		return nan
	}
	return Bearing(east, north)
}

// Bearing returns the direction in which a vector points, in degrees clockwise from north, in [0, 360).
func Bearing(east, north float64) float32 {
	degrees := float32(180 + float64(math.Atan2(-east, -north)*(180/math.Pi)))
	if degrees == 360 || degrees < 1e-9 {
		return 0
	}
	return degrees
}
