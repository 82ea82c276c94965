package timeline

import (
	"context"
	"maps"
	"slices"

	"isotach/field"
	"isotach/query/request"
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
func (t *TimeFinder) findBest(ctx context.Context, runs []field.Time) error {
	type candidate struct {
		run     field.Time
		fitness fitness
		periods int // index into periods
	}
	chosen, settled := map[field.Time]candidate{}, 0
	var periods []field.Seconds
	t.unseenLeads = slices.Clone(t.leads.Values)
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
		for _, end := range t.storedEnds(max(t.times.From, run.Add(t.leads.From)), min(t.times.To, run.Add(t.leads.To))) {
			before := chosen[end].fitness
			if before == complete || !t.times.Has(end) || !t.leads.Has(field.Seconds(end-run)) {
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
		if t.times.Names() && settled == len(t.times.Values) && len(t.unseenLeads) == 0 {
			break
		}
	}
	for _, end := range slices.Sorted(maps.Keys(chosen)) {
		best := chosen[end]
		t.Add(StoredTime{best.run, field.Seconds(end - best.run)}, periods[best.periods:])
	}
	t.series = []Series{{end: len(t.StoredTimes)}}
	return nil
}

func (t *TimeFinder) fitnessAt(end field.Time, usual map[string][]field.Member) fitness {
	given, changing := 0, t.view.isStatic()
	for i, period := range t.periodsAt(end) {
		if c := t.Columns[i]; period != Absent && c.canGive(t.tracksOf(c), end, period, t.Rule) {
			given, changing = given+1, changing || !c.IsStatic()
		}
	}
	switch {
	case given == 0 || !changing:
		return unfit
	case given < len(t.Columns):
		return someColumns
	}
	for _, s := range t.view.Sources {
		members := usual[s.FullName]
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
func (t *TimeFinder) hasEveryField(s *StoredPeriod, usual []field.Member) bool {
	if t.view.result != nil {
		return true
	}
	holding, wanted := s.Holding, len(t.members.Values)
	switch t.members.Form {
	case request.AllValues:
		wanted = max(holding.EnsembleSize, len(usual))
	case request.ValueRange:
		for _, member := range usual {
			if t.members.Has(member) {
				wanted++
			}
		}
	}
	for i, member := range holding.Members {
		if member != field.NoMember && !t.members.Has(member) {
			continue
		}
		for level := range holding.Levels {
			if holding.Field(i, level, s.Step) == nil {
				return false
			}
		}
		wanted--
	}
	return wanted <= 0 || holding.Members[len(holding.Members)-1] == field.NoMember
}
