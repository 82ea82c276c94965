package store

import (
	"cmp"
	"context"
	"slices"

	"isotach/field"
	"isotach/store/internal/catalog"
	"isotach/store/inventory"
)

// This file chooses the runs by which another is judged. It looks at a bounded number, however long the archive is.
const (
	// voters is how many runs decide what is usual.
	voters = 5
	// searchedRuns covers a day of runs that come every minute.
	searchedRuns = 2000
	// searchedSpan ends the search sooner, counted from the nearest sealed run.
	searchedSpan = 8 * field.Day
)

func timeOfDay(t field.Time) field.Seconds {
	return (field.Seconds(t)%field.Day + field.Day) % field.Day
}

// cycles group the times of day at which models commonly run alike, from the longest runs to the shortest: 00 and
// 12 UTC, then 06 and 18, then the other multiples of three hours, then the rest.
var cycles = [...]field.Seconds{12 * field.Hour, 6 * field.Hour, 3 * field.Hour, 1}

func cycleOf(t field.Time) int {
	return slices.IndexFunc(cycles[:], func(every field.Seconds) bool { return field.Seconds(t)%every == 0 })
}

// neighbours visits the runs before or after t, nearest first, for as long as visit wants more.
func (e *examiner) neighbours(ctx context.Context, t field.Time, earlier bool, visit func(*runEntry) (more bool)) error {
	within := catalog.Span{From: field.Timeless + 1, To: t - 1, Backward: true}
	first, _ := slices.BinarySearch(e.editedTimes, field.Timeless+1)
	end, isEdited := slices.BinarySearch(e.editedTimes, t)
	edited := e.editedTimes[first:end]
	if !earlier {
		if within, edited = (catalog.Span{From: t + 1, To: field.MaxTime}), e.editedTimes[end:]; isEdited {
			edited = edited[1:]
		}
	}
	visited, passed := 0, 0
	offer := func(r *runEntry) bool {
		visited++
		return visit(r) && visited < searchedRuns
	}
	// catchUp visits the edited runs up to and including a time, which merges them in order with the stored ones.
	catchUp := func(to field.Time) bool {
		for ; passed < len(edited); passed++ {
			next := edited[within.Nth(passed, len(edited))]
			if next != to && next < to == earlier {
				break
			}
			if !offer(e.edited[next]) {
				return false
			}
		}
		return true
	}
	for r, err := range e.storedRuns.Scan(ctx, within) {
		if err != nil {
			return unlessDamaged(err)
		}
		if !catchUp(r.time) || e.edited[r.time] == nil && !offer(r) {
			return nil
		}
	}
	if earlier {
		catchUp(field.MinTime)
	} else {
		catchUp(field.MaxTime)
	}
	return nil
}

// precedents collects the runs near the one that is being judged. Each list has the nearest first.
type precedents struct {
	of field.Time
	// These are sealed.
	sameHour []*runEntry
	byCycle  [len(cycles)][]*runEntry
	accepted []*runEntry
	// recent are open or sealed.
	recent []*runEntry
	// length is the greatest last lead among the finished runs of the same cycle. A run counts as finished if it is
	// sealed, or if a longer run lies between it and the judged one.
	length field.Seconds

	sealed            int
	nearest, farthest *runEntry // of the sealed ones
	longest           field.Seconds
}

func enlist(list *[]*runEntry, r *runEntry) {
	if len(*list) < voters {
		*list = append(*list, r)
	}
}

func (p *precedents) add(r *runEntry) (more bool) {
	enlist(&p.recent, r)
	cycle := cycleOf(r.time)
	if cycle == cycleOf(p.of) && len(r.leads) > 1 && (r.sealed || p.longest > r.lastLead()) {
		p.length = max(p.length, r.lastLead())
	}
	if p.longest = max(p.longest, r.lastLead()); !r.sealed {
		return true
	}
	p.sealed, p.nearest, p.farthest = p.sealed+1, cmp.Or(p.nearest, r), r
	if p.sealed > voters && field.Seconds(max(p.nearest.time-r.time, r.time-p.nearest.time)) > searchedSpan {
		return false
	}
	enlist(&p.byCycle[cycle], r)
	if r.accepted {
		enlist(&p.accepted, r)
	}
	if timeOfDay(r.time) != timeOfDay(p.of) {
		return true
	}
	p.sameHour = append(p.sameHour, r)
	return len(p.sameHour) < voters && !r.accepted
}

