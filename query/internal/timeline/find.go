package timeline

import (
	"cmp"
	"context"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/admission"
	"isotach/internal/small"
	"isotach/query/request"
)

// StoredTime is a run and a lead that a request reads.
type StoredTime struct {
	Run  field.Time
	Lead field.Seconds
}

func (t StoredTime) Valid() field.Time { return t.Run.Add(t.Lead) }

// Series is a range of stored times in order of valid time: those of one run, or all those of a timeline.
type Series struct {
	Run        field.Time // of a forecast
	First, end int
}

// TimeFinder finds the stored times that a request selects, and each column's period at them.
type TimeFinder struct {
	timeKeys
	view    *View
	Columns []*ColumnTimes
	members request.Choice[field.Member]
	Over    *Over
	// Timeless is set for static fields that came without a time.
	Timeless bool
	// oneTime and oneLead say that a single one was asked for, not in a list.
	oneTime, oneLead bool
	// grouped is set for a climatology that is read by its groups, and not at valid times.
	grouped bool

	StoredTimes []StoredTime
	series      []Series
	// unseenLeads are the leads that a request for run="best" names, and that none of the runs has.
	unseenLeads []field.Seconds
	charged     int // how many stored times have been charged to the memory budget
	// Scratch.
	ends    []field.Time
	tracks  []*track
	periods []field.Seconds
}

// bytesOfStoredTime is the memory of a stored time and its result time. Each column adds bytesOfPeriod.
const bytesOfStoredTime, bytesOfPeriod = 88, 10

// analysisBatch is the number of an analysis's runs whose catalogue is held at once.
const analysisBatch = 2048

// Needs is what other requests require of this one's times: a then that follows it, or the request whose input it is.
type Needs struct {
	// Disjoint and Strict are as in PeriodRule.
	Disjoint, Strict bool
	// Period is the period of sums, means and extremes, unless the request gives its own.
	Period field.Seconds
	// Paired is set for an input, whose runs follow those of another request.
	Paired bool
}

// SelectTimes finds the times that a request selects, and the period of each column at them.
func SelectTimes(ctx context.Context, r *request.Request, v *View, columns []*ColumnTimes, o *Over, n Needs) (t *TimeFinder, err error) {
	t = &TimeFinder{view: v, Columns: columns, Over: o}
	if t.timeKeys, err = parseWhen(r, v, n.Paired); err != nil {
		return nil, err
	}
	t.Rule.Disjoint, t.Rule.Strict = t.Rule.Disjoint || n.Disjoint, t.Rule.Strict || n.Strict
	if t.Rule.Asked == 0 && o == nil && slices.ContainsFunc(columns, (*ColumnTimes).Spanned) {
		t.Rule.Asked = n.Period
	}
	if err := cmp.Or(v.SetStep(r), t.readClimate(r)); err != nil {
		return nil, err
	}
	if t.members, err = request.ParseMembers(r.Member); err != nil {
		return nil, err
	}
	if t.Timeless, err = v.isTimeless(ctx); err != nil {
		return nil, err
	}
	if t.Timeless = t.Timeless && !t.fillsStatics; t.Timeless {
		return t, t.addStatic(ctx, StoredTime{Run: field.Timeless})
	}
	t.oneTime, t.oneLead = t.times.Form == request.OneValue, t.leads.Form == request.OneValue
	if o != nil {
		o.widen(&t.timeKeys, t.isTimeline())
		t.oneTime = t.oneTime || o.All
	}
	if v.Sources[0].normals != nil {
		return t, t.findInClimate(ctx)
	}
	return t, t.find(ctx)
}

// isTimeline reports whether the stored times make one series by valid time, whatever their runs.
func (t *TimeFinder) isTimeline() bool { return t.view.Analysis() || t.word == BestRun }

// DropAbsentColumns refuses a variable that the selected runs lack. With all, which is for variables="*", it drops it instead.
func (t *TimeFinder) DropAbsentColumns(all bool) error {
	lacking := func(s *Source) bool { return s.Noted == nil }
	if i := slices.IndexFunc(t.view.Sources, lacking); i >= 0 && !all {
		return NotInRuns(t.view.Sources[i])
	}
	t.Columns = slices.DeleteFunc(t.Columns, func(c *ColumnTimes) bool { return slices.ContainsFunc(c.Own, lacking) })
	t.view.Sources = slices.DeleteFunc(t.view.Sources, lacking)
	return nil
}

