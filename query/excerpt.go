package query

import (
	"context"
	"math"
	"slices"

	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/query/internal/exec"
	"isotach/query/internal/space"
	"isotach/query/internal/stage"
)

// Filter takes the names of some coordinates of a table, and returns a test of their values. The test is false if no row
// with those values is wanted. Times are in seconds, and null is NaN. The test is nil if those coordinates do not
// matter.
type Filter func(columns ...string) func(values ...float64) bool

// The coordinates that an excerpt tests together.
var (
	timeColumns   = []string{"run", "lead_hours", "valid_time"}
	memberColumns = []string{"member"}
	levelColumns  = []string{"level", "level_to"}
	cellColumns   = []string{"lat", "lon"}
)

// Excerpt is some rows of a plan's table. They are chosen after planning, so they equal those rows of the whole table.
// Narrowing the request instead would change values: lead changes which run is best, and time moves the spans of over.
// It is not safe for concurrent use.
type Excerpt struct {
	plan *Plan
	// cube has the members and levels that are left. It is nil where nothing can be left out: for scores, for several
	// datasets, and for a part.
	cube *stage.Cube
	// times has the positions in the calendar that are left, as outer*Inner + inner. places has only the cells that are left.
	times  []int32
	places *space.Places
	pool   *memberPool
}

// Excerpt narrows a plan that gives a table, and takes it over.
func (e *Engine) Excerpt(ctx context.Context, p *Plan, wanted Filter) (*Excerpt, error) {
	x := &Excerpt{plan: p}
	if _, isProgram := p.producers[0].(*exec.Program); !isProgram || len(p.producers) > 1 || p.request.Part != nil {
		return x, nil
	}
	if x.places = p.outlines[0].Places; x.places.IsMap() && wanted(cellColumns...) != nil {
		if err := x.chooseCells(ctx, e, wanted); err != nil {
			return nil, err
		}
	}
	c := *x.plan.outlines[0].Cube
	x.cube = &c
	c.Members = keep(c.Members, wanted(memberColumns...), memberValues)
	c.Levels = keep(c.Levels, wanted(levelColumns...), x.levelValues)
	if len(c.Members) == 0 || len(c.Levels) == 0 || x.cells() == 0 {
		return x, nil
	}
	test := wanted(timeColumns...)
	for place := range int32(c.Calendar.Outer * c.Calendar.Inner) {
		if values, exists := x.timeValues(place); exists && (test == nil || test(values[:]...)) {
			x.times = append(x.times, place)
		}
	}
	return x, ctx.Err()
}

func keep[T any](axis []T, test func(...float64) bool, values func(T) []float64) []T {
	return slices.DeleteFunc(slices.Clone(axis), func(label T) bool { return test != nil && !test(values(label)...) })
}

func orNaN(value float64, exists bool) float64 {
	if exists {
		return value
	}
	return math.NaN()
}

func memberValues(m field.Member) []float64 { return []float64{orNaN(float64(m), m != field.NoMember)} }

func (x *Excerpt) levelValues(l field.Level) []float64 {
	return []float64{orNaN(l.Value, x.cube.Vertical != nil), orNaN(l.To, l.Layer)}
}

func (x *Excerpt) timeValues(place int32) (values [3]float64, exists bool) {
	c := x.cube.Calendar
	if m := c.At(int(place)/c.Inner, int(place)%c.Inner); m != nil {
		return [3]float64{float64(m.Run), m.Lead.Hours(), float64(m.Valid())}, true
	}
	return values, false
}

// Decides reports whether the excerpt has fully applied a condition on these columns, so that the caller need not test
// the rows again.
func (x *Excerpt) Decides(columns []string) bool {
	within := func(axis []string) bool {
		return !slices.ContainsFunc(columns, func(name string) bool { return !slices.Contains(axis, name) })
	}
	return x.cube != nil && (within(timeColumns) || within(memberColumns) || within(levelColumns) || x.places.IsMap() && within(cellColumns))
}

func (x *Excerpt) cells() int { return x.places.CountPresent(small.Interval{To: x.places.Size}) }

// Rows is an upper bound.
func (x *Excerpt) Rows() int64 {
	if x.cube == nil {
		return x.plan.Rows()
	}
	return int64(len(x.times)*len(x.shown().Members)*len(x.cube.Levels)) * int64(x.cells())
}

// shown returns the cube that the rows come from.
func (x *Excerpt) shown() *stage.Cube {
	if x.pool != nil {
		return x.pool.cube
	}
	return x.cube
}

// IsAnalysis reports whether the result is of an analysis.
func (p *Plan) IsAnalysis() bool { return p.outlines[0].Analysis }

// Grid returns the grid of the result, or nil if the result is no map.
func (p *Plan) Grid() *grid.Grid {
	if places := p.outlines[0].Places; places.IsMap() {
		return places.Grid
	}
	return nil
}
