package query

import (
	"context"
	"fmt"
	"slices"
	"sort"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
)

// maxPooledMembers bounds runs times datasets times members.
const maxPooledMembers = 1 << 14

// pool is the operator of the key pool. It makes one ensemble of the members of several runs or datasets, at each valid time.
func pool(ctx context.Context, r *Request, cubes []*cube) ([]*cube, error) {
	if r.Pool == nil {
		return cubes, nil
	}
	sets := [][]*cube{cubes}
	if !slices.Contains(r.Pool, poolDatasets) {
		sets = collect(cubes, func(c *cube) []*cube { return []*cube{c} })
	}
	pooled := make([]*cube, len(sets))
	for i, set := range sets {
		var err error
		if pooled[i], err = poolCubes(ctx, set, slices.Contains(r.Pool, poolRuns)); err != nil {
			return nil, blame("pool", err)
		}
	}
	return pooled, nil
}

// strand is one run of one dataset, whose members follow one another in the pool.
type strand struct {
	*cube
	series, firstMember int
}

func poolCubes(ctx context.Context, cubes []*cube, runs bool) (*cube, error) {
	pooled := *cubes[0]
	pooled.selections, pooled.dropMember = nil, false
	var strands []strand
	members := 0
	for _, c := range cubes {
		switch cal := c.calendar; {
		case cal.timeless, runs && cal.timeline:
			return nil, fault.Invalid.Errorf("%s has one value at each time here, and so no runs to pool; name a forecast's runs with run", c.dataset)
		case !runs && len(cal.series) > 1:
			return nil, fault.Invalid.Errorf(`several runs of %s are selected; pool them too, with pool=["run", "dataset"], or ask for run="best"`, c.dataset)
		case !slices.Equal(c.levels, pooled.levels):
			return nil, fault.Invalid.Errorf("%s and %s have different levels; choose some that both have with level", pooled.dataset, c.dataset)
		}
		for series := range c.calendar.series {
			strands, members = append(strands, strand{c, series, members}), members+len(c.members)
		}
		if pooled.selections = append(pooled.selections, c.selections...); isRegridded(c.space) {
			pooled.space = c.space
		}
	}
	if members > maxPooledMembers {
		return nil, fault.TooLarge.Errorf("%d members are more than the limit of %d", members, maxPooledMembers)
	}
	pooled.dataset = strings.Join(collect(cubes, func(c *cube) string { return c.dataset }), "+")
	pooled.members = collect(countFrom(0, int32(members)), func(i int32) field.Member { return field.Member(i) })
	pooled.calendar = byValidTime(collect(cubes, func(c *cube) *calendar { return c.calendar }))
	pooled.columns = make([]*output, len(pooled.columns))
	for i := range pooled.columns {
		column, err := poolColumn(strands, i, pooled.calendar)
		if err == nil && pooled.space != nil {
			err = checkLiesOn(ctx, pooled.space, column.stage)
		}
		if err != nil {
			return nil, err
		}
		pooled.columns[i] = column
	}
	return &pooled, nil
}

// poolColumn gives each valid time the longest of the periods that end there, which the others can most likely make.
func poolColumn(strands []strand, index int, cal *calendar) (*output, error) {
	column := *strands[0].columns[index]
	column.stage, column.hasMembers, column.Static = &poolStage{strands, index}, true, false
	column.periods = slices.Repeat([]field.Seconds{absent}, len(cal.moments))
	for _, s := range strands {
		own := s.columns[index]
		if own.Statistic != column.Statistic {
			return nil, fault.Invalid.Errorf("%s is a different statistic in %s and in %s", column.Name, strands[0].dataset, s.dataset)
		}
		column.hasMembers = column.hasMembers && (own.hasMembers || len(s.members) == 1)
		for _, m := range s.calendar.inSeries(s.series) {
			period := &column.periods[cal.findIn(0, m.valid()).number]
			*period = max(*period, own.periods[m.number])
		}
	}
	return &column, nil
}

type poolStage struct {
	strands []strand
	column  int
}

func (s *poolStage) String() string { return fmt.Sprintf("pool %d runs by valid time", len(s.strands)) }

func (s *poolStage) inputs() []stage {
	return slices.Compact(collect(s.strands, func(own strand) stage { return own.columns[s.column].stage }))
}

func (s *poolStage) cost(inputs cost) cost { return inputs }

func (s *poolStage) prepare(j *job, want selection) (kernel, error) {
	k := &poolKernel{rows: want.rows()}
	for first := 0; first < len(want.layers); {
		from := s.strands[sort.Search(len(s.strands), func(i int) bool { return s.strands[i].firstMember > int(want.layers[first].member) })-1]
		own, column := want, from.columns[s.column]
		own.layers, own.members = nil, len(from.members)
		for _, l := range want.layers[first:] {
			member := int(l.member) - from.firstMember
			if member < 0 || member >= len(from.members) {
				break
			}
			own.layers = append(own.layers, layer{from.members[member], l.level})
		}
		own.samples = collect(want.samples, func(at sample) sample {
			if m := from.calendar.findIn(from.series, at.valid()); m != nil && at.period != absent && column.periods[m.number] != absent {
				return sample{m.tick, at.period}
			}
			return sample{period: absent}
		})
		part, err := column.stage.prepare(j, own)
		if err != nil {
			return nil, err
		}
		k.parts = append(k.parts, batch{interval{0, len(own.layers)}, interval{0, len(own.samples)}, first * len(own.samples), part})
		k.samples, first = append(k.samples, own.samples), first+len(own.layers)
	}
	return k, nil
}

type poolKernel struct {
	parts   []batch
	samples [][]sample // of each part
	rows    int
}

func (k *poolKernel) markStored(rows []bool) { markBatches(k.parts, rows) }

func (k *poolKernel) eval(w *worker, chunk int, dst []float32) error {
	n := len(dst) / k.rows
	for i, part := range k.parts {
		values := dst[part.firstRow*n:][:part.rows()*n]
		if err := w.eval(part.kernel, chunk, values); err != nil {
			return err
		}
		// An expression such as isnan(x) has a value even where its run has none.
		for row := range part.rows() {
			if k.samples[i][row%part.samples.len()].period == absent {
				small.Fill(values[row*n:][:n], missing)
			}
		}
	}
	return nil
}
