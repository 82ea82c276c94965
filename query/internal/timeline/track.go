package timeline

import (
	"cmp"
	"slices"

	"isotach/field"
	"isotach/store"
)

// StoredPeriod is one stored step of a variable, placed in valid time. An instant starts where it ends.
type StoredPeriod struct {
	start, End field.Time
	Holding    *store.Holding
	Step       int
	// parts is set if it is not stored itself, but made of others. Holding and Step are then those of one of them.
	parts *[]term
}

func (s *StoredPeriod) Period() field.Seconds { return field.Seconds(s.End - s.start) }

// track holds the stored periods that may be combined: those of one forecast run, or of a stretch of an analysis.
type track struct {
	from, to field.Time // the runs that it covers
	analysis bool
	static   bool
	spans    []StoredPeriod  // by end, then shortest first
	byStart  []*StoredPeriod // made on first use
	cursor   int             // where the last search ended: the next is nearly always just after
}

// term is a stored period with its factor in a sum.
type term struct {
	*StoredPeriod
	factor float64
}

func (t *track) Add(holding *store.Holding) {
	if holding == nil {
		return
	}
	t.spans = slices.Grow(t.spans, len(holding.Steps))
	for i, step := range holding.Steps {
		t.spans = append(t.spans, StoredPeriod{holding.Run.Add(step.Start()), holding.Run.Add(step.Lead), holding, i, nil})
	}
}

// only returns the holding of a forecast's track, or nil if it is empty.
func (t *track) only() *store.Holding {
	if len(t.spans) == 0 {
		return nil
	}
	return t.spans[0].Holding
}

// search returns the index of the first stored period that ends at end or later.
func (t *track) search(end field.Time) int {
	for i := t.cursor; i < min(t.cursor+2, len(t.spans)); i++ {
		if t.spans[i].End >= end && (i == 0 || t.spans[i-1].End < end) {
			t.cursor = i
			return i
		}
	}
	t.cursor, _ = slices.BinarySearchFunc(t.spans, end, func(s StoredPeriod, end field.Time) int { return cmp.Compare(s.End, end) })
	return t.cursor
}

// endingAt returns the stored periods that end at a time, shortest first. A static field lasts until the next one.
func (t *track) endingAt(end field.Time) []StoredPeriod {
	if t.static && len(t.spans) > 0 {
		return t.spans[max(0, t.search(end+1)-1):][:1]
	}
	first := t.search(end)
	last := first
	for last < len(t.spans) && t.spans[last].End == end {
		last++
	}
	return t.spans[first:last]
}

func (t *track) startingAt(start field.Time) []*StoredPeriod {
	if t.byStart == nil {
		for i := range t.spans {
			t.byStart = append(t.byStart, &t.spans[i])
		}
		slices.SortStableFunc(t.byStart, func(a, b *StoredPeriod) int { return cmp.Compare(a.start, b.start) })
	}
	compare := func(s *StoredPeriod, start field.Time) int { return cmp.Compare(s.start, start) }
	first, _ := slices.BinarySearchFunc(t.byStart, start, compare)
	last, _ := slices.BinarySearchFunc(t.byStart, start+1, compare)
	return t.byStart[first:last]
}

func (t *track) exactly(start, end field.Time) *StoredPeriod {
	spans := t.endingAt(end)
	for i := range spans {
		if spans[i].start == start {
			return &spans[i]
		}
	}
	return nil
}

// solve appends the terms that give a statistic over (start, end]. It appends none if there is no way.
// Terms of a maximum or minimum have no factor.
func (t *track) solve(terms []term, statistic field.Statistic, start, end field.Time) []term {
	if stored := t.exactly(start, end); stored != nil {
		return append(terms, term{stored, 1})
	}
	switch {
	case start == end:
		return terms
	case statistic == field.Max || statistic == field.Min:
		return t.cover(terms, start, end)
	case statistic == field.Sum:
		return t.chain(terms, start, end)
	case statistic == field.Mean:
		first := len(terms)
		terms = t.chain(terms, start, end)
		for i := first; i < len(terms); i++ {
			terms[i].factor *= float64(terms[i].Period()) / float64(end-start)
		}
	}
	return terms
}

// cover appends stored periods that lie within (start, end] and together cover it. They may overlap.
func (t *track) cover(terms []term, start, end field.Time) []term {
	before := len(terms)
	next := t.search(end+1) - 1
	for covered := end; covered > start; {
		var furthest *StoredPeriod
		for ; next >= 0 && t.spans[next].End >= covered; next-- {
			if s := &t.spans[next]; s.start >= start && s.start < covered && (furthest == nil || s.start < furthest.start) {
				furthest = s
			}
		}
		if furthest == nil {
			return terms[:before]
		}
		terms, covered = append(terms, term{furthest, 1}), furthest.start
	}
	return terms
}

// chain appends the fewest stored periods that, added or subtracted, lead from start to end. Times are the nodes of a
// graph and periods its edges, which covers growing, resetting and mixed buckets alike.
func (t *track) chain(terms []term, start, end field.Time) []term {
	type visit struct {
		at   field.Time
		via  term
		from int
	}
	// An analysis is loaded in parts, and its answer must not depend on where they are cut.
	usable := func(s *StoredPeriod) bool { return s != nil && (!t.analysis || start <= s.End && s.End <= end) }
	if len(t.endingAt(start)) == 0 && len(t.startingAt(start)) == 0 {
		return terms
	}
	visits, seen := []visit{{at: end}}, map[field.Time]bool{end: true}
	reach := func(at field.Time, via term, from int) {
		if usable(via.StoredPeriod) && !seen[at] {
			seen[at] = true
			visits = append(visits, visit{at, via, from})
		}
	}
	for i := 0; i < len(visits); i++ {
		at := visits[i].at
		last := term{t.exactly(start, at), 1}
		if at < start {
			last = term{t.exactly(at, start), -1}
		}
		if usable(last.StoredPeriod) {
			for terms = append(terms, last); i > 0; i = visits[i].from {
				terms = append(terms, visits[i].via)
			}
			return terms
		}
		ending := t.endingAt(at)
		for k := range ending {
			reach(ending[k].start, term{&ending[k], 1}, i)
		}
		for _, s := range t.startingAt(at) {
			reach(s.End, term{s, -1}, i)
		}
	}
	return terms
}

// can reports whether solve finds a way.
func (t *track) can(statistic field.Statistic, start, end field.Time) bool {
	var room [4]term
	return len(t.solve(room[:0], statistic, start, end)) > 0
}

// disjoint returns the shortest period that the track can give of a sum or mean that ends at end.
func (t *track) disjoint(statistic field.Statistic, end field.Time) field.Seconds {
	first := t.search(end)
	shortest := &t.spans[first]
	if first > 0 {
		if previous := t.spans[first-1].End; previous > shortest.start && t.can(statistic, previous, end) {
			return field.Seconds(end - previous)
		}
	}
	return shortest.Period()
}
