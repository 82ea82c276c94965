package netcdf

import (
	"regexp"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
	nc "isotach/ingest/netcdf/libnetcdf"
)

// timing places a variable's fields in time. Any two of run, valid time and lead give the third.
type timing struct {
	run, valid, start column[field.Time]
	lead, period      column[field.Seconds]
	statistic         field.Statistic
	// sinceRun says that the period, if nothing else gives it, begins with the run.
	sinceRun bool
}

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
	case t.run.exists() && t.valid.exists():
		k.Run = timeAt(t.run)
		k.Lead = field.Seconds(timeAt(t.valid) - k.Run)
	case t.run.exists():
		k.Run = timeAt(t.run)
	default:
		k.Run = timeAt(t.valid).Add(-k.Lead)
	}
	switch {
	case t.statistic == field.Instant:
	case t.start.exists():
		k.Period = field.Seconds(k.Valid() - timeAt(t.start))
	case t.period.exists():
		k.Period = t.period.at(index)
	case t.sinceRun:
		k.Period = k.Lead
	}
	if isUnknown || k.Lead == unknown {
		return k, fault.Invalid.Errorf("its time is missing or out of range")
	}
	return k, nil
}

// readTiming leaves run and valid empty for a variable without a time.
func (p *plan) readTiming() error {
	t, settings := &p.timing, p.dataset.settings
	if p.isMeteva() && settings.Timezone == "" {
		return fault.Invalid.Errorf("meteva's files do not say whether their times are UTC or local: say which with --timezone UTC or --timezone +08:00")
	}
	if lead, valid := p.roles[roleLead], p.roles[roleTime]; lead != nil && valid != nil && p.roles[roleRun] == nil && p.isRun(valid, lead) {
		p.roles[roleRun], p.roles[roleTime] = valid, nil
	}
	t.statistic = p.readStatistic()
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
		if date, err := parseDate(start, false, p.dataset.zone); err == nil {
			t.run = constant(date.at(0))
		}
	}
	if !t.valid.exists() || !t.lead.exists() {
		t.run = t.run.or(given(settings.Run))
	}
	if !t.valid.exists() || !t.run.exists() {
		t.lead = t.lead.or(given(settings.Lead))
	}
	if t.period = t.period.or(given(settings.Period)); settings.SinceRun {
		t.sinceRun = true
	}
	return nil
}

// isRun reports whether a coordinate that is only known to be a time is that of the run, given that there is a lead.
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
	if c != nil {
		p.timing.lead.strides = along
		p.timing.lead.values, err = leadsOf(c, c.Variable, p.Text("dtime_type"))
	}
	return err
}

// readPeriods moves the time or the lead, which may be anywhere within its bounds, to their end.
func (p *plan) readPeriods() (err error) {
	t := &p.timing
	if t.statistic == field.Instant {
		return nil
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
		// The lead is that of the time as it was, so the two give the run.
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

// runsFrom subtracts leads from the time coordinate, which spans them.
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
	if bounds == nil { // taking a variable out of a file leaves the name behind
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

var (
	remarks      = regexp.MustCompile(`\([^)]*\)`)
	methodSyntax = regexp.MustCompile(`((?:\w+:\s*)+)(\w+)`)

	statistics = map[string]field.Statistic{
		"point": field.Instant, "maximum": field.Max, "minimum": field.Min, "standard_deviation": "std", "average": field.Mean,
		"accum": field.Sum, "avg": field.Mean, "avgua": field.Mean, "avgad": field.Mean, "avgid": field.Mean, "avgas": field.Mean,
	}
)

// methodOver returns the last of the cell methods that is over one of these names, or "".
func methodOver(cellMethods string, names []string) (method string) {
	for _, entry := range methodSyntax.FindAllStringSubmatch(remarks.ReplaceAllString(cellMethods, " "), -1) {
		for name := range strings.SplitSeq(entry[1], ":") {
			if slices.Contains(names, strings.TrimSpace(name)) {
				method = strings.ToLower(entry[2])
			}
		}
	}
	return method
}

func (p *plan) readStatistic() field.Statistic {
	names := []string{"time", "Time", "forecast_period"}
	for _, c := range []*nc.Variable{p.roles[roleTime], p.roles[roleLead]} {
		if c != nil {
			names = append(names, c.Name)
		}
	}
	method := methodOver(p.Text("cell_methods"), names)
	hasPeriod := p.roles[roleStart] != nil || p.roles[roleTime] != nil && p.roles[roleTime].Text("bounds") != ""
	switch stepType := p.Text("GRIB_stepType"); {
	case method != "":
	case stepType != "" && stepType != "instant":
		method = identifier(stepType)
	case p.dataset.isWRF && strings.HasPrefix(p.Text("description"), "ACCUMULATED"):
		method, p.timing.sinceRun = "sum", true
	case hasPeriod && strings.HasSuffix(p.Text("standard_name"), "precipitation_amount"):
		method = "sum"
	case p.dataset.settings.Statistic != "":
		return p.dataset.settings.Statistic
	default:
		return field.Instant
	}
	if statistic, ok := statistics[method]; ok {
		return statistic
	}
	return field.Statistic(method)
}
