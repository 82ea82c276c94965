package query

import (
	"context"
	"slices"

	"isotach/fault"
	"isotach/internal/admission"
	"isotach/internal/small"
	"isotach/query/internal/exec"
	"isotach/query/internal/scan"
	"isotach/query/internal/score"
	"isotach/query/internal/stage"
	"isotach/query/stats"
)

// tally adds up the terms of each case, and takes the scores from the sums. It goes through the cases run by run,
// as they are stored, so it holds no more for a long archive than for a short one.
type tally struct {
	scores *score.Set
	// cases has a column for each term of each variable.
	cases  *exec.Program
	result *stage.Cube
	// positions has, for each result time of the cases, its position in the calendar of scores. It is -1 if there is no
	// truth then.
	positions []int32
	// shares says how the places of the cases are added up. It is nil if each place has scores of its own.
	shares sharing
}

// sharing says how places of the cases count towards places of the result, such as cells towards areas. It calls visit
// with a place of the result and the weights of consecutive places of the cases, starting at places.From+first.
type sharing func(places small.Interval, visit func(place, first int, weights []float32))

// sums holds the sums for one slab of the result, by plane, variable and place. Each entry has a sum for each term, and
// then the number of cases.
type sums struct {
	slab        *exec.Slab
	first, size int // the slab's first plane in the result, and its number of planes
	values      []float64
}

// partSums is what a stretch of one plane adds to a place, for each variable in turn.
type partSums struct {
	plane, place int
	values       []float64
}

func (t *tally) variables() int { return len(t.cases.Columns) / t.scores.Terms }

func (t *tally) Units() int { return 1 }

func (t *tally) RowsBefore(unit int, table bool) int64 {
	places := t.result.Space.Places()
	size := places.Size
	if table {
		size = places.CountPresent(small.Interval{From: 0, To: size})
	}
	return int64(unit * t.result.Planes() * size)
}

func (t *tally) CountTiles(ctx context.Context, _ small.Interval, counter *scan.TileCounter) error {
	return t.cases.CountTiles(ctx, small.Interval{From: 0, To: t.cases.Units()}, counter)
}

// bytesOfPlane is the memory of one plane's sums and scores.
func (t *tally) bytesOfPlane() int64 {
	return int64(t.result.Space.Places().Size) * int64(8*t.variables()*(t.scores.Terms+1)+4*len(t.result.Columns))
}

func (t *tally) checkSize(ctx context.Context) error {
	if most := 4 * exec.SlabTarget(ctx); t.bytesOfPlane() > most {
		return fault.TooLarge.Keyf("verify", "scoring %d places apart takes %d MiB, more than the limit of %d; ask for fewer places, variables or scores at a time",
			t.result.Space.Places().Size, t.bytesOfPlane()>>20, most>>20)
	}
	return nil
}

// Produce goes through the cases once for each slab of the result, and reads those that belong to it.
func (t *tally) Produce(ctx context.Context, _ small.Interval, _ bool, deliver func(*exec.Slab) error) error {
	first := 0
	for slab := range exec.WholePlanes(t.result, int(max(1, exec.SlabTarget(ctx)/t.bytesOfPlane()))) {
		if err := t.produceSlab(ctx, &sums{slab: slab, first: first, size: slab.Planes()}, deliver); err != nil {
			return err
		}
		first += slab.Planes()
	}
	return nil
}

func (t *tally) produceSlab(ctx context.Context, to *sums, deliver func(*exec.Slab) error) error {
	release, err := admission.Reserve(ctx, int64(to.size)*t.bytesOfPlane())
	if err != nil {
		return err
	}
	defer release()
	to.values = make([]float64, to.size*t.variables()*to.slab.Places.Len()*(t.scores.Terms+1))
	// Slabs are added in order, so the sums do not depend on which finishes first.
	parts := map[*exec.Slab]*[]partSums{}
	err = t.cases.Run(ctx, small.Interval{From: 0, To: t.cases.Units()}, func(s *exec.Slab) (bool, stage.Task) {
		wanted := false
		for plane := range s.Planes() {
			wanted = wanted || t.planeOf(s, plane, to) >= 0
		}
		if t.shares == nil || !wanted {
			return wanted, nil
		}
		own := new([]partSums)
		parts[s] = own
		return true, func(*stage.Worker) error {
			*own = t.sumShares(s, to)
			return nil
		}
	}, func(s *exec.Slab) error {
		if own := parts[s]; own != nil {
			t.addParts(to, *own)
		} else if s.Values != nil {
			t.addPlaces(to, s)
		}
		delete(parts, s)
		return nil
	})
	if err != nil {
		return err
	}
	defer to.slab.Release()
	t.takeScores(to)
	return deliver(to.slab)
}

