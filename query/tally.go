package query

import (
	"context"
	"slices"

	"isotach/field"
	"isotach/query/stats"
)

// verification sums the slabs of a forecast and its truth into scores, by level and lead.
type verification struct {
	*scoring
	// pairs makes the forecast's columns, each plane with its members together, and then the analysis's, if there is one.
	pairs    *program
	columns  []*output
	members  []field.Member
	measured [][]float32 // by column, against observations
	scores   []score
	result   *cube
}

// outline returns the cube of the scores of a forecast.
func (v *verification) outline(forecast *cube) *cube {
	result := *forecast
	result.calendar, result.space, result.columns = forecast.calendar.byLead(), noPlace(), nil
	for _, column := range v.columns {
		for i := range v.scores {
			scores := column.statistic(v.scores[i].name, v.scores[i].units(column.Units))
			scores.stage = column.stage
			result.columns = append(result.columns, scores)
		}
	}
	return &result
}

func (v *verification) units() int                        { return 1 }
func (v *verification) rowsBefore(unit int, _ bool) int64 { return int64(unit * v.result.planes()) }

func (v *verification) countTiles(ctx context.Context, _ interval, counter *tileCounter) error {
	return v.pairs.countTiles(ctx, interval{0, v.pairs.units()}, counter)
}

func (v *verification) produce(ctx context.Context, _ interval, _ bool, deliver func(*slab) error) error {
	planes, leads := v.result.planes(), v.result.calendar.leads
	// Slabs are merged in order, so the sums do not depend on which finishes first.
	sums, parts := make([]stats.Scores, len(v.columns)*planes), map[*slab][]stats.Scores{}
	err := v.pairs.run(ctx, interval{0, v.pairs.units()}, func(s *slab) (bool, task) {
		own := make([]stats.Scores, len(v.columns)*s.planes())
		parts[s] = own
		return v.hasTruth(s), func(w *worker) error {
			for i := range v.columns {
				v.score(w, s, i, own[i*s.planes():])
			}
			return nil
		}
	}, func(s *slab) error {
		for i := range parts[s] {
			if plane := i % s.planes(); parts[s][i].Count > 0 {
				lead, _ := slices.BinarySearch(leads, v.momentOf(s, plane).lead)
				sums[i/s.planes()*planes+s.position(plane)[levelAxis]*len(leads)+lead].Merge(&parts[s][i])
			}
		}
		delete(parts, s)
		return nil
	})
	if err != nil {
		return err
	}
	result := v.tabulate(sums)
	defer result.release()
	return deliver(result)
}

func (v *verification) momentOf(s *slab, plane int) *moment {
	at := s.position(plane)
	return v.pairs.calendar.at(at[outerAxis], at[innerAxis])
}

// hasTruth spares the work on times for which there are no observations.
func (v *verification) hasTruth(s *slab) bool {
	for plane := range s.planes() {
		if m := v.momentOf(s, plane); m != nil && (v.observed == nil || v.observed.byTime[m.valid()] != nil) {
			return true
		}
	}
	return false
}

func (v *verification) score(w *worker, s *slab, column int, parts []stats.Scores) {
	n, members := s.places.len(), len(v.members)
	weights, truth := w.borrow(n), w.borrow(n)
	v.pairs.space.weigh(weights, s.places)
	for plane := range s.planes() {
		switch m := v.momentOf(s, plane); {
		case m == nil:
			continue
		case v.observed != nil:
			v.observed.at(m.valid(), v.measured[column], truth, weights)
		default:
			truth = s.output(len(v.columns) + column)[plane*n:][:n]
		}
		parts[plane].Add(&w.statistics, s.output(column)[plane*members*n:][:members*n], members, n, truth, weights, slices.Contains(v.Scores, rankHistogram))
	}
}

func (v *verification) tabulate(sums []stats.Scores) *slab {
	planes, members := v.result.planes(), len(v.members)
	result := &slab{places: interval{0, 1}, present: slices.Repeat([]bool{true}, planes)}
	for axis, length := range v.result.lengths() {
		result.axes[axis] = interval{0, length}
	}
	for column := range v.columns {
		for _, figure := range v.scores {
			values := result.allocate(planes)
			for plane := range values {
				if values[plane] = missing; members > 1 || !figure.needsEnsemble {
					values[plane] = float32(figure.of(&sums[column*planes+plane], members))
				}
			}
		}
	}
	return result
}
