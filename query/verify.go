package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/query/stats"
	"isotach/store"
)

// verification scores a cube against the truth. Its result is levels by leads.
type verification struct {
	outline
	*scoring
	forecast *cube
	scores   []score
	leadOf   map[field.Seconds]int
	// By column, one or the other:
	analysed []*column
	measured [][]float32
}

func (s *scoring) of(ctx context.Context, c *cube, r *Request, analysis *store.Snapshot) (*verification, error) {
	v := &verification{scoring: s, forecast: c}
	if err := c.poolMembers(ctx, "verify", r); err != nil {
		return nil, err
	}
	c.scored = true
	if c.calendar.timeless {
		return nil, fault.Invalid.Keyf("verify", "%s is a static field, which has no times to score", c.columns[0].Name)
	}
	for _, column := range c.columns {
		if column.kind == field.Direction {
			return nil, fault.Invalid.Keyf("verify", "%s is a direction, and these scores are not for a circle; verify its components", column.Name)
		}
		if len(c.pooled) > 1 && !column.hasMembers() {
			return nil, fault.Invalid.Keyf("verify", "%s has no members, and other variables do; verify it on its own", column.Name)
		}
	}
	var err error
	if s.observed != nil {
		err = v.bindObservations()
	} else {
		err = v.bindAnalysis(ctx, &view{Snapshot: analysis})
	}
	if err != nil {
		return nil, blame("verify", err)
	}
	s.all = append(s.all, v)
	return v, s.shareScores()
}

// shareScores gives all datasets the same columns. A single forecast has nulls for those that need an ensemble.
func (s *scoring) shareScores() (err error) {
	most := slices.Max(collect(s.all, func(v *verification) int { return len(v.forecast.pooled) }))
	for _, v := range s.all {
		if v.scores, err = chooseScores(s.Scores, len(v.forecast.pooled), most); err != nil {
			return err
		}
		v.drawOutline()
		if err := v.checkNames(); err != nil {
			return err
		}
	}
	return nil
}

func (v *verification) bindObservations() error {
	c := v.forecast
	if len(c.levels) > 1 {
		return fault.Invalid.Errorf("observations are of one level, and %d are selected", len(c.levels))
	}
	for name := range v.Units {
		if name != allColumns && !slices.ContainsFunc(c.columns, func(column *column) bool { return column.Name == name }) {
			return fault.Invalid.Errorf("units names %q, which is not among the variables", name)
		}
	}
	for _, column := range c.columns {
		if column.spanned() && c.calendar.over == nil && c.calendar.rule.asked == 0 {
			return fault.Invalid.Errorf("%s covers a period; say with period or over which one the observations cover", column.Name)
		}
		values, err := v.observed.valuesFor(column, v.Units)
		if err != nil {
			return err
		}
		v.measured = append(v.measured, values)
	}
	if !slices.ContainsFunc(c.calendar.moments, func(m moment) bool { return v.observed.byTime[m.valid()] != nil }) {
		return fault.NotFound.Errorf("no observation is at a valid time of the forecast; those are %s",
			summarise(distinct(collect(c.calendar.moments, func(m moment) field.Time { return m.valid() }))))
	}
	return nil
}

func (v *verification) bindAnalysis(ctx context.Context, truth *view) error {
	c := v.forecast
	if !truth.Analysis() {
		return fault.Invalid.Errorf("dataset %q is a forecast, and the truth must be an analysis", truth.Name())
	}
	for name := range v.Against.Variables {
		if !slices.ContainsFunc(c.columns, func(column *column) bool { return column.Name == name }) {
			return fault.Invalid.Errorf("against names %q, which is not among the variables", name)
		}
	}
	for _, column := range c.columns {
		own, err := bindLike(truth, column, cmp.Or(v.Against.Variables[column.Name], column.Expression))
		if err != nil {
			return err
		}
		v.analysed = append(v.analysed, own)
	}
	if err := v.surveyAnalysis(ctx, truth); err != nil {
		return err
	}
	for _, s := range truth.sources {
		switch {
		case s.noted == nil:
			return notInRuns(s)
		case len(s.members) > 1:
			return fault.Invalid.Errorf("%s of dataset %q has %d members, and the truth has one", s.fullName, truth.Name(), len(s.members))
		case s.SingleLevel:
		case c.vertical == nil || s.LevelType != c.vertical.LevelType ||
			!slices.ContainsFunc(c.levels, func(level field.Level) bool { return slices.Contains(s.levels, level) }):
			return fault.Invalid.Errorf("%s of dataset %q has none of the forecast's levels; it has %s", s.fullName, truth.Name(), summarise(s.levels))
		}
		s.members = nil // whatever its one member is called, take that
	}
	return c.layOnGrids(ctx, truth)
}

