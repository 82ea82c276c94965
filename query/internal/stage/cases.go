package stage

import (
	"fmt"
	"slices"

	"isotach/field"
	"isotach/internal/small"
	"isotach/query/internal/score"
	"isotach/query/stats"
)

// Comparison is an ensemble and the truth, at the same places and times.
type Comparison struct {
	Forecast Stage
	Members  []field.Member
	Truth    Stage
}

// Terms returns a stage for each term of some scores. others has a stage for each entry of set.Needs.
func (c Comparison) Terms(set *score.Set, others []Stage) []Stage {
	return c.split("the terms of the scores", others, set.Terms, set.Compute)
}

// Chances returns the chance of an event, and whether it happened. Both are missing where a member or the truth is.
func (c Comparison) Chances(event stats.Statistic) (forecast, observed Stage) {
	both := c.split(event.String(), nil, 2, func(_ *stats.Scratch, cases *score.Cases, out [][]float32) {
		event.Chances(cases.Members, out[0])
		event.Chances(cases.Truth, out[1])
		// Adding zero times the other makes each missing where the other is.
		stats.Combine(out[0], out, []float64{1, 0}, 0)
		stats.Combine(out[1], out, []float64{0, 1}, 0)
	})
	return both[0], both[1]
}

func (c Comparison) split(what string, others []Stage, count int, compute func(*stats.Scratch, *score.Cases, [][]float32)) []Stage {
	all := &casesStage{c, CostOf(c.Forecast), what, others, count, compute}
	parts := make([]Stage, count)
	for i := range parts {
		parts[i] = &termStage{all, i}
	}
	return parts
}

// casesStage works out several numbers for each case. Its kernel gives the rows of each in turn, and only a termStage reads it.
type casesStage struct {
	Comparison
	forecastCost Cost
	what         string
	others       []Stage
	count        int
	compute      func(*stats.Scratch, *score.Cases, [][]float32)
}

func (s *casesStage) String() string {
	return fmt.Sprintf("compare %d members with the truth, for %s", len(s.Members), s.what)
}

func (s *casesStage) Inputs() []Stage { return append([]Stage{s.Forecast, s.Truth}, s.others...) }

func (s *casesStage) Cost(inputs Cost) Cost {
	each, more := s.forecastCost, len(s.Members)-1
	return inputs.Plus(Cost{more*each.Scratch + s.count, more * each.Fields, more * each.Direct, more * each.Buffered})
}

type casesKernel struct {
	*casesStage
	inputs []Kernel
}

func (s *casesStage) Prepare(j *Job, want Selection) (_ Kernel, err error) {
	k := &casesKernel{s, make([]Kernel, 2+len(s.others))}
	for i, input := range s.Inputs() {
		own := want
		if i == 0 {
			own = want.ofMembers(s.Members)
		}
		if k.inputs[i], err = input.Prepare(j, own); err != nil {
			return nil, err
		}
	}
	return k, nil
}

func (k *casesKernel) MarkStored(rows []bool) { small.Fill(rows, true) }

func (k *casesKernel) Eval(w *Worker, chunk int, dst []float32) error {
	n, rows := len(dst)/k.count, make([][]float32, len(k.inputs), len(k.inputs)+k.count)
	for i, input := range k.inputs {
		size := n
		if i == 0 {
			size *= len(k.Members)
		}
		rows[i] = w.Borrow(size)
		if err := w.Eval(input, chunk, rows[i]); err != nil {
			return err
		}
	}
	k.compute(&w.statistics, &score.Cases{Members: rows[0], Truth: rows[1], Others: rows[2:]}, slices.AppendSeq(rows[len(rows):], slices.Chunk(dst, n)))
	return nil
}

// termStage gives one of the numbers that a casesStage works out.
type termStage struct {
	all   *casesStage
	index int
}

func (s *termStage) String() string       { return fmt.Sprint("take term ", s.index) }
func (s *termStage) Inputs() []Stage      { return []Stage{s.all} }
func (s *termStage) Cost(input Cost) Cost { return input }

func (s *termStage) Prepare(j *Job, want Selection) (Kernel, error) {
	all, err := j.share(s.all, want)
	return &statisticKernel{all, s.index, s.all.count}, err
}
