// Package timeline finds the runs, leads and periods that a request selects, and lays them out as the times of its result.
package timeline

import (
	"context"
	"fmt"
	"iter"
	"sort"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/store"
)

// catalogue lists the runs and fields of a stored dataset, or of the result of a request.
type catalogue interface {
	Name() string
	// Analysis is set if there is one time axis, on which each time counts as a run.
	Analysis() bool
	Variables() []field.Variable
	LeadBounds() (least, greatest field.Seconds)
	HasTimeless() bool
	Totals() store.Totals
	Runs(ctx context.Context, from, to field.Time) ([]store.Run, error)
	RunsBackward(ctx context.Context, from field.Time) iter.Seq2[store.Run, error]
	Holdings(ctx context.Context, fullName string, from, to field.Time) iter.Seq2[*store.Holding, error]
	Holding(ctx context.Context, fullName string, run, last field.Time) (*store.Holding, error)
}

// View is a dataset as one request sees it.
type View struct {
	catalogue
	// Either Snapshot or result is set.
	Snapshot *store.Snapshot
	result   *resultCatalogue

	asOf AsOf
	// Step is the request's key step, or 0. The variables are then given at this step, whatever they are stored at.
	Step field.Seconds
	// Climate is set for a climatology.
	Climate *Climate
	// Pairing is set for an input. It chooses the run that goes with each value of the request.
	Pairing *Pairing
	Sources []*Source
	Visit   store.Visit
	// lastRun is the run at which a loop over consecutive runs will end, or nil outside such a loop. A remote store uses
	// it to fetch the catalogue of the coming runs together.
	lastRun *field.Time
}

// StoredView sees a snapshot as it was known at some time.
func StoredView(snapshot *store.Snapshot, known AsOf) *View {
	return &View{catalogue: snapshot, Snapshot: snapshot, asOf: known, Climate: climateOf(snapshot.Attributes())}
}

// StoredTimeAt returns the run and lead of a valid time in one of the catalogue's runs.
func (v *View) StoredTimeAt(run, valid field.Time) StoredTime {
	switch {
	case !v.Analysis():
		return StoredTime{run, field.Seconds(valid - run)}
	case v.result != nil:
		// A time that the key step has interpolated belongs to the run of the next result time.
		times := v.result.calendar.ResultTimes
		next := times[sort.Search(len(times)-1, func(i int) bool { return times[i].Valid() >= valid })]
		if next.Lead != 0 || next.Run == valid {
			return StoredTime{next.Run, field.Seconds(valid - next.Run)}
		}
	}
	return StoredTime{Run: valid}
}

// Find returns the variables that go by a name, trying the most exact kind of name first.
func (v *View) Find(name string) []field.Variable {
	extends := func(variable *field.Variable) bool {
		return len(name) > len(variable.Name) && strings.HasPrefix(name, variable.Name)
	}
	all := v.Variables()
	for _, fits := range []func(*field.Variable) bool{
		func(c *field.Variable) bool { return extends(c) && c.FullName() == name },
		func(c *field.Variable) bool { return c.Name == name },
		func(c *field.Variable) bool { return c.ShortName == name },
		func(c *field.Variable) bool {
			return extends(c) && (strings.HasPrefix(c.FullName(), name+"_") ||
				name == c.Name+"_"+string(c.Statistic) || c.Qualifier != "" && name == c.Name+"_"+c.Qualifier)
		},
	} {
		var found []field.Variable
		for i := range all {
			if fits(&all[i]) {
				found = append(found, all[i])
			}
		}
		if found != nil {
			return found
		}
	}
	return nil
}

// Source resolves a variable's name, which may end in a level, as t[850] does.
func (v *View) Source(name string) (*Source, error) {
	name, level, pinned, err := cutLevel(name)
	if err != nil {
		return nil, err
	}
	found := v.Find(name)
	switch {
	case len(found) == 0:
		return nil, fault.NotFound.Errorf("%s has no variable %q; it has %s", v.Title(), name, v.Suggest(name))
	case len(found) > 1:
		return nil, fault.Invalid.Errorf("%q fits several variables of %s; choose from %s", name, v.Title(), strings.Join(small.Collect(found, field.Variable.FullName), ", "))
	case pinned && found[0].SingleLevel:
		return nil, fault.Invalid.Errorf("%s is a single-level variable, so it takes no [%s]", name, level)
	}
	fullName := found[0].FullName()
	for _, known := range v.Sources {
		if known.FullName == fullName && known.Pinned == pinned && known.Level == level {
			return known, nil
		}
	}
	s := &Source{Variable: found[0], FullName: fullName, View: v, Pinned: pinned, Level: level}
	s.SingleLevel = s.SingleLevel || pinned
	v.Sources = append(v.Sources, s)
	return s, nil
}

func cutLevel(text string) (name string, level field.Level, found bool, err error) {
	name, within, found := strings.Cut(text, "[")
	if within, closed := strings.CutSuffix(within, "]"); found && closed {
		level, err = field.ParseLevel(strings.TrimSpace(within))
		return name, level, true, err
	}
	return text, level, false, nil
}

// Title names the dataset in a message.
func (v *View) Title() string {
	if v.result != nil {
		return "the result of the request before"
	}
	return fmt.Sprintf("dataset %q", v.Name())
}

// ShortestNames returns, for each variable, its name if that is unambiguous and else its full name.
func (v *View) ShortestNames() []string {
	uses := map[string]int{}
	for _, variable := range v.Variables() {
		uses[variable.Name]++
	}
	var names []string
	for _, variable := range v.Variables() {
		if uses[variable.Name] == 1 {
			names = append(names, variable.Name)
		} else {
			names = append(names, variable.FullName())
		}
	}
	return names
}

func (v *View) Suggest(name string) string { return fault.Alternatives(name, v.ShortestNames()) }

// NewestGrid returns a variable's grid in the newest run that has it. Without a name, all variables of that run must
// share a grid.
func (v *View) NewestGrid(ctx context.Context, name string) (found *grid.Grid, err error) {
	variables := v.Variables()
	if name != "" {
		s, err := v.Source(name)
		if err != nil {
			return nil, err
		}
		variables = []field.Variable{s.Variable}
	}
	for run, err := range v.RunsBackward(ctx, field.MaxTime) {
		if err != nil {
			return nil, err
		}
		if found, err = v.gridIn(ctx, run.Time, variables); found != nil || err != nil {
			return found, err
		}
	}
	if found, err = v.gridIn(ctx, field.Timeless, variables); found != nil || err != nil {
		return found, err
	}
	return nil, fault.NotFound.Errorf("no run of dataset %q has a grid to take", v.Name())
}

// gridIn returns the grid of those of the variables that a run has, or nil.
func (v *View) gridIn(ctx context.Context, run field.Time, variables []field.Variable) (found *grid.Grid, err error) {
	for _, variable := range variables {
		switch holding, err := v.Holding(ctx, variable.FullName(), run, run); {
		case err != nil:
			return nil, err
		case holding == nil:
		case found != nil && !grid.Same(found, holding.Grid):
			return nil, fault.Invalid.Errorf("dataset %q has several grids, such as %s and %s; name a variable, as in %s/%s",
				v.Name(), found, holding.Grid, v.Name(), variable.FullName())
		default:
			found = holding.Grid
		}
	}
	return found, nil
}
