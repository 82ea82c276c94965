package timeline

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/store"
)

// Uncombinable is the statistic of a value that covers a period, but must not be added to another.
const Uncombinable field.Statistic = "span"

// ResultColumn is a column of a result, as the next request sees it.
type ResultColumn struct {
	field.Variable
	// Periods has one for each of the calendar's result times.
	Periods []field.Seconds
	Members []field.Member
	Levels  []field.Level
}

// resultCatalogue lists the result of a request as if it had been saved, so that another can select from it.
type resultCatalogue struct {
	name      string
	calendar  *Calendar
	grid      *grid.Grid // nil unless it is a map
	columns   map[string]*ResultColumn
	variables []field.Variable
	runs      []field.Time // ascending
}

// ResultView sees the result of a request.
func ResultView(name string, cal *Calendar, on *grid.Grid, columns []ResultColumn) *View {
	r := &resultCatalogue{name: name, calendar: cal, grid: on, columns: map[string]*ResultColumn{}}
	for i := range columns {
		c := &columns[i]
		c.Statistic = cmp.Or(c.Statistic, Uncombinable)
		c.Members, c.Levels = slices.Sorted(slices.Values(c.Members)), slices.SortedFunc(slices.Values(c.Levels), field.Level.Compare)
		r.columns[c.FullName()], r.variables = c, append(r.variables, c.Variable)
	}
	for i := 0; i < len(cal.ResultTimes) && !cal.Timeless; i++ {
		if m := &cal.ResultTimes[i]; cal.Timeline {
			r.runs = append(r.runs, m.Valid())
		} else if i == 0 || m.Run != cal.ResultTimes[i-1].Run {
			r.runs = append(r.runs, m.Run)
		}
	}
	slices.Sort(r.runs)
	return &View{catalogue: r, result: r, Climate: cal.Climate}
}

func (r *resultCatalogue) Name() string                { return r.name }
func (r *resultCatalogue) Analysis() bool              { return r.calendar.Timeline }
func (r *resultCatalogue) Variables() []field.Variable { return r.variables }
func (r *resultCatalogue) HasTimeless() bool           { return r.calendar.Timeless }

func (r *resultCatalogue) LeadBounds() (least, greatest field.Seconds) {
	if r.calendar.Timeline {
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
	return small.Collect(r.between(from, to), sealedRun), nil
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
	if cal.Timeless && from <= field.Timeless && field.Timeless <= to {
		runs = []field.Time{field.Timeless}
	}
	return func(yield func(*store.Holding, error) bool) {
		for _, run := range runs {
			h := &store.Holding{Run: run, Grid: r.grid, Members: c.Members, Levels: c.Levels}
			for _, m := range cal.resultTimesOf(run) {
				if period := c.Periods[m.Number]; period != Absent {
					h.Steps = append(h.Steps, field.Step{Lead: field.Seconds(m.Valid() - run), Period: period})
				}
			}
			if h.Steps != nil && !yield(h, nil) {
				return
			}
		}
	}
}

func (r *resultCatalogue) Holding(ctx context.Context, fullName string, run, _ field.Time) (*store.Holding, error) {
	for holding, err := range r.Holdings(ctx, fullName, run, run) {
		return holding, err
	}
	return nil, nil
}