// planeOf returns the plane of the sums that a plane of cases goes into, or -1.
func (t *tally) planeOf(s *exec.Slab, plane int, to *sums) int {
	at := s.Position(plane)
	m := t.cases.Calendar.At(at[stage.OuterAxis], at[stage.InnerAxis])
	if m == nil || t.positions[m.Number] < 0 {
		return -1
	}
	position, inner := int(t.positions[m.Number]), t.result.Calendar.Inner
	if own := (position/inner*len(t.result.Levels)+at[stage.LevelAxis])*inner + position%inner - to.first; 0 <= own && own < to.size {
		return own
	}
	return -1
}

// at returns the sums of one variable at one place.
func (t *tally) at(s *sums, plane, variable, place int) []float64 {
	n := t.scores.Terms + 1
	return s.values[((plane*t.variables()+variable)*s.slab.Places.Len()+place)*n:][:n]
}

func (t *tally) sumShares(s *exec.Slab, to *sums) (parts []partSums) {
	n, terms, hasCaseWeights := s.Places.Len(), t.scores.Terms, t.scores.Wants(score.Weight)
	t.shares(s.Places, func(place, first int, weights []float32) {
		cells := countCases(weights, weights)
		for plane := range s.Planes() {
			part := partSums{plane: t.planeOf(s, plane, to), place: place}
			if part.plane < 0 {
				continue
			}
			part.values = make([]float64, 0, len(s.Values)+t.variables())
			count := cells
			for column := range s.Values {
				values := s.Output(column)[plane*n+first:][:len(weights)]
				sum, total := stats.WeightedSum(values, weights)
				// The first term is each case's own weight. Mostly those are all 1, and then the cases need not be
				// counted one by one.
				if column%terms == 0 {
					if count = cells; sum != total || hasCaseWeights {
						count = countCases(values, weights)
					}
				}
				if part.values = append(part.values, sum); column%terms == terms-1 {
					part.values = append(part.values, count)
				}
			}
			parts = append(parts, part)
		}
	})
	return parts
}

func countCases(caseWeights, placeWeights []float32) float64 {
	count := 0
	for i, weight := range placeWeights {
		if weight > 0 && caseWeights[i] > 0 {
			count++
		}
	}
	return float64(count)
}

func (t *tally) addParts(to *sums, parts []partSums) {
	for _, part := range parts {
		for i, value := range part.values {
			t.at(to, part.plane, i/(t.scores.Terms+1), part.place)[i%(t.scores.Terms+1)] += value
		}
	}
}

func (t *tally) addPlaces(to *sums, s *exec.Slab) {
	n, terms := s.Places.Len(), t.scores.Terms
	for plane := range s.Planes() {
		own := t.planeOf(s, plane, to)
		for column := 0; own >= 0 && column < len(s.Values); column++ {
			sums := t.at(to, own, column/terms, s.Places.From)[:n*(terms+1)]
			for i, value := range s.Output(column)[plane*n:][:n] {
				if sums[i*(terms+1)+column%terms] += float64(value); column%terms == 0 && value > 0 {
					sums[i*(terms+1)+terms]++
				}
			}
		}
	}
}

// takeScores fills the slab. The last figure of each variable is its number of cases.
func (t *tally) takeScores(from *sums) {
	s, figures, n := from.slab, t.scores.Figures, from.slab.Places.Len()
	s.Present = make([]bool, from.size)
	places := t.result.Space.Places()
	for variable := range t.variables() {
		columns := make([][]float32, len(figures)+1)
		for k := range columns {
			columns[k] = s.Allocate(from.size * n)
		}
		for i := range from.size * n {
			mean := t.at(from, i/n, variable, i%n)
			weight, count := mean[0], mean[len(mean)-1]
			for k := range mean {
				mean[k] /= weight
			}
			for k, figure := range figures {
				// A score may have no value, as the share of hits has none where nothing happened.
				if columns[k][i] = float32(figure.Of(mean)); count == 0 || stats.IsMissing(columns[k][i]) {
					columns[k][i] = stats.Missing
				}
			}
			columns[len(figures)][i] = float32(count)
		}
		for k := 0; places.IsMap() && places.Present != nil && k < len(columns); k++ {
			for plane := range slices.Chunk(columns[k], n) {
				places.Blank(plane, s.Places, stats.Missing)
			}
		}
	}
	for plane := range s.Present {
		at := s.Position(plane)
		s.Present[plane] = t.result.Calendar.At(at[stage.OuterAxis], at[stage.InnerAxis]) != nil
	}
}
