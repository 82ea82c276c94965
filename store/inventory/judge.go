package inventory

import (
	"cmp"
	"fmt"
	"slices"

	"isotach/field"
	"isotach/internal/small"
)

// Measure is what a run is compared with to find its gaps, besides the ensemble size that its own files announce.
type Measure struct {
	Usual Run
	// Established is set if Usual rests on more than one run, or on one that was accepted. Until then Usual may itself be
	// incomplete, so announced or declared members are required even if it lacks them.
	Established bool
	Declared    Declaration
	// Describe returns the dataset's variable of a full name, and Static lists those that no run waits for.
	Describe func(name string) *field.Variable
	Static   []*field.Variable
}

// Judge says what a run lacks. Both it and the usual run must be without static variables.
func (m *Measure) Judge(run Run) Gaps {
	j := judgement{Measure: m, run: run, gaps: Gaps{variables: len(run)}}
	j.trusted = m.Established || m.Usual.fillsEnsemble()
	if m.Declared.GivesLeads() {
		j.usualLeads = m.Usual.Leads()
	}
	for _, v := range run {
		if asked := m.Declared.of(m.Describe(v.Name)); asked.awaited {
			j.compare(v, asked)
		}
	}
	j.findAbsent()
	return j.gaps
}

// Members returns the members that a variable has in a whole run, by the declaration or else by the usual run.
func (m *Measure) Members(name string) []field.Member {
	asked := m.Declared.of(m.Describe(name))
	if asked.members != nil {
		return m.declaredMembers(name, asked)
	}
	if usual := m.Usual.Find(name); usual != nil {
		return usual.Ensemble()
	}
	return nil
}

func (m *Measure) declaredMembers(name string, asked demand) []field.Member {
	if usual := m.Usual.Find(name); usual != nil && !asked.ownMembers {
		return withoutHabit(asked.members, usual.Members, m.Usual.Members(), cmp.Compare)
	}
	return asked.members
}

// withoutHabit drops from a declared axis the values that the usual run has for other variables but not for this one. So
// a variable that the model gives only at lead 0 is not awaited at the other declared leads.
func withoutHabit[T any](declared, ofVariable, ofRun []T, compare func(T, T) int) []T {
	had, othersHad := among(ofVariable, compare), among(ofRun, compare)
	return keep(declared, func(value T) bool { return had(value) || !othersHad(value) })
}

// fillsEnsemble reports whether at each lead some variable has all the members that are announced.
func (r Run) fillsEnsemble() bool {
	filled := map[field.Seconds]bool{}
	for _, v := range r {
		for s := 0; v.Announced > 0 && s < len(v.Steps); s++ {
			members := len(v.Members)
			if v.Held != nil {
				members = 0
				for l := range v.Levels {
					members = max(members, marked(v.Held[v.cell(0, l, s):][:len(v.Members)]))
				}
			}
			filled[v.Steps[s].Lead] = filled[v.Steps[s].Lead] || members >= v.Announced
		}
	}
	for _, isFilled := range filled {
		if !isFilled {
			return false
		}
	}
	return true
}

type judgement struct {
	*Measure
	run Run
	// usualLeads are those of all variables, if leads are declared.
	usualLeads []field.Seconds
	// trusted is set if the usual run can be taken as complete, so that announced members which it lacks are not awaited.
	trusted bool
	gaps    Gaps
}

func (j *judgement) add(name string, kind Kind, text string) {
	if text != "" {
		j.gaps.List = append(j.gaps.List, Gap{name, kind, text})
	}
}

func (j *judgement) compare(v *Variable, asked demand) {
	usual := cmp.Or(asked.narrow(j.Usual.Find(v.Name)), &Variable{})

	members := usual.Ensemble()
	// A single forecast may stand beside an ensemble, but not in its place.
	if asked.members != nil && (asked.ownMembers || len(v.Ensemble()) > 0 || j.run.Members() == nil) {
		members = j.declaredMembers(v.Name, asked)
	}
	j.add(v.Name, Members, lacking("member", v.Ensemble(), members, cmp.Compare))
	if asked.members == nil && j.lacksAnnounced(v, usual) {
		j.add(v.Name, Members, fmt.Sprintf("only %d of %d announced members", len(v.Members), v.Announced))
	}

	levels := usual.Levels
	if asked.levels != nil {
		levels = keep(asked.levels, func(level field.Level) bool { return !slices.ContainsFunc(v.Levels, level.Matches) })
	}
	j.add(v.Name, Levels, lacking("level", v.Levels, levels, field.Level.Compare))
	j.compareSteps(v, usual, asked)

	isStated := v.Announced > 0 && !j.trusted || !j.Established && (asked.ownMembers || asked.levels != nil)
	if isStated {
		usual = &Variable{}
	}
	if v = asked.narrow(v); v != nil {
		for _, hole := range v.holes(usual) {
			j.add(v.Name, Fields, hole)
		}
	}
}

