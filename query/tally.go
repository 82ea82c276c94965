package query

import (
	"context"
	"slices"

	"isotach/field"
	"isotach/internal/small"
	"isotach/query/internal/exec"
	"isotach/query/internal/scan"
	"isotach/query/internal/space"
	"isotach/query/internal/stage"
	"isotach/query/internal/timeline"
	"isotach/query/stats"
)

// verification sums the slabs of a forecast and its truth into scores, by level and lead.
type verification struct {
	*scoring
	// pairs makes the forecast's columns, each plane with its members together, and then the analysis's, if there is one.
	pairs    *exec.Program
	columns  []*stage.Column
	members  []field.Member
	measured [][]float32 // by column, against observations
	scores   []score
	result   *stage.Cube
}

// outline returns the cube of the scores of a forecast.
func (v *verification) outline(forecast *stage.Cube) *stage.Cube {
	result := *forecast
	result.Calendar, result.Space, result.Columns = forecast.Calendar.ByLead(), space.NoPlace(), nil
	for _, column := range v.columns {
		for i := range v.scores {
			scores := column.Across(v.scores[i].name, v.scores[i].Units(column.Units))
			scores.Stage = column.Stage
			result.Columns = append(result.Columns, scores)
		}
	}
	return &result
}

func (v *verification) Units() int                        { return 1 }
func (v *verification) RowsBefore(unit int, _ bool) int64 { return int64(unit * v.result.Planes()) }

func (v *verification) CountTiles(ctx context.Context, _ small.Interval, counter *scan.TileCounter) error {
	return v.pairs.CountTiles(ctx, small.Interval{From: 0, To: v.pairs.Units()}, counter)
}

func (v *verification) Produce(ctx context.Context, _ small.Interval, _ bool, deliver func(*exec.Slab) error) error {
	planes, leads := v.result.Planes(), v.result.Calendar.Leads
	// Slabs are merged in order, so the sums do not depend on which finishes first.
	sums, parts := make([]stats.Scores, len(v.columns)*planes), map[*exec.Slab][]stats.Scores{}
	err := v.pairs.Run(ctx, small.Interval{From: 0, To: v.pairs.Units()}, func(s *exec.Slab) (bool, stage.Task) {
		own := make([]stats.Scores, len(v.columns)*s.Planes())
		parts[s] = own
		return v.hasTruth(s), func(w *stage.Worker) error {
			for i := range v.columns {
				v.score(w, s, i, own[i*s.Planes():])
			}
			return nil
		}
	}, func(s *exec.Slab) error {
		for i := range parts[s] {
			if plane := i % s.Planes(); parts[s][i].Count > 0 {
				lead, _ := slices.BinarySearch(leads, v.resultTimeOf(s, plane).Lead)
				sums[i/s.Planes()*planes+s.Position(plane)[stage.LevelAxis]*len(leads)+lead].Merge(&parts[s][i])
			}
		}
		delete(parts, s)
		return nil
	})
	if err != nil {
		return err
	}
	result := v.tabulate(sums)
	defer result.Release()
	return deliver(result)
}

func (v *verification) resultTimeOf(s *exec.Slab, plane int) *timeline.ResultTime {
	at := s.Position(plane)
	return v.pairs.Calendar.At(at[stage.OuterAxis], at[stage.InnerAxis])
}

// hasTruth spares the work on times for which there are no observations.
func (v *verification) hasTruth(s *exec.Slab) bool {
	for plane := range s.Planes() {
		if m := v.resultTimeOf(s, plane); m != nil && (v.observed == nil || v.observed.byTime[m.Valid()] != nil) {
			return true
		}
	}
	return false
}

func (v *verification) score(w *stage.Worker, s *exec.Slab, column int, parts []stats.Scores) {
	n, members := s.Places.Len(), len(v.members)
	weights, truth := w.Borrow(n), w.Borrow(n)
	v.pairs.Space.Weigh(weights, s.Places)
	for plane := range s.Planes() {
		switch m := v.resultTimeOf(s, plane); {
		case m == nil:
			continue
		case v.observed != nil:
			v.observed.at(m.Valid(), v.measured[column], truth, weights)
		default:
			truth = s.Output(len(v.columns) + column)[plane*n:][:n]
		}
		parts[plane].Add(&w.Statistics, s.Output(column)[plane*members*n:][:members*n], members, n, truth, weights, slices.Contains(v.Scores, rankHistogram))
	}
}

func (v *verification) tabulate(sums []stats.Scores) *exec.Slab {
	planes, members := v.result.Planes(), len(v.members)
	result := &exec.Slab{Places: small.Interval{From: 0, To: 1}, Present: slices.Repeat([]bool{true}, planes)}
	for axis, length := range v.result.Lengths() {
		result.Axes[axis] = small.Interval{From: 0, To: length}
	}
	for column := range v.columns {
		for _, figure := range v.scores {
			values := result.Allocate(planes)
			for plane := range values {
				if values[plane] = stats.Missing; members > 1 || !figure.needsEnsemble {
					values[plane] = float32(figure.of(&sums[column*planes+plane], members))
				}
			}
		}
	}
	return result
}
