package query

import (
	"context"
	"slices"

	"isotach/admission"
	"isotach/fault"
	"isotach/field"
)

// tick is a stored time that a request reads.
type tick struct {
	run  field.Time
	lead field.Seconds
}

func (t tick) valid() field.Time { return t.run.Add(t.lead) }

// series is a stretch of ticks in order of valid time: one run's, or all of a timeline's.
type series struct {
	run        field.Time // of a forecast
	first, end int
}

// ticker finds the ticks that a request selects, and each column's period at them.
type ticker struct {
	when
	view    *view
	columns []*column
	members choice[field.Member]
	over    *over
	// timeless is set for static fields that came without a time.
	timeless bool
	// oneTime and oneLead say that a single one was asked for, not in a list.
	oneTime, oneLead bool

	ticks  []tick
	series []series
	// unseenLeads are those that were named for best, and that none of its runs has.
	unseenLeads []field.Seconds
	charged     int // the ticks that the budget knows of
	// Scratch.
	ends    []field.Time
	tracks  []*track
	periods []field.Seconds
}

// bytesOfTick is a tick and its moment. Each column adds a period.
const bytesOfTick, bytesOfPeriod = 88, 10

// analysisBatch is the number of an analysis's runs whose catalogue is held at once.
const analysisBatch = 2048

// needs is what the requests around one ask of its times.
type needs struct {
	// disjoint takes running totals apart, and strict takes no extreme of another period.
	disjoint, strict bool
	// period is for sums, means and extremes, unless the request gives one.
	period field.Seconds
	// paired is set for an input, whose runs follow those of another request.
	paired bool
}

// selectTimes finds the times that a request selects, and the period of each column at them.
func selectTimes(ctx context.Context, r *Request, v *view, columns []*column, o *over, n needs) (t *ticker, err error) {
	t = &ticker{view: v, columns: columns, over: o}
	if t.when, err = parseWhen(r, v, n.paired); err != nil {
		return nil, err
	}
	t.rule.disjoint, t.rule.strict = t.rule.disjoint || n.disjoint, t.rule.strict || n.strict
	if t.rule.asked == 0 && o == nil && slices.ContainsFunc(columns, (*column).spanned) {
		t.rule.asked = n.period
	}
	if t.members, err = parseMembers(r.Member); err != nil {
		return nil, err
	}
	if t.timeless, err = v.isTimeless(ctx); err != nil {
		return nil, err
	}
	if t.timeless = t.timeless && !t.fillsStatics; t.timeless {
		return t, t.addStatic(ctx, tick{run: field.Timeless})
	}
	t.oneTime, t.oneLead = t.times.form == one, t.leads.form == one
	if o != nil {
		o.widen(&t.when, t.isTimeline())
	}
	return t, t.find(ctx)
}

// isTimeline reports whether the ticks make one series by valid time, whatever their runs.
func (t *ticker) isTimeline() bool { return t.view.Analysis() || t.word == bestRun }

// dropAbsentColumns refuses a variable that the selected runs lack. Of all variables, it leaves out those.
func (t *ticker) dropAbsentColumns(all bool) error {
	lacking := func(s *source) bool { return s.noted == nil }
	if i := slices.IndexFunc(t.view.sources, lacking); i >= 0 && !all {
		return notInRuns(t.view.sources[i])
	}
	t.columns = slices.DeleteFunc(t.columns, func(c *column) bool { return slices.ContainsFunc(c.own, lacking) })
	t.view.sources = slices.DeleteFunc(t.view.sources, lacking)
	return nil
}

func (t *ticker) find(ctx context.Context) error {
	runs, err := t.selectRuns(ctx, t.view)
	switch {
	case err != nil:
	case t.view.Analysis():
		err = t.findInAnalysis(ctx, slices.Sorted(slices.Values(runs)))
	case t.word == bestRun:
		err = t.findBest(ctx, runs)
	default:
		err = t.findInRuns(ctx, runs)
	}
	if err == nil && len(t.ticks) == 0 && len(runs) > 0 && t.view.isStatic() {
		err = t.findStaticTick(ctx, runs)
	}
	if err == nil {
		err = t.charge(ctx)
	}
	if err != nil {
		return err
	}
	return t.checkFound(ctx, runs)
}

