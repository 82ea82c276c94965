package netcdf

import (
	"time"

	"isotach/fault"
	"isotach/field"
	nc "isotach/ingest/netcdf/libnetcdf"
	"isotach/ingest/source"
)

// timing places a variable's fields in time. Any two of run, valid time and lead give the third.
type timing struct {
	run, valid, start column[field.Time]
	lead, period      column[field.Seconds]
	// months stands in for lead and period where a file counts its leads in months.
	months column[monthSpan]
}

func (t *timing) hasTime() bool { return t.run.exists() || t.valid.exists() }

func (t *timing) hasLeads() bool { return t.lead.exists() || t.months.exists() }

var errNoTime = fault.Invalid.Errorf("its time is missing or out of range")

// key returns the run, lead and period of the field at an index. The period is 0 unless the file's coordinates give it.
func (t *timing) key(index []int) (k field.Key, err error) {
	isUnknown := false
	timeAt := func(c column[field.Time]) field.Time {
		isUnknown = isUnknown || c.at(index) == unknown
		return c.at(index)
	}
	if t.lead.exists() {
		k.Lead = t.lead.at(index)
	}
	switch {
	case t.months.exists():
		k.Run = timeAt(t.run)
		k.Step = t.months.at(index).after(k.Run)
	case t.run.exists() && t.valid.exists():
		k.Run = timeAt(t.run)
		k.Lead = field.Seconds(timeAt(t.valid) - k.Run)
	case t.run.exists():
		k.Run = timeAt(t.run)
	default:
		k.Run = timeAt(t.valid).Add(-k.Lead)
	}
	if t.start.exists() {
		k.Period = field.Seconds(k.Valid() - timeAt(t.start))
	} else if t.period.exists() {
		k.Period = t.period.at(index)
	}
	if isUnknown || k.Lead == unknown || k.Period == unknown {
		return k, errNoTime
	}
	return k, nil
}

// readTiming fills p.timing from the coordinates and the flags. For a variable without a time, run and valid stay empty.
func (p *plan) readTiming() error {
	t, settings := &p.timing, p.dataset.settings
	if p.isMeteva() && settings.Timezone == "" {
		return fault.Invalid.Errorf("meteva's files do not say whether their times are UTC or local: say which with --timezone UTC or --timezone +08:00")
	}
	if lead, valid := p.roles[roleLead], p.roles[roleTime]; lead != nil && valid != nil && p.roles[roleRun] == nil && p.isRun(valid, lead) {
		p.roles[roleRun], p.roles[roleTime] = valid, nil
	}
	for _, read := range []func() error{
		func() (err error) { t.run, err = p.times(roleRun); return err },
		func() (err error) { t.valid, err = p.times(roleTime); return err },
		p.readLeads, p.readPeriods,
	} {
		if err := read(); err != nil {
			return err
		}
	}
	if start := p.dataset.Text("SIMULATION_START_DATE"); p.dataset.isWRF && t.valid.exists() && !t.run.exists() {
		if date, err := parseDate(start, time.Time{}, p.dataset.zone); err == nil {
			t.run = constant(date.at(0))
		}
	}
	if settings.Run != nil && !t.run.exists() && (!t.valid.exists() || !t.lead.exists()) {
		t.run, p.used = constant(*settings.Run), p.used|source.RunFlag
	}
	if settings.Lead != nil && !t.hasLeads() && (!t.valid.exists() || !t.run.exists()) {
		t.lead, p.used = constant(*settings.Lead), p.used|source.LeadFlag
	}
	if t.months.exists() && !t.run.exists() {
		return fault.Invalid.Errorf("its leads count months, and the file gives no run to count them from: give one with --run")
	}
	return nil
}

// isRun reports whether the time coordinate beside a lead holds runs rather than valid times, as it does in files of
// cfgrib and meteva.
func (p *plan) isRun(time, lead *nc.Variable) bool {
	isSaid := time.Text("standard_name") == "time" || time.Name == "valid_time" || p.dataset.settings.Dimensions[time.Name] != ""
	return !spans(time, lead) || !isSaid && (lead.Name == "step" || lead.Name == "dtime")
}

func (p *plan) isMeteva() bool {
	return p.roles[roleLead] != nil && p.roles[roleLead].Name == "dtime" && p.roles[roleMember] != nil
}

func (p *plan) times(r role) (column[field.Time], error) {
	c, along, err := p.coordinate(r)
	if c == nil {
		return column[field.Time]{}, err
	}
	times, err := p.dataset.timesOf(c, c.Variable)
	return column[field.Time]{times, along}, err
}

func (p *plan) readLeads() error {
	c, along, err := p.coordinate(roleLead)
	switch {
	case c == nil:
	case isForecastMonth(c.Variable) || monthsIn(c.Text("units")) != 0:
		err = p.readMonths(c, along)
	default:
		p.timing.lead.strides = along
		p.timing.lead.values, err = leadsOf(c, c.Variable, p.Text("dtime_type"))
	}
	return err
}
