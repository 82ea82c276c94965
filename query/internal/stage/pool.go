package stage

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/internal/timeline"
	"isotach/query/request"
	"isotach/query/stats"
)

// maxPooledMembers bounds runs times datasets times members.
const maxPooledMembers = 1 << 14

// pool is the operator of the key pool. It makes one ensemble of the members of several runs or datasets, at each valid time.
func pool(ctx context.Context, r *request.Request, cubes []*Cube) ([]*Cube, error) {
	if r.Pool == nil {
		return cubes, nil
	}
	sets := [][]*Cube{cubes}
	if !slices.Contains(r.Pool, request.PoolDatasets) {
		sets = small.Collect(cubes, func(c *Cube) []*Cube { return []*Cube{c} })
	}
	pooled := make([]*Cube, len(sets))
	for i, set := range sets {
		var err error
		if pooled[i], err = poolCubes(ctx, set, slices.Contains(r.Pool, request.PoolRuns)); err != nil {
			return nil, fault.Blame("pool", err)
		}
	}
	return pooled, nil
}

// strand is one run of one dataset. Its members are numbered from firstMember on in the pooled ensemble.
type strand struct {
	*Cube
	series, firstMember int
}

func poolCubes(ctx context.Context, cubes []*Cube, runs bool) (*Cube, error) {
	pooled := *cubes[0]
	pooled.Selections, pooled.DropMember = nil, false
	var strands []strand
	members := 0
	for _, c := range cubes {
		switch cal := c.Calendar; {
		case cal.Timeless, runs && cal.Timeline:
			return nil, fault.Invalid.Errorf("%s has one value at each time here, and so no runs to pool; name a forecast's runs with run", c.Dataset)
		case !runs && len(cal.Series) > 1:
			return nil, fault.Invalid.Errorf(`several runs of %s are selected; pool them too, with pool=["run", "dataset"], or ask for run="best"`, c.Dataset)
		case !slices.Equal(c.Levels, pooled.Levels):
			return nil, fault.Invalid.Errorf("%s and %s have different levels; choose some that both have with level", pooled.Dataset, c.Dataset)
		}
		for series := range c.Calendar.Series {
			strands, members = append(strands, strand{c, series, members}), members+len(c.Members)
		}
		if pooled.Selections = append(pooled.Selections, c.Selections...); space.IsRegridded(c.Space) {
			pooled.Space = c.Space
		}
	}
	if members > maxPooledMembers {
		return nil, fault.TooLarge.Errorf("%d members are more than the limit of %d", members, maxPooledMembers)
	}
	pooled.Dataset = strings.Join(small.Collect(cubes, func(c *Cube) string { return c.Dataset }), "+")
	pooled.Members = small.Collect(small.CountFrom(0, int32(members)), func(i int32) field.Member { return field.Member(i) })
	pooled.Calendar = timeline.ByValidTime(small.Collect(cubes, func(c *Cube) *timeline.Calendar { return c.Calendar }))
	pooled.Columns = make([]*Column, len(pooled.Columns))
	for i := range pooled.Columns {
		column, err := poolColumn(strands, i, pooled.Calendar)
		if err == nil && pooled.Space != nil {
			err = CheckLiesOn(ctx, pooled.Space, column.Stage)
		}
		if err != nil {
			return nil, err
		}
		pooled.Columns[i] = column
	}
	return &pooled, nil
}

// poolColumn pools one column. Where the strands' periods differ at a valid time, it takes the longest, since shorter
// periods can mostly be added up to that.
func poolColumn(strands []strand, index int, cal *timeline.Calendar) (*Column, error) {
	column := *strands[0].Columns[index]
	column.Stage, column.HasMembers, column.Static = &poolStage{strands, index}, true, false
	column.Periods = slices.Repeat([]field.Seconds{timeline.Absent}, len(cal.ResultTimes))
	for _, s := range strands {
		own := s.Columns[index]
		if own.Statistic != column.Statistic {
			return nil, fault.Invalid.Errorf("%s is a different statistic in %s and in %s", column.Name, strands[0].Dataset, s.Dataset)
		}
		column.HasMembers = column.HasMembers && (own.HasMembers || len(s.Members) == 1)
		for _, m := range s.Calendar.InSeries(s.series) {
			period := &column.Periods[cal.FindIn(0, m.Valid()).Number]
			*period = max(*period, own.Periods[m.Number])
		}
	}
	return &column, nil
}

type poolStage struct {
	strands []strand
	column  int
}

func (s *poolStage) String() string { return fmt.Sprintf("pool %d runs by valid time", len(s.strands)) }

func (s *poolStage) Inputs() []Stage {
	return slices.Compact(small.Collect(s.strands, func(own strand) Stage { return own.Columns[s.column].Stage }))
}

func (s *poolStage) Cost(inputs Cost) Cost { return inputs }

func (s *poolStage) Prepare(j *Job, want Selection) (Kernel, error) {
	k := &poolKernel{rows: want.rows()}
	for first := 0; first < len(want.Layers); {
		from := s.strands[sort.Search(len(s.strands), func(i int) bool { return s.strands[i].firstMember > int(want.Layers[first].member) })-1]
		own, column := want, from.Columns[s.column]
		own.Layers, own.Members = nil, len(from.Members)
		for _, l := range want.Layers[first:] {
			member := int(l.member) - from.firstMember
			if member < 0 || member >= len(from.Members) {
				break
			}
			own.Layers = append(own.Layers, layer{from.Members[member], l.level})
		}
		own.Samples = small.Collect(want.Samples, func(at timeline.Sample) timeline.Sample {
			if m := from.Calendar.FindIn(from.series, at.Valid()); m != nil && at.Period != timeline.Absent && column.Periods[m.Number] != timeline.Absent {
				return timeline.Sample{StoredTime: m.StoredTime, Period: at.Period}
			}
			return timeline.Sample{Period: timeline.Absent}
		})
		part, err := column.Stage.Prepare(j, own)
		if err != nil {
			return nil, err
		}
		k.parts = append(k.parts, Batch{small.Interval{From: 0, To: len(own.Layers)}, small.Interval{From: 0, To: len(own.Samples)}, first * len(own.Samples), part})
		k.samples, first = append(k.samples, own.Samples), first+len(own.Layers)
	}
	return k, nil
}

type poolKernel struct {
	parts   []Batch
	samples [][]timeline.Sample // of each part
	rows    int
}

func (k *poolKernel) MarkStored(rows []bool) { markBatches(k.parts, rows) }

func (k *poolKernel) Eval(w *Worker, chunk int, dst []float32) error {
	n := len(dst) / k.rows
	for i, part := range k.parts {
		values := dst[part.FirstRow*n:][:part.Rows()*n]
		if err := w.Eval(part.Kernel, chunk, values); err != nil {
			return err
		}
		// An expression such as isnan(x) has a value even where its run has none.
		for row := range part.Rows() {
			if k.samples[i][row%part.Samples.Len()].Period == timeline.Absent {
				small.Fill(values[row*n:][:n], stats.Missing)
			}
		}
	}
	return nil
}
