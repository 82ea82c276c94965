package query

import (
	"cmp"
	"context"
	"time"

	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/store"
)

// source is a variable that a request reads.
type source struct {
	field.Variable
	fullName string
	view     *view
	// pinned is set if it is read at one level alone. It then counts as a single-level variable.
	pinned bool
	level  field.Level

	// What the selected runs hold of it.
	members   []field.Member
	levels    []field.Level
	grids     []*grid.Grid
	announced int  // the largest ensemble that its files announce
	whole     bool // some lead has every announced member
	// Whether some runs have it relative to the grid, and whether some do not.
	alongGrid, alongEarth bool
	noted                 *store.Holding

	partner *source // the other component of its vector, once that is needed

	// Only the last track is kept, so that a request over a whole archive does not pin its catalogue.
	last       *track
	lastStored *store.Holding // before as_of
	lastCutoff time.Time
}

// additive reports whether its periods can be added and subtracted.
func (s *source) additive() bool { return s.Statistic == field.Sum || s.Statistic == field.Mean }

func (s *source) hasMembers() bool {
	return len(s.members) > 0 && s.members[len(s.members)-1] != field.NoMember
}

// inRun returns the variable's track in a forecast run, as known for a valid time.
func (s *source) inRun(ctx context.Context, run, valid field.Time) (*track, error) {
	cutoff := s.view.asOf.cutoff(valid)
	sameRun := s.last != nil && s.last.from == run
	if sameRun && cutoff.Equal(s.lastCutoff) {
		return s.last, nil
	}
	if !sameRun {
		var stored *store.Holding
		for holding, err := range s.view.Holdings(ctx, s.fullName, run, run) {
			if err != nil {
				return nil, err
			}
			stored = holding
		}
		if stored == nil && s.Static {
			var err error
			if stored, err = s.holdingFor(ctx, run); err != nil {
				return nil, err
			}
		}
		s.lastStored = stored
	}
	s.lastCutoff = cutoff
	known := s.known(s.lastStored, cutoff)
	if !sameRun || known != s.last.only() {
		s.last = &track{from: run, to: run, static: s.Static}
		s.last.add(known)
	}
	return s.last, nil
}

// inAnalysis returns a track that has every run from one time to another. If it must load one, it
// loads as far as ahead, which the caller is about to ask for.
func (s *source) inAnalysis(ctx context.Context, from, to, ahead field.Time) (*track, error) {
	cutoff := s.view.asOf.cutoff(to)
	if s.last != nil && s.last.from <= from && to <= s.last.to && cutoff.Equal(s.lastCutoff) {
		return s.last, nil
	}
	if s.view.asOf.relative != nil {
		ahead = to
	}
	loaded := &track{from: from, to: max(to, ahead), analysis: true, static: s.Static}
	if s.Static {
		first, err := s.holdingFor(ctx, from)
		if err != nil {
			return nil, err
		}
		loaded.add(s.known(first, cutoff))
		from = max(from, first.Run+1)
	}
	for holding, err := range s.view.Holdings(ctx, s.fullName, from, loaded.to) {
		if err != nil {
			return nil, err
		}
		loaded.add(s.known(holding, cutoff))
	}
	s.last, s.lastCutoff = loaded, cutoff
	return loaded, nil
}

// trackOf returns a track of one of the variable's own runs that has the valid times from start to end.
func (s *source) trackOf(ctx context.Context, run, start, end, ahead field.Time) (*track, error) {
	if s.view.Analysis() {
		return s.inAnalysis(ctx, start, end, ahead)
	}
	return s.inRun(ctx, run, end)
}

// trackAt returns a track that has all that one of the request's samples may need.
func (s *source) trackAt(ctx context.Context, at sample, ahead field.Time) (*track, error) {
	run, end := at.run, at.valid()
	if p := s.view.pairing; p != nil && !s.view.Analysis() {
		paired, found, err := p.runFor(ctx, s, at.tick)
		switch {
		case found:
			run = paired
		case !s.Static || err != nil:
			return &track{}, err
		}
	}
	return s.trackOf(ctx, run, end.Add(-at.period), end, ahead)
}

func knownBy(holding *store.Holding, cutoff time.Time) *store.Holding {
	if holding == nil || cutoff.IsZero() {
		return holding
	}
	return holding.AsOf(cutoff)
}

// note widens the variable's axes by those of a holding that the request reads.
func (s *source) note(holding *store.Holding) {
	if holding == s.noted {
		return
	}
	s.noted = holding
	s.members = small.Union(s.members, holding.Members, cmp.Compare)
	s.levels = small.Union(s.levels, holding.Levels, field.Level.Compare)
	if holding.Grid != nil {
		s.grids = withGrid(s.grids, holding.Grid)
	}
	s.alongGrid, s.alongEarth = s.alongGrid || alongGrid(holding), s.alongEarth || !alongGrid(holding)
	s.announced = max(s.announced, holding.EnsembleSize)
	s.whole = s.whole || hasAnnouncedMembers(holding)
}