// bindLike binds the truth of a column, in the same units.
func bindLike(truth *view, like *column, expression string) (*column, error) {
	var wanted Units
	if expression == like.Expression {
		wanted = like.inputUnits()
	}
	own, err := bindColumn(truth, Variable{like.Name, expression}, wanted)
	if err != nil {
		return nil, err
	}
	if own.spanned() != like.spanned() || own.program == nil && like.program == nil && own.inputs[0].Statistic != like.inputs[0].Statistic {
		return nil, fault.Invalid.Errorf("%s and %s of dataset %q are different statistics", like.inputs[0].fullName, own.inputs[0].fullName, truth.Name())
	}
	if own.difference != like.difference && units.IsTemperature(strings.TrimPrefix(like.units, units.DifferencePrefix)) {
		return nil, fault.Invalid.Errorf("only one of %s and %s of dataset %q is a difference of temperatures", like.Name, own.inputs[0].fullName, truth.Name())
	}
	if own.hasLevels() != like.hasLevels() {
		return nil, fault.Invalid.Errorf("only one of %s and %s of dataset %q has levels", like.inputs[0].fullName, own.inputs[0].fullName, truth.Name())
	}
	if own.units == "" && like.program != nil {
		own.conversion = like.conversion
		return own, nil
	}
	return own, own.convertTo(like.units)
}

// surveyAnalysis learns the truth's axes over the forecast's valid times, and that there are some.
func (v *verification) surveyAnalysis(ctx context.Context, truth *view) error {
	times := collect(v.forecast.calendar.ticks, tick.valid)
	first, last := slices.Min(times), slices.Max(times)
	selected, err := parseWhen(&Request{Time: Range(first.String(), last.String())}, truth)
	if err != nil {
		return err
	}
	err = (&ticker{when: &selected, view: truth, columns: v.analysed}).find(ctx)
	if fault.KindOf(err) == fault.NotFound {
		return noRuns(ctx, truth, "verify", "nothing to compare with from "+first.String()+" to "+last.String())
	}
	return err
}

func (v *verification) drawOutline() {
	c := v.forecast
	pooled := &calendar{outer: 1, dropOuter: true, over: c.calendar.over, dropInner: c.calendar.dropInner && !c.calendar.timeline}
	pooled.moments = slices.SortedStableFunc(slices.Values(c.calendar.moments), func(a, b moment) int { return a.lead.Compare(b.lead) })
	pooled.moments = slices.CompactFunc(pooled.moments, func(a, b moment) bool { return a.lead == b.lead })
	pooled.leads, pooled.inner = collect(pooled.moments, func(m moment) field.Seconds { return m.lead }), len(pooled.moments)
	pooled.dropInner = pooled.dropInner && pooled.inner == 1
	v.leadOf = make(map[field.Seconds]int, pooled.inner)
	for i, lead := range pooled.leads {
		v.leadOf[lead] = i
	}
	v.outline = c.outline
	v.calendar, v.geography, v.outputs = pooled, &geography{size: 1}, nil
	for _, out := range c.outputs {
		for i := range v.scores {
			v.outputs = append(v.outputs, out.derived(v.scores[i].name, v.scores[i].units(out.units)))
		}
	}
}

func (v *verification) shape() *outline           { return &v.outline }
func (v *verification) units() int                { return 1 }
func (v *verification) rowsBefore(unit int) int64 { return int64(unit * v.planes()) }

// jobs returns each column's forecast, followed by its analysis if there is one.
func (v *verification) jobs(s *slab) (jobs []*job) {
	for i, j := range v.forecast.jobs(s) {
		if jobs = append(jobs, j); v.analysed != nil {
			// The truth is taken at the forecast's own samples, so that like is compared with like.
			jobs = append(jobs, &job{
				cube: j.cube, slab: s, column: v.analysed[i], members: []field.Member{field.NoMember}, levels: j.levels,
				rule: periodRule{strict: true}, timing: j.timing,
			})
		}
	}
	return jobs
}

