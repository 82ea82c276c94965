package stage

import (
	"context"
	"fmt"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
	"isotach/query/request"
	"isotach/query/stats"
)

// reduceMembers is the operator of the key ensemble.
func reduceMembers(ctx context.Context, r *request.Request, c *Cube) error {
	statistics, err := parseStatistics(r, len(c.Columns))
	if statistics == nil {
		return err
	}
	if r.MinMembers < 0 || r.MinMembers > len(c.Members) {
		return fault.Invalid.Keyf("min_members", "%d is not between 1 and the %d members selected", r.MinMembers, len(c.Members))
	}
	var columns []*Column
	for _, column := range c.Columns {
		if !column.HasMembers || len(c.Members) < 2 {
			return fault.Invalid.Keyf("ensemble", "a statistic across members needs at least two, and %s has one in this selection", column.Name)
		}
		all := &ensembleStage{input: column.Stage, inputCost: CostOf(column.Stage), members: c.Members, statistics: statistics}
		if all.reducer, err = stats.NewEnsemble(statistics, len(c.Members), r.MinMembers, column.Kind == field.Direction); err != nil {
			return fault.Blame("ensemble", err)
		}
		var together Stage = all
		if r.MinMembers == 0 {
			together = testMembersFirst(all, c.Space)
		}
		for i, statistic := range statistics {
			columns = append(columns, column.acrossMembers(statistic, &statisticStage{together, statistics, i}))
		}
	}
	c.Columns = columns
	return c.DropMembers(ctx, "ensemble", r.MinMembers)
}

func parseStatistics(r *request.Request, columns int) (statistics []stats.Statistic, _ error) {
	switch {
	case r.Ensemble == nil && r.MinMembers != 0:
		return nil, fault.Invalid.Keyf("min_members", "applies to ensemble statistics, and ensemble is not given")
	case r.Ensemble == nil:
		return nil, nil
	}
	return parseEach("ensemble", r.Ensemble, columns)
}

// parseEach reads the statistics that a key lists, each of which is taken of so many columns.
func parseEach(key string, texts []string, columns int) (statistics []stats.Statistic, _ error) {
	switch {
	case len(texts) == 0:
		return nil, request.EmptyList(key)
	case len(texts)*columns > MaxColumns:
		return nil, fault.TooLarge.Keyf(key, "the result would have more than the limit of %d columns", MaxColumns)
	}
	for _, text := range texts {
		statistic, err := stats.Parse(text)
		if err != nil {
			return nil, fault.Blame(key, err)
		}
		statistics = append(statistics, statistic)
	}
	return statistics, nil
}

// acrossMembers describes a statistic of the column.
func (o *Column) acrossMembers(statistic stats.Statistic, s Stage) *Column {
	pooled := o.Across(statistic.Suffix(), statistic.Units(o.Units))
	pooled.Stage, pooled.Static = s, o.Static
	pooled.Difference = statistic.IsSpread() || o.Difference && statistic.KeepsUnits()
	isMean := statistic.Suffix() == "mean"
	if isMean {
		pooled.actsAs = o.actsAs
		pooled.Vector, pooled.Component, pooled.AlongGrid, pooled.AlongEarth = o.Vector, o.Component, o.AlongGrid, o.AlongEarth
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
	input      Stage
	inputCost  Cost
	members    []field.Member
	statistics []stats.Statistic
	reducer    *stats.Ensemble
}

func (s *ensembleStage) String() string {
	return fmt.Sprintf("%s of %d members", listStatistics(s.statistics), len(s.members))
}

func listStatistics(statistics []stats.Statistic) string {
	return strings.Join(small.Collect(statistics, stats.Statistic.String), ", ")
}

func (s *ensembleStage) Inputs() []Stage { return []Stage{s.input} }

func (s *ensembleStage) Cost(input Cost) Cost {
	return input.Folded(len(s.members), len(s.members)+len(s.statistics))
}

type ensembleKernel struct {
	*ensembleStage
	gathering
	folding
}

func (s *ensembleStage) Prepare(j *Job, want Selection) (_ Kernel, err error) {
	want = want.ofMembers(s.members)
	k := &ensembleKernel{ensembleStage: s, gathering: gathering{want.rows()}}
	k.folding, err = j.fold(k, s.input, s.inputCost, want, want.rows())
	return k, err
}

func (k *ensembleKernel) MarkStored(rows []bool) { markAnyMember(k.batches, len(k.members), rows) }

// markAnyMember marks the rows that are stored for any of the members that some batches go through.
func markAnyMember(batches []Batch, members int, rows []bool) {
	each := make([]bool, members*len(rows))
	markBatches(batches, each)
	clear(rows)
	for i, stored := range each {
		rows[i%len(rows)] = rows[i%len(rows)] || stored
	}
}

func (k *ensembleKernel) finish(w *Worker, s *state, dst []float32) {
	size, results := len(dst)/len(k.statistics), small.Resize(&w.operands, len(k.statistics))
	for i := range results {
		results[i] = dst[i*size:][:size]
	}
	k.reducer.Reduce(&w.statistics, s.values, size, results)
}

// statisticStage gives one of the statistics that a stage makes together.
type statisticStage struct {
	all        Stage
	statistics []stats.Statistic
	index      int
}

func (s *statisticStage) String() string       { return "take the " + s.statistics[s.index].String() }
func (s *statisticStage) Inputs() []Stage      { return []Stage{s.all} }
func (s *statisticStage) Cost(input Cost) Cost { return input }

func (s *statisticStage) Prepare(j *Job, want Selection) (Kernel, error) {
	all, err := j.share(s.all, want)
	return &statisticKernel{all, s.index, len(s.statistics)}, err
}

type statisticKernel struct {
	*sharedKernel
	index, count int
}

func (k *statisticKernel) Eval(w *Worker, chunk int, dst []float32) error {
	values, err := k.values(w, chunk, k.count*len(dst))
	if err == nil {
		copy(dst, values[k.index*len(dst):])
	}
	return err
}