func (t *ticker) findInRuns(ctx context.Context, runs []field.Time) error {
	for _, run := range runs {
		if err := t.loadRun(ctx, run, field.MaxTime); err != nil {
			return err
		}
		first := len(t.ticks)
		t.addAll(func(end field.Time) tick { return tick{run, field.Seconds(end - run)} }, field.MinTime, field.MaxTime)
		if len(t.ticks) > first || t.runs.names() {
			t.series = append(t.series, series{run, first, len(t.ticks)})
		}
	}
	return nil
}

func (t *ticker) findInAnalysis(ctx context.Context, runs []field.Time) error {
	size := analysisBatch
	if t.scattered() {
		size = 1
	}
	// Taking a running total apart, or matching the periods of an expression's inputs, needs the runs since they began.
	combines := t.rule.disjoint || slices.ContainsFunc(t.columns, func(c *column) bool { return len(c.own) > 1 })
	for batch := range slices.Chunk(runs, size) {
		from, to := batch[0], batch[len(batch)-1]
		earliest, err := t.loadAnalysis(ctx, from, to)
		if err == nil && combines && earliest < from {
			_, err = t.loadAnalysis(ctx, earliest, to)
		}
		if err != nil {
			return err
		}
		t.addAll(func(end field.Time) tick { return t.view.tickAt(end, end) }, from, to)
		if err := t.charge(ctx); err != nil {
			return err
		}
	}
	t.series = []series{{end: len(t.ticks)}}
	return nil
}

// loadAnalysis loads every source's track, and returns the earliest start of a period that ends in the range.
func (t *ticker) loadAnalysis(ctx context.Context, from, to field.Time) (field.Time, error) {
	earliest := from
	for _, s := range t.view.sources {
		loaded, err := s.inAnalysis(ctx, from, to, to)
		if err != nil {
			return 0, err
		}
		for _, stored := range loaded.spans[loaded.search(from):] {
			earliest = min(earliest, stored.start)
		}
	}
	return earliest, nil
}

// scattered reports whether the selected times may lie far apart.
func (w *when) scattered() bool { return w.runs.names() || w.times.names() }

func (t *ticker) loadRun(ctx context.Context, run, valid field.Time) error {
	for _, s := range t.view.sources {
		if _, err := s.inRun(ctx, run, valid); err != nil {
			return err
		}
	}
	return t.charge(ctx)
}

// charge counts the ticks that have been added since it was last called.
func (t *ticker) charge(ctx context.Context) error {
	added := len(t.ticks) - t.charged
	t.charged = len(t.ticks)
	return admission.Charge(ctx, added*(bytesOfTick+len(t.columns)*bytesOfPeriod))
}

// storedEnds returns the times from one to another at which a span of the loaded tracks ends. Static fields add none
// to those of other variables. On their own, they also have the times that the request names.
func (t *ticker) storedEnds(from, to field.Time) []field.Time {
	t.ends = t.ends[:0]
	static := t.view.isStatic()
	for _, s := range t.view.sources {
		if s.Static && !static {
			continue
		}
		spans := s.last.spans[s.last.search(from):]
		t.ends = slices.Grow(t.ends, len(spans))
		for i := 0; i < len(spans) && spans[i].end <= to; i++ {
			if run := spans[i].holding.Run; s.last.from <= run && run <= s.last.to {
				t.ends = append(t.ends, spans[i].end)
			}
		}
	}
	if static || t.fillsStatics {
		t.ends = append(t.ends, t.namedEnds(t.view.sources[0].last.from, from, to)...)
	}
	if len(t.view.sources) > 1 || static {
		slices.Sort(t.ends)
	}
	return slices.Compact(t.ends)
}

// addAll adds a tick for every selected time of the loaded tracks.
func (t *ticker) addAll(at func(end field.Time) tick, from, to field.Time) {
	ends := t.storedEnds(max(from, t.times.from), min(to, t.times.to))
	t.ticks = slices.Grow(t.ticks, len(ends))
	for _, c := range t.columns {
		c.periods = slices.Grow(c.periods, len(ends))
	}
	for _, end := range ends {
		if next := at(end); t.times.has(end) && t.leads.has(next.lead) {
			t.noteSources(end)
			t.add(next, t.periodsAt(end))
		}
	}
}

