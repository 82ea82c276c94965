package netcdf

import (
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/ingest/source"
)

// periodOf returns the period of a field whose coordinates give none. It takes what the producer is known to do, or else
// the flags, or else 0 for unknown. restart, unless 0, is the cycle that shownRestart found.
func (p *plan) periodOf(k field.Key, restart field.Seconds) (period field.Seconds, used source.Flags, _ error) {
	settings, hasRun := p.dataset.settings, p.timing.run.exists() || p.timing.hasLeads()
	switch {
	case p.said.SinceRun && hasRun && p.said.Restart != 0 && k.Lead > 0:
		return (k.Lead-1)%p.said.Restart + 1, 0, nil
	case p.said.SinceRun && hasRun:
		return k.Lead, 0, nil
	case restart != 0:
		// The values override --period, which may be meant for other files of the producer. A note tells the user.
		period, _ = source.Settings{Restart: &restart}.PeriodOf(k.Run, k.Lead)
		return period, source.PeriodFlag, nil
	case settings.SinceRun && !hasRun:
		return 0, 0, fault.Invalid.Keyf("--period", "the file gives no run to count from: give one with --run, or use --restart")
	case settings.Restart != nil && k.Lead == 0 && hasRun && !settings.Analysis && p.hasOtherLeads():
		return 0, source.RestartFlag, nil
	}
	period, used = settings.PeriodOf(k.Run, k.Lead)
	return period, used, nil
}

// knowsPeriods reports whether the variable's periods are given by the file, by what its producer is known to do, or by a flag.
func (p *plan) knowsPeriods() bool {
	t := &p.timing
	return t.period.exists() || t.start.exists() || t.months.exists() || p.said.SinceRun || p.dataset.given&(source.PeriodFlag|source.RestartFlag) != 0
}

// hasOtherLeads tells a forecast, whose totals start at lead 0, from an analysis that has a run and a lead of 0 for each time.
func (p *plan) hasOtherLeads() bool {
	return len(p.timing.lead.values) > 1 || len(p.timing.valid.values) > max(1, len(p.timing.run.values))
}

// readPeriods reads the periods of a sum, a mean or an extreme. A time or a lead may lie anywhere within its bounds, so
// it is moved to their end.
func (p *plan) readPeriods() (err error) {
	t := &p.timing
	if p.variable.Statistic == field.Instant || t.months.exists() {
		return nil
	}
	if own := p.dataset.find(p.Variable, p.Text("period_coordinate")); own != nil && spans(p.Variable, own) {
		c, err := p.dataset.read(own)
		if err == nil {
			t.period.strides = stridesOf(p.Variable, axesOf(own))
			t.period.values, err = leadsOf(c, own, "")
		}
		return err
	}
	if bounds, err := p.boundsOf(roleTime); err != nil || bounds != nil && t.valid.exists() {
		if err != nil {
			return err
		}
		edges, err := p.dataset.timesOf(bounds, p.roles[roleTime])
		t.period.strides = t.valid.strides
		t.valid.values, t.period.values = endsAndLengths(edges)
		if lead := p.roles[roleLead]; err != nil || lead == nil || t.run.exists() {
			return err
		}
		// The lead belongs to the time before it was moved, so the run is worked out from that time.
		t.run, err = p.runsFrom(t.lead)
		return err
	}
	if bounds, err := p.boundsOf(roleLead); err != nil || bounds != nil {
		if err == nil && !t.run.exists() && t.valid.exists() {
			t.run, err = p.runsFrom(t.lead)
		}
		if err != nil {
			return err
		}
		edges, err := leadsOf(bounds, p.roles[roleLead], "")
		t.valid, t.period.strides = column[field.Time]{}, t.lead.strides
		t.lead.values, t.period.values = endsAndLengths(edges)
		return err
	}
	t.start, err = p.times(roleStart)
	return err
}

// runsFrom returns the runs, as the time coordinate minus the leads. The time must have all the dimensions of the leads.
func (p *plan) runsFrom(leads column[field.Seconds]) (column[field.Time], error) {
	runs, err := p.times(roleTime)
	if err != nil || !runs.exists() {
		return runs, err
	}
	count := p.Shape()
	for i, step := range runs.strides {
		if step == 0 {
			count[i] = 1
		}
	}
	for index := range indexes(make([]int, len(count)), count, nil) {
		run := &runs.values[runs.strides.offset(index)]
		if lead := leads.at(index); lead == unknown || *run == unknown {
			*run = unknown
		} else {
			*run = run.Add(-lead)
		}
	}
	return runs, nil
}

func (p *plan) boundsOf(r role) (*coordinate, error) {
	owner := p.roles[r]
	if owner == nil || owner.Text("bounds") == "" {
		return nil, nil
	}
	bounds := p.dataset.find(owner, owner.Text("bounds"))
	if bounds == nil { // Tools that extract a variable often keep the attribute and drop the bounds.
		return nil, nil
	}
	if !bounds.Type.IsNumber() || !slices.Equal(bounds.Shape(), append(owner.Shape(), 2)) {
		return nil, blame(bounds, fault.Invalid.Errorf("it does not hold two numbers for each value of %s", owner.Name))
	}
	return p.dataset.read(bounds)
}

func endsAndLengths[T ~int64](edges []T) (ends []T, lengths []field.Seconds) {
	for pair := range slices.Chunk(edges, 2) {
		start, end := slices.Min(pair), slices.Max(pair)
		if start == unknown {
			end = unknown
		}
		ends, lengths = append(ends, end), append(lengths, field.Seconds(end-start))
	}
	return ends, lengths
}
