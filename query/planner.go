package query

import (
	"context"
	"errors"
	"slices"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/query/internal/space"
	"isotach/query/internal/stage"
	"isotach/query/internal/timeline"
	"isotach/query/request"
	"isotach/store"
)

// planner turns a request, and those within it, into cubes.
type planner struct {
	snapshots map[string]*store.Snapshot
	layout    string
	// planned counts the requests so far. An input that is used in several places is planned for each.
	planned int
}

// maxPlanned bounds the requests that are planned for one.
const maxPlanned = 16 * request.MaxRequests

// step is one request on one dataset, or on the result of the step before it.
type step struct {
	*planner
	r *request.Request
	// before is the step whose result this one reads, and input the use for which it is planned. Both may be nil.
	before *step
	input  *inputUse
	scope  *scope
	asOf   timeline.AsOf
	// from is the result of before.
	from *stage.Cube

	view     *timeline.View
	formulas []*stage.Formula
	times    *timeline.TimeFinder
	vertical *stage.Vertical // nil unless levels are interpolated
	paired   map[string]*pairedInput
	cube     *stage.Cube
}

// plan returns the cube of each dataset of a request, after all that follows it, and the first steps.
func (p *planner) plan(ctx context.Context, r *request.Request, around *scope, use *inputUse) (cubes []*stage.Cube, first []*step, err error) {
	steps := make([]*step, len(r.Dataset))
	for i := range steps {
		steps[i] = &step{planner: p, r: r, input: use, scope: around}
	}
	first = steps
	for depth := 0; ; depth++ {
		if cubes, err = p.takeSteps(ctx, steps); err != nil {
			return nil, nil, within("then", depth > 0, err)
		}
		if r = r.Next(); r == nil {
			return cubes, first, nil
		}
		// Pooled datasets make fewer cubes than there were steps.
		before := steps
		steps = make([]*step, len(cubes))
		for i, c := range cubes {
			steps[i] = &step{planner: p, r: r, before: before[i], from: c, input: use, scope: before[i].scope, asOf: before[i].asOf}
		}
	}
}

// within blames an error of a nested request on the outer request's key, such as "then", if inside is set.
func within(key string, inside bool, err error) error {
	if !inside || fault.KindOf(err) == fault.Internal || fault.KindOf(err) == fault.Corrupt || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return fault.KindOf(err).Keyf(key, "%w", err)
}

// takeSteps plans one request on each of its datasets. They all come in the units of the first.
func (p *planner) takeSteps(ctx context.Context, steps []*step) (cubes []*stage.Cube, err error) {
	for i, s := range steps {
		if p.planned++; p.planned > maxPlanned {
			return nil, request.TooDeep("inputs")
		}
		var like []*stage.Formula
		if i > 0 {
			like = steps[0].formulas
		}
		if err := s.selectAndDerive(ctx, i, like); err != nil {
			return nil, err
		}
		cubes = append(cubes, s.cube)
	}
	for _, s := range steps[1:] {
		for i, f := range s.formulas {
			if err := timeline.CheckSameSteps(s.times.Over, f.Times, f.Times.Step, steps[0].formulas[i].Times.Step); err != nil {
				return nil, err
			}
		}
	}
	return stage.ApplyOperators(ctx, steps[0].r, cubes)
}

// selectAndDerive makes the cube on which the operators start: the request's variables at its times and places.
func (s *step) selectAndDerive(ctx context.Context, dataset int, like []*stage.Formula) error {
	o, err := s.open(dataset)
	if err != nil {
		return err
	}
	if err := s.parseVariables(ctx); err != nil {
		return fault.Blame("variables", err)
	}
	if err := s.selectTimes(ctx, o); err != nil {
		return err
	}
	if err := s.pairInputs(ctx); err != nil {
		return err
	}
	if err := s.parseVertical(); err != nil {
		return err
	}
	// Neighbouring interpolated levels read the same stored levels, and consecutive periods read the same running totals.
	s.cube.SharesFields = s.cube.SharesFields || s.vertical != nil || s.r.Period != ""
	if err := s.bindFormulas(like); err != nil {
		return err
	}
	if err := s.chooseAxes(ctx); err != nil {
		return err
	}
	if err := s.choosePlaces(ctx); err != nil {
		return err
	}
	if err := s.makeColumns(ctx); err != nil {
		return err
	}
	return s.cube.Calendar.Check(ctx, s.times.Columns, s.asksForAll())
}

