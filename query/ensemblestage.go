package query

import (
	"context"
	"fmt"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/query/stats"
)

// reduceMembers is the operator of the key ensemble.
func reduceMembers(ctx context.Context, r *Request, c *cube) error {
	statistics, err := parseStatistics(r, len(c.columns))
	if statistics == nil {
		return err
	}
	if r.MinMembers < 0 || r.MinMembers > len(c.members) {
		return fault.Invalid.Keyf("min_members", "%d is not between 1 and the %d members selected", r.MinMembers, len(c.members))
	}
	var columns []*output
	for _, column := range c.columns {
		if !column.hasMembers || len(c.members) < 2 {
			return fault.Invalid.Keyf("ensemble", "a statistic across members needs at least two, and %s has one in this selection", column.Name)
		}
		all := &ensembleStage{input: column.stage, inputCost: costOf(column.stage), members: c.members, statistics: statistics}
		if all.reducer, err = stats.NewEnsemble(statistics, len(c.members), r.MinMembers, column.Kind == field.Direction); err != nil {
			return blame("ensemble", err)
		}
		for i, statistic := range statistics {
			columns = append(columns, column.acrossMembers(statistic, &statisticStage{all, i}))
		}
	}
	c.columns = columns
	return c.dropMembers(ctx, "ensemble", r.MinMembers)
}

func parseStatistics(r *Request, columns int) (statistics []stats.Statistic, _ error) {
	switch {
	case r.Ensemble == nil && r.MinMembers != 0:
		return nil, fault.Invalid.Keyf("min_members", "applies to ensemble statistics, and ensemble is not given")
	case r.Ensemble != nil && len(r.Ensemble) == 0:
		return nil, emptyList("ensemble")
	case len(r.Ensemble)*columns > maxColumns:
		return nil, fault.TooLarge.Keyf("ensemble", "the result would have more than the limit of %d columns", maxColumns)
	}
	for _, text := range r.Ensemble {
		statistic, err := stats.Parse(text)
		if err != nil {
			return nil, blame("ensemble", err)
		}
		statistics = append(statistics, statistic)
	}
	return statistics, nil
}

// acrossMembers describes a statistic of the column.
func (o *output) acrossMembers(statistic stats.Statistic, s stage) *output {
	pooled := o.statistic(statistic.Suffix(), statistic.Units(o.Units))
	pooled.stage, pooled.Static = s, o.Static
	pooled.Difference = statistic.IsSpread() || o.Difference && statistic.KeepsUnits()
	isMean := statistic.Suffix() == "mean"
	if isMean {
		pooled.amount = o.amount
		pooled.Vector, pooled.Component, pooled.alongGrid, pooled.alongEarth = o.Vector, o.Component, o.alongGrid, o.alongEarth
		if o.Kind == field.Direction {
			pooled.Kind = o.Kind
		}
	}
	// Quantiles and probabilities of two periods do not add up to those of both.
	if isMean && (o.Statistic == field.Sum || o.Statistic == field.Mean) {
		pooled.Statistic = o.Statistic
	}
	return pooled
}

// ensembleStage makes all the statistics of a column together, as quantiles share one sort. So its kernel gives the
// rows of each statistic in turn, and only a statisticStage reads it.
type ensembleStage struct {
	input      stage
	inputCost  cost
	members    []field.Member
	statistics []stats.Statistic
	reducer    *stats.Ensemble
}

func (s *ensembleStage) String() string {
	return fmt.Sprintf("%s of %d members", strings.Join(collect(s.statistics, stats.Statistic.String), ", "), len(s.members))
}

func (s *ensembleStage) inputs() []stage { return []stage{s.input} }

func (s *ensembleStage) cost(input cost) cost {
	return input.folded(len(s.members), len(s.members)+len(s.statistics))
}

type ensembleKernel struct {
	*ensembleStage
	gathering
	folding
}

func (s *ensembleStage) prepare(j *job, want selection) (_ kernel, err error) {
	want.layers, want.members = layersOf(s.members, collect(want.layers, func(l layer) field.Level { return l.level })), len(s.members)
	k := &ensembleKernel{ensembleStage: s, gathering: gathering{want.rows()}}
	k.folding, err = j.fold(k, s.input, s.inputCost, want, want.rows())
	return k, err
}

func (k *ensembleKernel) markStored(rows []bool) {
	each := make([]bool, k.rows)
	markBatches(k.batches, each)
	clear(rows)
	for i, stored := range each {
		rows[i%len(rows)] = rows[i%len(rows)] || stored
	}
}

func (k *ensembleKernel) finish(w *worker, s *state, dst []float32) {
	size, results := len(dst)/len(k.statistics), resize(&w.operands, len(k.statistics))
	for i := range results {
		results[i] = dst[i*size:][:size]
	}
	k.reducer.Reduce(&w.statistics, s.values, size, results)
}

// statisticStage gives one of an ensemble's statistics.
type statisticStage struct {
	all   *ensembleStage
	index int
}

func (s *statisticStage) String() string       { return "take the " + s.all.statistics[s.index].String() }
func (s *statisticStage) inputs() []stage      { return []stage{s.all} }
func (s *statisticStage) cost(input cost) cost { return input }

func (s *statisticStage) prepare(j *job, want selection) (kernel, error) {
	all, err := j.share(s.all, want)
	return &statisticKernel{all, s.index, len(s.all.statistics)}, err
}

type statisticKernel struct {
	*sharedKernel
	index, count int
}

func (k *statisticKernel) eval(w *worker, chunk int, dst []float32) error {
	values, err := k.values(w, chunk, k.count*len(dst))
	if err == nil {
		copy(dst, values[k.index*len(dst):])
	}
	return err
}