// settles reports whether some sealed runs are enough to judge by. A single one is not, unless it was
// accepted, as it may itself be incomplete.
func settles(runs []*runEntry) bool { return len(runs) > 1 || len(runs) == 1 && runs[0].accepted }

// otherCycle returns the runs of the nearest cycle that has any, and whether its runs are commonly longer.
func (p *precedents) otherCycle() (runs []*runEntry, longer bool) {
	own := cycleOf(p.of)
	for _, runs := range slices.Backward(p.byCycle[:own]) {
		if runs != nil {
			return runs, true
		}
	}
	for _, runs := range p.byCycle[own+1:] {
		if runs != nil {
			return runs, false
		}
	}
	return nil, false
}

// measureOf returns what a run is compared with: the declaration, and the usual run for its time of day.
func (e *examiner) measureOf(ctx context.Context, r *runEntry) (m inventory.Measure, err error) {
	m = inventory.Measure{Declared: e.declared.At(timeOfDay(r.time)), Describe: e.describe, Static: e.static}
	p := &precedents{of: r.time}
	if err = e.neighbours(ctx, r.time, true, p.add); err == nil && p.sealed == 0 {
		// A run that is loaded after newer ones has only those to go by.
		p = &precedents{of: r.time}
		err = e.neighbours(ctx, r.time, false, p.add)
	}
	if err != nil || p.sealed == 0 {
		return m, err
	}
	usual := func(runs []*runEntry) (common inventory.Run) {
		if err == nil {
			common, err = e.usualOf(ctx, runs, p)
		}
		return common
	}
	m.Usual, m.Established = usual(p.sameHour), settles(p.sameHour)
	switch peers := p.byCycle[cycleOf(r.time)]; {
	case m.Established:
	case e.catalogue.settings.Analysis:
		m.Usual, m.Established = inventory.Union(m.Usual, usual(p.recent)), settles(p.recent)
	case settles(peers):
		m.Usual, m.Established = inventory.Union(m.Usual, usual(peers)), true
	default:
		others, areLonger := p.otherCycle()
		beside := usual(others)
		if areLonger && err == nil {
			beside, err = e.shortened(ctx, beside, r, p.length)
		}
		m.Usual, m.Established = inventory.Union(usual(peers), beside), settles(others)
	}
	// A dataset's first run was sealed with nothing to compare it with. If it is shorter than later runs, its time of day
	// may simply have shorter runs, so no more leads are expected than it has.
	if first := p.farthest; !settles(p.sameHour) && slices.Contains(p.sameHour, first) && len(first.leads) > 1 && p.sealed > 1 {
		m.Usual = m.Usual.UpTo(first.lastLead())
	}
	return m, err
}

// shortened cuts the usual run of a longer cycle, such as 00 and 12 UTC, to the last lead of r's own cycle, such as 06
// and 18 UTC. That lead is length, or 0 if no earlier run shows it.
func (e *examiner) shortened(ctx context.Context, usual inventory.Run, r *runEntry, length field.Seconds) (inventory.Run, error) {
	if length == 0 {
		// The first short run of an archive counts as complete if later runs of its cycle end at the same lead.
		later := &precedents{of: r.time}
		err := e.neighbours(ctx, r.time, false, func(next *runEntry) bool { return next.time <= r.time.Add(searchedSpan) && later.add(next) })
		if length = later.length; err != nil || length == 0 || length != r.lastLead() {
			return usual, err
		}
	}
	return usual.UpTo(length), nil
}

// usualOf returns what most of some runs hold, leaving out what a newer accepted run has dropped.
func (e *examiner) usualOf(ctx context.Context, runs []*runEntry, p *precedents) (inventory.Run, error) {
	var votes []inventory.Run
	for _, r := range runs {
		held, err := e.inventoryOf(ctx, r.time)
		if unlessDamaged(err) != nil {
			return nil, err
		}
		held = e.withoutStatic(held)
		for _, newer := range p.accepted {
			if r.time < newer.time && newer.time < p.of {
				if kept, err := e.inventoryOf(ctx, newer.time); err == nil {
					held = held.Within(kept)
				} else if unlessDamaged(err) != nil {
					return nil, err
				}
			}
		}
		if len(held) > 0 {
			votes = append(votes, held.Moved(r.time, p.of))
		}
	}
	return inventory.Usual(votes...), nil
}