// open gives the step its view of a dataset, or of the result before it, and reads the keys about spans.
func (s *step) open(dataset int) (*timeline.Over, error) {
	if s.before != nil {
		s.inheritKeys()
	}
	if err := s.r.CheckSpaceKeys(); err != nil {
		return nil, err
	}
	s.r = s.r.AlongTrajectory()
	zone, err := timeline.ParseZone(s.r.Timezone)
	if err != nil {
		return nil, err
	}
	o, err := timeline.ParseOver(s.r, zone)
	if err != nil {
		return nil, err
	}
	if from := s.from; from != nil {
		s.view = from.View(false)
		s.cube = &stage.Cube{Dataset: from.Dataset, Attributes: from.Attributes, Analysis: from.Analysis, SharesFields: from.SharesFields}
	} else {
		if s.input != nil && s.r.AsOf == "" {
			s.asOf = s.input.asOf
		} else if s.asOf, err = timeline.ParseAsOf(s.r.AsOf, zone, o); err != nil {
			return nil, err
		}
		stored := s.snapshots[s.r.Dataset[dataset]]
		s.view = timeline.StoredView(stored, s.asOf)
		s.cube = &stage.Cube{Dataset: stored.Name(), Attributes: timeline.WithoutClimate(stored.Attributes()), Analysis: stored.Analysis(), SharesFields: !stored.Layouts().Map}
	}
	if len(s.r.Inputs) > 0 {
		s.scope = &scope{s, s.scope}
	}
	return o, nil
}

// inheritKeys fills in what a then takes from the requests before it.
func (s *step) inheritKeys() {
	r, before := *s.r, s.before.r
	if r.Variables == nil {
		r.Variables = request.Names("*")
	}
	if r.Timezone == "" {
		r.Timezone = before.Timezone
	}
	if r.Over != "" && r.Offset == "" && !r.Rolling {
		r.Offset = before.Offset
	}
	if r.Reduce != "" && !r.HasPlaces() {
		// It reduces the points that the result lies on.
		if on := s.placed(); on.Points != nil && on.Reduce == "" {
			r.Points, r.Interpolation, r.Mask = on.Points, on.Interpolation, on.Mask
		}
	}
	s.r = &r
}

// placed returns the last request before this step that says where to read. If none does, it returns the first request.
func (s *step) placed() *request.Request {
	for s = s.before; s.before != nil && !s.r.HasPlaces(); {
		s = s.before
	}
	return s.r
}

func (s *step) asksForAll() bool {
	return len(s.r.Variables) == 1 && s.r.Variables[0].Expression == "*"
}

func (s *step) parseVariables(ctx context.Context) error {
	variables := s.r.Variables
	if s.asksForAll() {
		variables = small.Collect(s.view.ShortestNames(), func(name string) request.Variable { return request.Variable{Name: name, Expression: name} })
	}
	if len(variables) == 0 {
		return fault.Invalid.Errorf("name at least one; %s has %s", s.view.Title(), s.view.Suggest(""))
	}
	if len(variables) > stage.MaxColumns {
		return fault.TooLarge.Errorf("%d are more than the limit of %d", len(variables), stage.MaxColumns)
	}
	s.formulas = make([]*stage.Formula, len(variables))
	var names []string // the names that the key units may refer to
	for i, variable := range variables {
		var err error
		if s.formulas[i], err = stage.NewFormula(ctx, s.view, variable); err != nil {
			return err
		}
		for k := 0; len(s.r.Units) > 0 && k < len(s.formulas[i].Inputs); k++ {
			names = append(names, variable.Name, s.formulas[i].Inputs[k].Name)
		}
	}
	stage.LendTimes(s.formulas)
	for name := range s.r.Units {
		if name != request.AllColumns && !slices.Contains(names, name) {
			slices.Sort(names)
			return fault.Invalid.Keyf("units", "%q is not in the request, which names %s", name, fault.Summarise(slices.Compact(names)))
		}
	}
	if len(s.view.Sources) == 0 {
		return fault.Invalid.Errorf("none is of %s, whose times the request would have; use one, or make the input the request's dataset", s.view.Title())
	}
	return nil
}

func (s *step) selectTimes(ctx context.Context, o *timeline.Over) (err error) {
	if from := s.from; from != nil && from.Calendar.Timeline && !from.Analysis && (!s.r.Run.IsZero() || !s.r.Lead.IsZero()) {
		return fault.Invalid.Keyf("time", "the result before goes by valid time alone, so choose from it with time, and not with run or lead")
	}
	var n timeline.Needs
	if s.input != nil {
		n = s.input.needs
	}
	// What a later step pools or adds up must not be running totals.
	for r := s.r; r != nil; r = r.Next() {
		n.Disjoint, n.Strict = n.Disjoint || r.CombinesTimes() || r.Pool != nil || r.Trajectory != nil, n.Strict || r.Pool != nil
	}
	if s.times, err = timeline.SelectTimes(ctx, s.r, s.view, small.Collect(s.formulas, func(f *stage.Formula) *timeline.ColumnTimes { return f.Times }), o, n); err != nil {
		return err
	}
	if err := s.times.DropAbsentColumns(s.asksForAll()); err != nil {
		return err
	}
	if len(s.times.Columns) < len(s.formulas) {
		s.formulas = slices.DeleteFunc(s.formulas, func(f *stage.Formula) bool { return !slices.Contains(s.times.Columns, f.Times) })
	}
	return nil
}