func (t *ticker) add(next tick, periods []field.Seconds) {
	t.ticks = append(t.ticks, next)
	for i, c := range t.columns {
		c.periods = append(c.periods, periods[i])
	}
}

func (t *ticker) tracksOf(c *column) []*track {
	t.tracks = t.tracks[:0]
	for _, in := range c.own {
		t.tracks = append(t.tracks, in.last)
	}
	return t.tracks
}

func (t *ticker) periodsAt(end field.Time) []field.Seconds {
	t.periods = t.periods[:0]
	for _, c := range t.columns {
		t.periods = append(t.periods, c.periodAt(t.tracksOf(c), end, t.rule))
	}
	return t.periods
}

func (t *ticker) noteSources(end field.Time) {
	for _, s := range t.view.sources {
		if holding := s.last.only(); holding != nil && !s.last.analysis {
			s.note(holding)
		} else if spans := s.last.endingAt(end); len(spans) > 0 {
			s.note(spans[0].holding)
		}
	}
}

// checkFound refuses a selection that is empty, or that names a lead or time which does not exist.
func (t *ticker) checkFound(ctx context.Context, runs []field.Time) error {
	key, lack := "lead", "no lead in that range"
	lead, noLead := absentFrom(&t.leads, t.ticks, func(t tick) field.Seconds { return t.lead })
	if t.word == bestRun {
		// A lead may exist and yet lose to a newer run's at every time.
		if noLead = len(t.unseenLeads) > 0; noLead {
			lead = t.unseenLeads[0]
		}
	}
	switch {
	case noLead && t.times.form == everything:
		lack = "no lead " + lead.String()
	case noLead:
		lack = "no lead " + lead.String() + " at the times asked for"
	case t.times.form != everything:
		key, lack = "time", "no time in that range"
		if valid, noTime := absentFrom(&t.times, t.ticks, tick.valid); noTime {
			lack = "no time " + valid.String()
		} else if len(t.ticks) > 0 {
			return nil
		}
	case len(t.ticks) > 0:
		return nil
	}
	if t.view.asOf.relative != nil {
		return fault.NotFound.Keyf("as_of", "dataset %q has nothing that was available that early for the times asked for; "+
			"an archived run counts as available from its ingest, unless ingest is told when it was published", t.view.Name())
	}
	if err := t.view.checkPeriodsKnown("period"); err != nil && t.word == bestRun && !noLead {
		return err
	}
	if t.word == bestRun && t.rule.asked != 0 && !noLead {
		lack += " for which a run can give the period " + t.rule.asked.String()
	}
	if len(runs) == 0 || t.view.Analysis() && t.leads.has(0) {
		if key == "lead" {
			key, lack = "variables", "no "+t.view.sources[0].fullName+" in the runs asked for"
		}
		return noRuns(ctx, t.view, key, lack)
	}
	if t.view.Analysis() {
		return fault.NotFound.Keyf("lead", "dataset %q is an analysis, which has lead 0 alone", t.view.Name())
	}
	return t.describeRun(ctx, slices.Max(runs), key, lack)
}

func absentFrom[T ~int64](c *choice[T], ticks []tick, of func(tick) T) (T, bool) {
	if !c.names() {
		return 0, false
	}
	found := make([]T, len(ticks))
	for i, t := range ticks {
		found[i] = of(t)
	}
	return c.absent(distinct(found))
}

// describeRun says what a selection lacks, and what a run has instead.
func (t *ticker) describeRun(ctx context.Context, run field.Time, key, lack string) error {
	if err := t.loadRun(ctx, run, field.MaxTime); err != nil {
		return err
	}
	ends := t.storedEnds(field.MinTime, field.MaxTime)
	if len(ends) == 0 {
		return notInRuns(t.view.sources[0])
	}
	has := "times " + summarise(ends)
	if key == "lead" {
		leads := make([]field.Seconds, len(ends))
		for i, end := range ends {
			leads[i] = field.Seconds(end - run)
		}
		has = "leads " + summarise(leads)
	}
	return fault.NotFound.Keyf(key, "there is %s; run %s of dataset %q has the %s", lack, run, t.view.Name(), has)
}

func notInRuns(s *source) error {
	return fault.NotFound.Keyf("variables", "dataset %q has %s, but not in the selected runs and times; run=all shows where it is",
		s.view.Name(), s.fullName)
}