func (t *TimeFinder) find(ctx context.Context) error {
	runs, err := t.selectRuns(ctx, t.view)
	if t.view.Analysis() && t.view.Step != 0 && t.view.Totals().Runs > 0 {
		runs, err = t.analysisSteps(ctx)
	}
	if len(runs) > 1 && !t.runs.Names() {
		if t.view.lastRun = &runs[len(runs)-1]; t.word == BestRun {
			t.view.lastRun = &runs[0]
		}
		defer func() { t.view.lastRun = nil }()
	}
	switch {
	case err != nil:
	case t.view.Analysis():
		err = t.findInAnalysis(ctx, slices.Sorted(slices.Values(runs)))
	case t.word == BestRun:
		err = t.findBest(ctx, runs)
	default:
		err = t.findInRuns(ctx, runs)
	}
	if err == nil && len(t.StoredTimes) == 0 && len(runs) > 0 && t.view.isStatic() {
		err = t.findStaticStoredTime(ctx, runs)
	}
	if err == nil {
		err = t.charge(ctx)
	}
	if err != nil {
		return err
	}
	return t.checkFound(ctx, runs)
}

func (t *TimeFinder) findInRuns(ctx context.Context, runs []field.Time) error {
	for _, run := range runs {
		if err := t.loadRun(ctx, run, field.MaxTime); err != nil {
			return err
		}
		first := len(t.StoredTimes)
		t.addAll(func(end field.Time) StoredTime { return StoredTime{run, field.Seconds(end - run)} }, field.MinTime, field.MaxTime)
		if len(t.StoredTimes) > first || t.runs.Names() {
			t.series = append(t.series, Series{run, first, len(t.StoredTimes)})
		}
	}
	return nil
}

func (t *TimeFinder) findInAnalysis(ctx context.Context, runs []field.Time) error {
	size := analysisBatch
	if t.scattered() {
		size = 1
	}
	// Taking a running total apart, or matching the periods of an expression's inputs, needs the runs since they began.
	combines := t.Rule.Disjoint || slices.ContainsFunc(t.Columns, func(c *ColumnTimes) bool { return len(c.Own) > 1 })
	for batch := range slices.Chunk(runs, size) {
		from, to := batch[0], batch[len(batch)-1]
		earliest, err := t.loadAnalysis(ctx, from, to)
		if err == nil && combines && earliest < from {
			_, err = t.loadAnalysis(ctx, earliest, to)
		}
		if err != nil {
			return err
		}
		t.addAll(func(end field.Time) StoredTime { return t.view.StoredTimeAt(end, end) }, from, to)
		if err := t.charge(ctx); err != nil {
			return err
		}
	}
	t.series = []Series{{end: len(t.StoredTimes)}}
	return nil
}

