package query

import (
	"context"
	"maps"
	"slices"

	"isotach/field"
)

// fitness says how well a run serves a valid time. An older run wins only by being fitter.
type fitness uint8

const (
	unfit       fitness = iota
	someColumns         // it lacks some variables
	someMembers         // it has every variable, but lacks members or levels: it is still arriving
	complete
)

// findBest takes, for each valid time, the newest run that has it.
func (t *ticker) findBest(ctx context.Context, runs []field.Time) error {
	type candidate struct {
		run     field.Time
		fitness fitness
		periods int // index into periods
	}
	chosen, settled := map[field.Time]candidate{}, 0
	var periods []field.Seconds
	t.unseenLeads = slices.Clone(t.leads.values)
	for _, run := range slices.Backward(runs) {
		if err := t.loadRun(ctx, run, field.MaxTime); err != nil {
			return err
		}
		usual, err := t.view.usualMembers(ctx, run)
		if err != nil {
			return err
		}
		t.unseenLeads = slices.DeleteFunc(t.unseenLeads, func(lead field.Seconds) bool {
			return len(t.storedEnds(run.Add(lead), run.Add(lead))) > 0
		})
		for _, end := range t.storedEnds(max(t.times.from, run.Add(t.leads.from)), min(t.times.to, run.Add(t.leads.to))) {
			before := chosen[end].fitness
			if before == complete || !t.times.has(end) || !t.leads.has(field.Seconds(end-run)) {
				continue
			}
			if err := t.loadRun(ctx, run, end); err != nil {
				return err
			}
			if fit := t.fitnessAt(end, usual); fit > before {
				chosen[end] = candidate{run, fit, len(periods)}
				periods = append(periods, t.periods...)
				t.noteSources(end)
				if fit == complete {
					settled++
				}
			}
		}
		if t.times.names() && settled == len(t.times.values) && len(t.unseenLeads) == 0 {
			break
		}
	}
	for _, end := range slices.Sorted(maps.Keys(chosen)) {
		best := chosen[end]
		t.add(tick{best.run, field.Seconds(end - best.run)}, periods[best.periods:])
	}
	t.series = []series{{end: len(t.ticks)}}
	return nil
}

func (t *ticker) fitnessAt(end field.Time, usual map[string][]field.Member) fitness {
	given, changing := 0, t.view.isStatic()
	for i, period := range t.periodsAt(end) {
		if c := t.columns[i]; period != absent && c.canGive(t.tracksOf(c), end, period, t.rule) {
			given, changing = given+1, changing || !c.isStatic()
		}
	}
	switch {
	case given == 0 || !changing:
		return unfit
	case given < len(t.columns):
		return someColumns
	}
	for _, s := range t.view.sources {
		members := usual[s.fullName]
		if members == nil && s.lastStored != nil {
			members = s.lastStored.Members // also those that came later than as_of
		}
		if !s.Static && !t.hasEveryField(&s.last.endingAt(end)[0], members) {
			return someMembers
		}
	}
	return complete
}

// hasEveryField reports whether a step has the selected members on all of its run's levels.
func (t *ticker) hasEveryField(s *span, usual []field.Member) bool {
	if t.view.result != nil {
		return true
	}
	holding, wanted := s.holding, len(t.members.values)
	switch t.members.form {
	case everything:
		wanted = max(holding.EnsembleSize, len(usual))
	case between:
		for _, member := range usual {
			if t.members.has(member) {
				wanted++
			}
		}
	}
	for i, member := range holding.Members {
		if member != field.NoMember && !t.members.has(member) {
			continue
		}
		for level := range holding.Levels {
			if holding.Field(i, level, s.step) == nil {
				return false
			}
		}
		wanted--
	}
	return wanted <= 0 || holding.Members[len(holding.Members)-1] == field.NoMember
}