func (s *step) bindFormulas(like []*stage.Formula) error {
	for i, f := range s.formulas {
		if like == nil || s.before != nil {
			if err := f.Bind(s.unitsFor(f)); err != nil {
				return err
			}
		} else if err := f.BindLike(like[i]); err != nil {
			return fault.Invalid.Keyf("dataset", "%q cannot be compared with the first: %w", s.cube.Dataset, err)
		}
	}
	if s.r.Period != "" && !slices.ContainsFunc(s.times.Columns, (*timeline.ColumnTimes).Spanned) {
		return fault.Invalid.Keyf("period", "applies to sums, means, maxima and minima, and %s is an instant; over=\"%s:mean\" averages instants",
			s.view.Sources[0].FullName, s.times.Rule.Asked)
	}
	return nil
}

// chooseAxes finds the times, members and levels.
func (s *step) chooseAxes(ctx context.Context) (err error) {
	c, r := s.cube, s.r
	if c.Calendar, err = s.times.Calendar(ctx); err != nil {
		return err
	}
	s.view.ShareStaticMembers(r.FillsStatics)
	paired := s.pairedSources()
	if c.Members, err = s.times.ChooseMembers(paired); err != nil {
		return err
	}
	for _, in := range paired {
		if err := s.times.CheckSameMembers(in, paired, c.Members); err != nil {
			return s.blameInput(in, err)
		}
	}
	c.DropMember, c.Selections = r.Member.Form == request.OneValue, []*timeline.TimeFinder{s.times}
	// What is not chosen again stays as it was, in the same order.
	if from := s.from; from != nil && r.Member.IsZero() && c.HasMembers() && from.HasMembers() {
		c.Members, c.DropMember, c.Selections = from.Members, from.DropMember, from.Selections
	}
	return s.chooseLevels(slices.Concat(s.view.Sources, paired))
}

// makeColumns gives the cube a column for each formula.
func (s *step) makeColumns(ctx context.Context) error {
	c := s.cube
	for _, f := range s.formulas {
		column, err := f.NewOutput(ctx, c.Calendar, func(in *timeline.Source) (stage.Origin, error) {
			from, err := s.originOf(ctx, in)
			for i := 0; err == nil && c.Space != nil && i < len(from.Grids()); i++ {
				if err = space.CheckOn(ctx, c.Space, from.Grids()[i]); err != nil && in.View == s.view {
					err = fault.Blame("variables", err)
				}
			}
			return from, s.blameInput(in, err)
		})
		if err != nil {
			return err
		}
		if column.AlongGrid && space.IsRegridded(c.Space) && c.Space.Places().IsWarped() {
			return fault.Invalid.Keyf("winds", "%s follows its own grid, which means nothing on another; leave winds out, to get it east and north", f.Name)
		}
		if err := checkOneGrid(f, column, c); err != nil {
			return err
		}
		if c.Space != nil {
			if err := f.CheckCoordinatesIn(c.Space); err != nil {
				return err
			}
		}
		c.Columns = append(c.Columns, column)
	}
	return nil
}

func (s *step) originOf(ctx context.Context, in *timeline.Source) (stage.Origin, error) {
	if in.View.Snapshot != nil {
		return stage.NewStoredOrigin(in, s.layout, s.r.Winds, s.cube.Calendar.Scattered)
	}
	result := s.from
	if input := s.inputOf(in); input != nil {
		result = input.result
	}
	return stage.NewComputedOrigin(ctx, in, result, s.cube)
}

// checkOneGrid refuses an expression over areas whose inputs are on different grids, as it is worked out cell by cell.
func checkOneGrid(f *stage.Formula, column *stage.Column, c *stage.Cube) error {
	if c.Space != nil || c.Grouping == nil || len(f.Inputs) == 1 {
		return nil
	}
	reads := column.Reads
	first := stage.GridsOf(reads[0])[0]
	for i, read := range reads {
		if own := stage.GridsOf(read); !slices.ContainsFunc(own, func(g *grid.Grid) bool { return grid.Same(g, first) }) {
			return fault.Invalid.Keyf("variables", "%s mixes variables on different grids: %s is on %s, and %s on %s; put them on one with grid, and reduce the areas in a then",
				f.Name, f.Inputs[0].Name, first, f.Inputs[i].Name, own[0])
		}
	}
	return nil
}