func (v *verification) newCutter(ctx context.Context) (*cutter, error) {
	c := v.forecast
	return c.newCutter(ctx, interval{0, c.units()}, len(c.columns)*(len(c.pooled)+1))
}

func (v *verification) visitJobs(ctx context.Context, _ interval, visit func(*job)) error {
	cut, err := v.newCutter(ctx)
	if err != nil {
		return err
	}
	return visitJobs(ctx, cut, v.jobs, visit)
}

func (v *verification) produce(ctx context.Context, _ interval, _ bool, deliver func(*slab) error) error {
	cut, err := v.newCutter(ctx)
	if err != nil {
		return err
	}
	// Slabs are merged in order, so the sums do not depend on which finishes first.
	sums, parts := make([]stats.Scores, len(v.forecast.columns)*v.planes()), map[*slab][]stats.Scores{}
	next := func() (*slab, error) {
		s := cut.next()
		if s == nil {
			return nil, nil
		}
		parts[s] = make([]stats.Scores, len(v.forecast.columns)*s.planes())
		return s, v.start(ctx, s, parts[s])
	}
	err = v.forecast.runSlabs(ctx, cut, next, func(s *slab) error {
		for i := range parts[s] {
			if at := s.position(i % s.planes()); parts[s][i].Count > 0 {
				lead := v.leadOf[v.forecast.calendar.at(at[outerAxis], at[innerAxis]).lead]
				sums[i/s.planes()*v.planes()+at[levelAxis]*v.calendar.inner+lead].Merge(&parts[s][i])
			}
		}
		delete(parts, s)
		return nil
	})
	if err != nil {
		return err
	}
	result := v.tabulate(sums)
	defer result.release()
	return deliver(result)
}

// start has the slab's values made, each plane with its members together, and then scored.
func (v *verification) start(ctx context.Context, s *slab, parts []stats.Scores) error {
	if !v.hasTruth(s) {
		return nil
	}
	jobs, rest := v.jobs(s), s.axes[levelAxis].len()*s.axes[innerAxis].len()
	for _, j := range jobs {
		j.mapPlanes(len(j.members), func(member, outer, within int) int { return (outer*rest+within)*len(j.members) + member })
		j.out = [][]float32{s.allocate(s.planes() * len(j.members) * s.places.len())}
		if err := j.makePasses(ctx); err != nil {
			return err
		}
		j.addTasks()
	}
	s.finish = func(w *worker) error {
		for i := range v.forecast.columns {
			v.score(w, s, i, jobs[i*len(jobs)/len(v.forecast.columns):], parts[i*s.planes():])
		}
		return nil
	}
	return nil
}

// hasTruth spares the work on times for which there are no observations.
func (v *verification) hasTruth(s *slab) bool {
	for plane := range s.planes() {
		at := s.position(plane)
		if m := v.forecast.calendar.at(at[outerAxis], at[innerAxis]); m != nil && (v.observed == nil || v.observed.byTime[m.valid()] != nil) {
			return true
		}
	}
	return false
}

func (v *verification) score(w *worker, s *slab, column int, jobs []*job, parts []stats.Scores) {
	n, members := s.places.len(), len(v.forecast.pooled)
	weights, truth := resize(&w.vectors, n), resize(&w.derived, n)
	v.forecast.space.weigh(weights, s.places)
	for plane := range s.planes() {
		at := s.position(plane)
		m := v.forecast.calendar.at(at[outerAxis], at[innerAxis])
		switch {
		case m == nil:
			continue
		case v.observed != nil:
			v.observed.at(m.valid(), v.measured[column], truth, weights)
		default:
			truth = jobs[1].out[0][plane*n:][:n]
		}
		parts[plane].Add(&w.statistics, jobs[0].out[0][plane*members*n:][:members*n], members, n, truth, weights, slices.Contains(v.Scores, rankHistogram))
	}
}

func (v *verification) tabulate(sums []stats.Scores) *slab {
	result := &slab{places: interval{0, 1}, present: slices.Repeat([]bool{true}, v.planes())}
	for axis, length := range v.lengths() {
		result.axes[axis] = interval{0, length}
	}
	members := len(v.forecast.pooled)
	for column := range v.forecast.columns {
		for _, figure := range v.scores {
			values := result.allocate(v.planes())
			for plane := range values {
				if values[plane] = missing; members > 1 || !figure.needsEnsemble {
					values[plane] = float32(figure.of(&sums[column*v.planes()+plane], members))
				}
			}
		}
	}
	return result
}