func (j *judgement) lacksAnnounced(v, usual *Variable) bool {
	switch {
	case len(v.Ensemble()) == 0 || len(v.Members) >= v.Announced:
		return false
	case usual.Members != nil:
		return !j.trusted || usual.Announced < v.Announced || len(v.Members) < len(usual.Members)
	}
	// Producers give some variables for the control alone.
	return !slices.Equal(v.Members, []field.Member{0}) || len(j.run.Members()) < v.Announced
}

func (j *judgement) compareSteps(v, usual *Variable, asked demand) {
	if asked.leads == nil && slices.Equal(v.Steps, usual.Steps) {
		return
	}
	held, declared := v.Leads(), keep(asked.leads, func(lead field.Seconds) bool { return !v.excuses(lead) })
	if before := j.Usual.Find(v.Name); before != nil && declared != nil && !asked.ownLeads {
		declared = withoutHabit(declared, before.Leads(), j.usualLeads, field.Seconds.Compare)
	}
	j.add(v.Name, Leads, lacking("lead", held, small.Union(declared, usual.Leads(), field.Seconds.Compare), field.Seconds.Compare))

	var byPeriod grouped[field.Seconds]
	hasLead, hasStep := among(held, field.Seconds.Compare), among(v.Steps, field.Step.Compare)
	for _, step := range usual.Steps {
		switch {
		case !hasLead(step.Lead) || hasStep(step) || step.Period == 0: // a period that was unknown may be known now
		case step.Period == step.Lead:
			byPeriod.add("no period from the start of the run", step.Lead)
		default:
			byPeriod.add("no period of "+step.Period.String(), step.Lead)
		}
	}
	for _, clause := range atLeads(byPeriod, held) {
		j.add(v.Name, Leads, clause)
	}
}

// excuses reports whether a sum, mean or extreme may lack a declared lead. It may at lead 0, where nothing has
// accumulated, and inside consecutive periods: 6-hour sums need no field at lead 3h.
func (v *Variable) excuses(lead field.Seconds) bool {
	next, _ := slices.BinarySearchFunc(v.Steps, lead, func(s field.Step, lead field.Seconds) int { return s.Lead.Compare(lead) })
	if next == len(v.Steps) || v.Steps[next].Period == 0 {
		return false
	}
	covering := v.Steps[next]
	start := covering.Start()
	follows := next == 0 && start < lead || next > 0 && start == v.Steps[next-1].Lead
	// A period that starts at lead 0 is taken for a running total, whose shorter totals are still to come, unless another
	// period starts where it ends.
	resets := start > 0 || slices.ContainsFunc(v.Steps, func(s field.Step) bool { return s.Start() == covering.Lead })
	return lead == 0 || follows && resets
}

func (j *judgement) findAbsent() {
	var present []*field.Variable
	for _, usual := range j.Usual {
		described := j.Describe(usual.Name)
		if asked := j.Declared.of(described); j.run.Find(usual.Name) == nil && asked.awaited && asked.narrow(usual) != nil {
			j.add(usual.Name, Variables, absent)
			present = append(present, described) // so that it is not reported twice
		}
	}
	if len(j.Declared) == 0 {
		return
	}
	for _, v := range j.run {
		present = append(present, j.Describe(v.Name))
	}
	present = append(present, j.Static...)
	var names []string
	for _, p := range j.Declared {
		names = append(names, p.variables...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !slices.ContainsFunc(present, func(v *field.Variable) bool { return goesBy(v, name) }) {
			j.add(name, Variables, absent)
		}
	}
	if len(j.run) == 0 && len(j.gaps.List) == 0 && len(names) == 0 {
		j.add("", Variables, "no variable that changes with time")
	}
}

// holes describes the fields that are missing where their member, level and step all occur, unless the usual run
// has the same hole.
func (v *Variable) holes(usual *Variable) []string {
	if v.Held == nil {
		return nil
	}
	settled := slices.Clone(v.Held)
	usual.overlay(v.Axes, func(cell int, held bool) { settled[cell] = settled[cell] || !held })
	var found grouped[field.Seconds]
	for s, step := range v.Steps {
		missing, members, levels := 0, make([]bool, len(v.Members)), make([]bool, len(v.Levels))
		for l := range levels {
			for m := range members {
				if !settled[v.cell(m, l, s)] {
					missing, members[m], levels[l] = missing+1, true, true
				}
			}
		}
		if missing > 0 {
			found.add(describeHole(v.Axes, missing, members, levels), step.Lead)
		}
	}
	return atLeads(found, v.Leads())
}
