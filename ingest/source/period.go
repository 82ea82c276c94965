package source

import "isotach/field"

// PeriodOf returns the period that the flags give to a sum, a mean or an extreme, and which of them they took.
// Without any, the period is 0, which is unknown. A lead of 0 counts as that of an analysis, whose totals began earlier.
func (s Settings) PeriodOf(run field.Time, lead field.Seconds) (field.Seconds, Flags) {
	switch {
	case s.Period != nil:
		return *s.Period, PeriodFlag
	case s.SinceRun:
		return lead, PeriodFlag
	case s.Restart == nil:
		return 0, 0
	}
	// The total at a restart is the last of the old cycle, and not the first of the new.
	cycle := int64(*s.Restart)
	period := field.Seconds(((int64(run.Add(lead))-1)%cycle+cycle)%cycle + 1)
	if lead > 0 {
		period = min(period, lead)
	}
	return period, RestartFlag
}
