package query

import (
	"context"
	"errors"
	"slices"

	"isotach/fault"
	"isotach/grid"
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
const maxPlanned = 16 * MaxRequests

// step is one request on one dataset, or on the result of the step before it.
type step struct {
	*planner
	r *Request
	// before is the step whose result this one reads, and input the use for which it is planned. Both may be nil.
	before *step
	input  *inputUse
	scope  *scope
	asOf   asOf
	// from is the result of before.
	from *cube

	view     *view
	formulas []*formula
	times    *ticker
	paired   map[string]*pairedInput
	cube     *cube
}

// plan returns the cube of each dataset of a request, after all that follows it, and the first steps.
func (p *planner) plan(ctx context.Context, r *Request, around *scope, use *inputUse) (cubes []*cube, first []*step, err error) {
	steps := make([]*step, len(r.Dataset))
	for i := range steps {
		steps[i] = &step{planner: p, r: r, input: use, scope: around}
	}
	first = steps
	for depth := 0; ; depth++ {
		if cubes, err = p.takeSteps(ctx, steps); err != nil {
			return nil, nil, within("then", depth > 0, err)
		}
		if r = r.next(); r == nil {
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

// within makes a request's own key the one that is to blame for an error of a request inside it.
func within(key string, inside bool, err error) error {
	if !inside || fault.KindOf(err) == fault.Internal || fault.KindOf(err) == fault.Corrupt || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return fault.KindOf(err).Keyf(key, "%w", err)
}

// takeSteps plans one request on each of its datasets. They all come in the units of the first.
func (p *planner) takeSteps(ctx context.Context, steps []*step) (cubes []*cube, err error) {
	for i, s := range steps {
		if p.planned++; p.planned > maxPlanned {
			return nil, tooDeep("inputs")
		}
		var like []*formula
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
			if err := checkSameSteps(s.times.over, f.times, f.times.step, steps[0].formulas[i].times.step); err != nil {
				return nil, err
			}
		}
	}
	return applyOperators(ctx, steps[0].r, cubes)
}

// selectAndDerive makes the cube on which the operators start: the request's variables at its times and places.
func (s *step) selectAndDerive(ctx context.Context, dataset int, like []*formula) error {
	o, err := s.open(dataset)
	if err != nil {
		return err
	}
	if err := s.parseVariables(); err != nil {
		return blame("variables", err)
	}
	if err := s.selectTimes(ctx, o); err != nil {
		return err
	}
	if err := s.pairInputs(ctx); err != nil {
		return err
	}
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
	return s.cube.calendar.check(ctx, s.times.columns, s.asksForAll())
}

// open gives the step its view of a dataset, or of the result before it, and reads the keys about spans.
func (s *step) open(dataset int) (*over, error) {
	if s.before != nil {
		s.inheritKeys()
	}
	if err := s.r.checkSpaceKeys(); err != nil {
		return nil, err
	}
	zone, err := parseZone(s.r.Timezone)
	if err != nil {
		return nil, err
	}
	o, err := parseOver(s.r, zone)
	if err != nil {
		return nil, err
	}
	if from := s.from; from != nil {
		s.view = from.view(false)
		s.cube = &cube{dataset: from.dataset, attributes: from.attributes, analysis: from.analysis, sharesFields: from.sharesFields}
	} else {
		if s.input != nil && s.r.AsOf == "" {
			s.asOf = s.input.asOf
		} else if s.asOf, err = parseAsOf(s.r.AsOf, zone, o); err != nil {
			return nil, err
		}
		stored := s.snapshots[s.r.Dataset[dataset]]
		s.view = storedView(stored, s.asOf)
		s.cube = &cube{dataset: stored.Name(), attributes: stored.Attributes(), analysis: stored.Analysis(), sharesFields: !stored.Layouts().Map}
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
		r.Variables = Names("*")
	}
	if r.Timezone == "" {
		r.Timezone = before.Timezone
	}
	if r.Over != "" && r.Offset == "" && !r.Rolling {
		r.Offset = before.Offset
	}
	if r.Reduce != "" && !r.hasPlaces() {
		// It reduces the points that the result lies on.
		if on := s.placed(); on.Points != nil && on.Reduce == "" {
			r.Points, r.Interpolation = on.Points, on.Interpolation
		}
	}
	s.r = &r
}

// placed returns the last of the requests before this one that says where to read, or else the first.
func (s *step) placed() *Request {
	for s = s.before; s.before != nil && !s.r.hasPlaces(); {
		s = s.before
	}
	return s.r
}

func (s *step) asksForAll() bool {
	return len(s.r.Variables) == 1 && s.r.Variables[0].Expression == "*"
}

func (s *step) parseVariables() error {
	variables := s.r.Variables
	if s.asksForAll() {
		variables = collect(s.view.shortestNames(), func(name string) Variable { return Variable{name, name} })
	}
	if len(variables) == 0 {
		return fault.Invalid.Errorf("name at least one; %s has %s", s.view.title(), s.view.suggest(""))
	}
	if len(variables) > maxColumns {
		return fault.TooLarge.Errorf("%d are more than the limit of %d", len(variables), maxColumns)
	}
	s.formulas = make([]*formula, len(variables))
	var names []string // that units may use
	for i, variable := range variables {
		var err error
		if s.formulas[i], err = newFormula(s.view, variable); err != nil {
			return err
		}
		for k := 0; len(s.r.Units) > 0 && k < len(s.formulas[i].inputs); k++ {
			names = append(names, variable.Name, s.formulas[i].inputs[k].name)
		}
	}
	for name := range s.r.Units {
		if name != allColumns && !slices.Contains(names, name) {
			slices.Sort(names)
			return fault.Invalid.Keyf("units", "%q is not in the request, which names %s", name, summarise(slices.Compact(names)))
		}
	}
	if len(s.view.sources) == 0 {
		return fault.Invalid.Errorf("none is of %s, whose times the request would have; use one, or make the input the request's dataset", s.view.title())
	}
	return nil
}

func (s *step) selectTimes(ctx context.Context, o *over) (err error) {
	if from := s.from; from != nil && from.calendar.timeline && !from.analysis && !(s.r.Run.IsZero() && s.r.Lead.IsZero()) {
		return fault.Invalid.Keyf("time", "the result before goes by valid time alone, so choose from it with time, and not with run or lead")
	}
	var n needs
	if s.input != nil {
		n = s.input.needs
	}
	// What a later step pools or adds up must not be running totals.
	for r := s.r; r != nil; r = r.next() {
		n.disjoint, n.strict = n.disjoint || r.Over != "" || r.Pool != nil, n.strict || r.Pool != nil
	}
	if s.times, err = selectTimes(ctx, s.r, s.view, collect(s.formulas, func(f *formula) *column { return f.times }), o, n); err != nil {
		return err
	}
	if err := s.times.dropAbsentColumns(s.asksForAll()); err != nil {
		return err
	}
	if len(s.times.columns) < len(s.formulas) {
		s.formulas = slices.DeleteFunc(s.formulas, func(f *formula) bool { return !slices.Contains(s.times.columns, f.times) })
	}
	return nil
}

func (s *step) bindFormulas(like []*formula) error {
	for i, f := range s.formulas {
		if like == nil || s.before != nil {
			if err := f.bind(s.r.Units); err != nil {
				return err
			}
		} else if err := f.bindLike(like[i]); err != nil {
			return fault.Invalid.Keyf("dataset", "%q cannot be compared with the first: %w", s.cube.dataset, err)
		}
	}
	if s.r.Period != "" && !slices.ContainsFunc(s.times.columns, (*column).spanned) {
		return fault.Invalid.Keyf("period", "applies to sums, means, maxima and minima, and %s is an instant; over=\"%s:mean\" averages instants",
			s.view.sources[0].fullName, s.times.rule.asked)
	}
	return nil
}

// chooseAxes finds the times, members and levels.
func (s *step) chooseAxes(ctx context.Context) (err error) {
	c, r := s.cube, s.r
	if c.calendar, err = s.times.calendar(ctx); err != nil {
		return err
	}
	s.view.shareStaticMembers(r.FillsStatics)
	paired := s.pairedSources()
	if c.members, err = s.times.chooseMembers(paired); err != nil {
		return err
	}
	for _, in := range paired {
		if err := s.times.checkSameMembers(in, c.members); err != nil {
			return s.blameInput(in, err)
		}
	}
	sources := slices.Concat(s.view.sources, paired)
	for _, in := range sources {
		if err := in.resolveLevel(); err != nil {
			return s.blameInput(in, err)
		}
	}
	vertical, err := verticalAxis(sources)
	if err != nil {
		return err
	}
	if c.levels, err = chooseLevels(sources, vertical, r.Level); err != nil {
		return err
	}
	if vertical != nil {
		c.vertical = &vertical.Variable
	}
	c.dropMember, c.dropLevel, c.selections = r.Member.form == one, r.Level.form == one, []*ticker{s.times}
	if from := s.from; from != nil {
		// What is not chosen again stays as it was, in the same order.
		if r.Member.IsZero() && c.hasMembers() && from.hasMembers() {
			c.members, c.dropMember, c.selections = from.members, from.dropMember, from.selections
		}
		if r.Level.IsZero() && vertical != nil && vertical.view == s.view {
			c.levels, c.dropLevel = from.levels, from.dropLevel
		}
	}
	return nil
}

// makeColumns gives the cube a column for each formula.
func (s *step) makeColumns(ctx context.Context) error {
	c := s.cube
	for _, f := range s.formulas {
		column, err := f.newOutput(ctx, c.calendar, func(in *source) (origin, error) {
			from, err := s.originOf(ctx, in)
			for i := 0; err == nil && c.space != nil && i < len(from.grids()); i++ {
				_, err = c.space.on(ctx, from.grids()[i], false)
				err = blame("variables", err)
			}
			return from, s.blameInput(in, err)
		})
		if err != nil {
			return err
		}
		if column.alongGrid && isRegridded(c.space) && c.space.geography().isWarped() {
			return fault.Invalid.Keyf("winds", "%s follows its own grid, which means nothing on another; leave winds out, to get it east and north", f.Name)
		}
		if err := checkOneGrid(f, column, c); err != nil {
			return err
		}
		c.columns = append(c.columns, column)
	}
	return nil
}

func (s *step) originOf(ctx context.Context, in *source) (origin, error) {
	if in.view.snapshot != nil {
		return newStoredOrigin(in, s.layout, s.r.Winds, s.cube.calendar.scattered)
	}
	result := s.from
	if input := s.inputOf(in); input != nil {
		result = input.result
	}
	return newComputedOrigin(ctx, in, result, s.cube)
}

// checkOneGrid refuses an expression whose inputs share no cells, where the cells of areas are what it is worked out on.
func checkOneGrid(f *formula, column *output, c *cube) error {
	if c.space != nil || c.grouping == nil || len(f.inputs) == 1 {
		return nil
	}
	reads := column.stage.inputs()
	first := gridsOf(reads[0])[0]
	for i, read := range reads {
		if own := gridsOf(read); !slices.ContainsFunc(own, func(g *grid.Grid) bool { return sameGrid(g, first) }) {
			return fault.Invalid.Keyf("variables", "%s mixes variables on different grids: %s is on %s, and %s on %s; put them on one with grid, and reduce the areas in a then",
				f.Name, f.inputs[0].name, first, f.inputs[i].name, own[0])
		}
	}
	return nil
}
