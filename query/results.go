package query

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"isotach/field"
	"isotach/grid"
	"isotach/store"
)

// uncombinable is the statistic of a value that covers a period, but must not be added to another.
const uncombinable field.Statistic = "span"

// resultColumn is a column of a result, as the next request sees it.
type resultColumn struct {
	field.Variable
	// periods has one for each of the calendar's moments.
	periods []field.Seconds
	members []field.Member
	levels  []field.Level
}

// resultCatalogue lists the result of a request as if it had been saved, so that another can select from it.
type resultCatalogue struct {
	name      string
	calendar  *calendar
	grid      *grid.Grid // nil unless it is a map
	columns   map[string]*resultColumn
	variables []field.Variable
	runs      []field.Time // ascending
}

// resultView sees the result of a request.
func resultView(name string, cal *calendar, on *grid.Grid, columns []resultColumn) *view {
	r := &resultCatalogue{name: name, calendar: cal, grid: on, columns: map[string]*resultColumn{}}
	for i := range columns {
		c := &columns[i]
		c.Statistic = cmp.Or(c.Statistic, uncombinable)
		c.members, c.levels = slices.Sorted(slices.Values(c.members)), slices.SortedFunc(slices.Values(c.levels), field.Level.Compare)
		r.columns[c.FullName()], r.variables = c, append(r.variables, c.Variable)
	}
	for i := 0; i < len(cal.moments) && !cal.timeless; i++ {
		if m := &cal.moments[i]; cal.timeline {
			r.runs = append(r.runs, m.valid())
		} else if i == 0 || m.run != cal.moments[i-1].run {
			r.runs = append(r.runs, m.run)
		}
	}
	slices.Sort(r.runs)
	return &view{catalogue: r, result: r}
}

func (r *resultCatalogue) Name() string                { return r.name }
func (r *resultCatalogue) Analysis() bool              { return r.calendar.timeline }
func (r *resultCatalogue) Variables() []field.Variable { return r.variables }
func (r *resultCatalogue) HasTimeless() bool           { return r.calendar.timeless }

func (r *resultCatalogue) LeadBounds() (least, greatest field.Seconds) {
	if r.calendar.timeline {
		return 0, 0
	}
	return r.calendar.leadBounds()
}

func (r *resultCatalogue) Totals() (totals store.Totals) {
	if len(r.runs) > 0 {
		totals.Runs, totals.FirstRun, totals.LastRun = len(r.runs), r.runs[0], r.runs[len(r.runs)-1]
	}
	return totals
}

func (r *resultCatalogue) between(from, to field.Time) []field.Time {
	first, _ := slices.BinarySearch(r.runs, from)
	end, _ := slices.BinarySearch(r.runs, to+1)
	return r.runs[first:max(first, end)]
}

func sealedRun(t field.Time) store.Run { return store.Run{Time: t, Sealed: true} }

func (r *resultCatalogue) Runs(_ context.Context, from, to field.Time) ([]store.Run, error) {
	return collect(r.between(from, to), sealedRun), nil
}

func (r *resultCatalogue) RunsBackward(_ context.Context, from field.Time) iter.Seq2[store.Run, error] {
	return func(yield func(store.Run, error) bool) {
		for _, run := range slices.Backward(r.between(field.MinTime, from)) {
			if !yield(sealedRun(run), nil) {
				return
			}
		}
	}
}

// Holdings yields the axes of each run. They have no fields.
func (r *resultCatalogue) Holdings(_ context.Context, fullName string, from, to field.Time) iter.Seq2[*store.Holding, error] {
	c, cal, runs := r.columns[fullName], r.calendar, r.between(from, to)
	if cal.timeless && from <= field.Timeless && field.Timeless <= to {
		runs = []field.Time{field.Timeless}
	}
	return func(yield func(*store.Holding, error) bool) {
		for _, run := range runs {
			h := &store.Holding{Run: run, Grid: r.grid, Members: c.members, Levels: c.levels}
			for _, m := range cal.momentsOf(run) {
				if period := c.periods[m.number]; period != absent {
					h.Steps = append(h.Steps, field.Step{Lead: field.Seconds(m.valid() - run), Period: period})
				}
			}
			if h.Steps != nil && !yield(h, nil) {
				return
			}
		}
	}
}
