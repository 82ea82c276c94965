package inventory

import (
	"cmp"
	"slices"
	"time"

	"isotach/field"
)

// Usual returns the fields that at least half of a few runs hold. So neither one short run nor, among three or
// more, one long run changes it.
func Usual(runs ...Run) Run { return heldBy((len(runs)+1)/2, runs) }

// Union returns the fields that any of a few runs holds.
func Union(runs ...Run) Run { return heldBy(1, runs) }

func heldBy(quorum int, runs []Run) (common Run) {
	all := slices.Concat(runs...)
	for all.Sort(); len(all) > 0; {
		count := 1
		for count < len(all) && all[count].Name == all[0].Name {
			count++
		}
		if v := shared(all[:count], quorum); v != nil {
			common = append(common, v)
		}
		all = all[count:]
	}
	return common
}

// UpTo returns the run without its later leads.
func (r Run) UpTo(last field.Seconds) Run {
	return r.changed(func(v *Variable) *Variable {
		return v.where(anything, anything, func(step field.Step) bool { return step.Lead <= last })
	})
}

// Within returns the run without the variables, members and levels that a newer one has dropped. The newer run may
// be shorter, and so says nothing of leads, nor of a variable that begins after its end.
func (r Run) Within(newer Run) Run {
	leads := newer.Leads()
	return r.changed(func(v *Variable) *Variable {
		switch kept := newer.Find(v.Name); {
		case kept != nil:
			return v.where(among(kept.Members, cmp.Compare), among(kept.Levels, field.Level.Compare), anything)
		case len(leads) == 0 || v.Steps[0].Lead > leads[len(leads)-1]:
			return v
		}
		return nil
	})
}

// Moved returns a run as it would be if it started at another time. That changes only steps of whole calendar
// months, as a seasonal forecast has.
func (r Run) Moved(from, to field.Time) Run {
	if from == to || !startsMonth(from) || !startsMonth(to) {
		return r
	}
	months := monthNumber(to) - monthNumber(from)
	move := func(lead field.Seconds) field.Seconds {
		return field.Seconds(field.TimeOf(from.Add(lead).UTC().AddDate(0, months, 0)) - to)
	}
	return r.changed(func(v *Variable) *Variable {
		moved := *v
		moved.Steps = nil
		for _, step := range v.Steps {
			if !startsMonth(from.Add(step.Lead)) || !startsMonth(from.Add(step.Start())) {
				return v
			}
			moved.Steps = append(moved.Steps, field.Step{Lead: move(step.Lead), Period: move(step.Lead) - move(step.Start())})
		}
		return &moved
	})
}

func startsMonth(t field.Time) bool { return field.Seconds(t)%field.Day == 0 && t.UTC().Day() == 1 }

func monthNumber(t field.Time) int {
	year, month, _ := t.UTC().Date()
	return 12*year + int(month-time.January)
}

// Reaches reports whether a run looks finished at a lead, for when there is no other to compare it with: it has
// several leads, and each variable with several goes that far and skips none. Models lengthen their steps but do not
// shorten them, so a long step before a short one, counting from lead 0, is a file that is still to come.
func (r Run) Reaches(last field.Seconds) bool {
	several := false
	for _, v := range r {
		leads := v.Leads()
		if len(leads) == 1 {
			continue
		}
		several = true
		var before, step field.Seconds
		for _, lead := range leads {
			if lead > 0 && lead-before < step {
				return false
			}
			before, step = max(lead, 0), lead-before
		}
		if before < last {
			return false
		}
	}
	return several
}