// loadAnalysis loads every source's track, and returns the earliest start of a period that ends in the range.
func (t *TimeFinder) loadAnalysis(ctx context.Context, from, to field.Time) (field.Time, error) {
	earliest := from
	for _, s := range t.view.Sources {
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
func (w *timeKeys) scattered() bool { return w.runs.Names() || w.times.Names() }

func (t *TimeFinder) loadRun(ctx context.Context, run, valid field.Time) error {
	for _, s := range t.view.Sources {
		if _, err := s.inRun(ctx, run, valid); err != nil {
			return err
		}
	}
	return t.charge(ctx)
}

// charge counts the stored times that have been added since it was last called.
func (t *TimeFinder) charge(ctx context.Context) error {
	added := len(t.StoredTimes) - t.charged
	t.charged = len(t.StoredTimes)
	return admission.Charge(ctx, added*(bytesOfStoredTime+len(t.Columns)*bytesOfPeriod))
}

// storedEnds returns the valid times, from one to another, at which the loaded tracks have a field. Static fields add no
// times to those of other variables. If all variables are static, the times that the request names count too.
func (t *TimeFinder) storedEnds(from, to field.Time) []field.Time {
	t.ends = t.ends[:0]
	static := t.view.isStatic()
	for _, s := range t.view.Sources {
		if s.Static && !static {
			continue
		}
		spans := s.last.spans[s.last.search(from):]
		t.ends = slices.Grow(t.ends, len(spans))
		for i := 0; i < len(spans) && spans[i].End <= to; i++ {
			if run := spans[i].Holding.Run; !s.Static || s.last.from <= run && run <= s.last.to {
				t.ends = append(t.ends, spans[i].End)
			}
		}
	}
	if static || t.fillsStatics {
		t.ends = append(t.ends, t.namedEnds(t.view.Sources[0].last.from, from, to)...)
	}
	if len(t.view.Sources) > 1 || static {
		slices.Sort(t.ends)
	}
	return slices.Compact(t.ends)
}

// addAll adds a stored time for every selected time of the loaded tracks.
func (t *TimeFinder) addAll(at func(end field.Time) StoredTime, from, to field.Time) {
	ends := t.storedEnds(max(from, t.times.From), min(to, t.times.To))
	t.StoredTimes = slices.Grow(t.StoredTimes, len(ends))
	for _, c := range t.Columns {
		c.Periods = slices.Grow(c.Periods, len(ends))
	}
	for _, end := range ends {
		if next := at(end); t.times.Has(end) && t.leads.Has(next.Lead) {
			t.noteSources(end)
			t.Add(next, t.periodsAt(end))
		}
	}
}

func (t *TimeFinder) Add(next StoredTime, periods []field.Seconds) {
	t.StoredTimes = append(t.StoredTimes, next)
	for i, c := range t.Columns {
		c.Periods = append(c.Periods, periods[i])
	}
}

func (t *TimeFinder) tracksOf(c *ColumnTimes) []*track {
	t.tracks = t.tracks[:0]
	for _, in := range c.Own {
		t.tracks = append(t.tracks, in.last)
	}
	return t.tracks
}

func (t *TimeFinder) periodsAt(end field.Time) []field.Seconds {
	t.periods = t.periods[:0]
	for _, c := range t.Columns {
		t.periods = append(t.periods, c.periodAt(t.tracksOf(c), end, t.Rule))
	}
	return t.periods
}

func (t *TimeFinder) noteSources(end field.Time) {
	for _, s := range t.view.Sources {
		if holding := s.last.only(); holding != nil && !s.last.analysis {
			s.Note(holding)
		} else if spans := s.last.endingAt(end); len(spans) > 0 {
			s.Note(spans[0].Holding)
		}
	}
}

// checkFound refuses a selection that is empty, or that names a lead or time which does not exist.
func (t *TimeFinder) checkFound(ctx context.Context, runs []field.Time) error {
	key, lack := "lead", "no lead in that range"
	lead, noLead := absentFrom(&t.leads, t.StoredTimes, func(t StoredTime) field.Seconds { return t.Lead })
	if t.word == BestRun {
		// A lead may exist and yet lose to a newer run's at every time.
		if noLead = len(t.unseenLeads) > 0; noLead {
			lead = t.unseenLeads[0]
		}
	}
	switch {
	case noLead && t.times.Form == request.AllValues:
		lack = "no lead " + lead.String()
	case noLead:
		lack = "no lead " + lead.String() + " at the times asked for"
	case t.times.Form != request.AllValues:
		key, lack = "time", "no time in that range"
		if valid, noTime := absentFrom(&t.times, t.StoredTimes, StoredTime.Valid); noTime {
			lack = "no time " + valid.String()
		} else if len(t.StoredTimes) > 0 {
			return nil
		}
	case len(t.StoredTimes) > 0:
		return nil
	}
	if t.view.asOf.relative != nil {
		return fault.NotFound.Keyf("as_of", "dataset %q has nothing that was available that early for the times asked for; "+
			"an archived run counts as available from its ingest, unless ingest is told when it was published", t.view.Name())
	}
	if err := t.view.checkPeriodsKnown("period"); err != nil && t.word == BestRun && !noLead {
		return err
	}
	if t.word == BestRun && t.Rule.Asked != 0 && !noLead {
		lack += " for which a run can give the period " + t.Rule.Asked.String()
	}
	if len(runs) == 0 || t.view.Analysis() && t.leads.Has(0) {
		if key == "lead" {
			key, lack = "variables", "no "+t.view.Sources[0].FullName+" in the runs asked for"
		}
		return NoRuns(ctx, t.view, key, lack)
	}
	if t.view.Analysis() {
		return fault.NotFound.Keyf("lead", "dataset %q is an analysis, which has lead 0 alone", t.view.Name())
	}
	return t.describeRun(ctx, slices.Max(runs), key, lack)
}

func absentFrom[T ~int64](c *request.Choice[T], storedTimes []StoredTime, of func(StoredTime) T) (T, bool) {
	if !c.Names() {
		return 0, false
	}
	found := make([]T, len(storedTimes))
	for i, t := range storedTimes {
		found[i] = of(t)
	}
	return c.Absent(small.Distinct(found))
}

// describeRun says what a selection lacks, and what a run has instead.
func (t *TimeFinder) describeRun(ctx context.Context, run field.Time, key, lack string) error {
	if err := t.loadRun(ctx, run, field.MaxTime); err != nil {
		return err
	}
	ends := t.storedEnds(field.MinTime, field.MaxTime)
	if len(ends) == 0 {
		return NotInRuns(t.view.Sources[0])
	}
	has := "times " + fault.Summarise(ends)
	if key == "lead" {
		leads := make([]field.Seconds, len(ends))
		for i, end := range ends {
			leads[i] = field.Seconds(end - run)
		}
		has = "leads " + fault.Summarise(leads)
	}
	return fault.NotFound.Keyf(key, "there is %s; run %s of dataset %q has the %s", lack, run, t.view.Name(), has)
}

func NotInRuns(s *Source) error {
	return fault.NotFound.Keyf("variables", "dataset %q has %s, but not in the selected runs and times; run=all shows where it is",
		s.View.Name(), s.FullName)
}
