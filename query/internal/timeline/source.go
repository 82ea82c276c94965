package timeline

import (
	"cmp"
	"context"
	"time"

	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/store"
)

// Source is a variable that a request reads.
type Source struct {
	field.Variable
	FullName string
	View     *View
	// Pinned is set if it is read at one level alone. It then counts as a single-level variable.
	Pinned bool
	Level  field.Level

	// What the selected runs hold of it.
	Members   []field.Member
	Levels    []field.Level
	Grids     []*grid.Grid
	announced int  // the largest ensemble that its files announce
	whole     bool // some lead has every announced member
	// Whether some runs have it relative to the grid, and whether some do not.
	AlongGrid, AlongEarth bool
	Noted                 *store.Holding

	Partner *Source // the other component of its vector, once that is needed

	// Only the last track is kept, so that a request over a whole archive does not pin its catalogue.
	last       *track
	lastStored *store.Holding // the holding of that track, before as_of hides any of it
	lastCutoff time.Time

	asStored     bool     // it keeps its own times, whatever the view's step
	stepsCharged int      // the length of the longest track that has been charged to the budget
	normals      *normals // of a climatology that is read at valid times
}

// Additive reports whether its periods can be added and subtracted.
func (s *Source) Additive() bool { return s.Statistic == field.Sum || s.Statistic == field.Mean }

func (s *Source) HasMembers() bool {
	return len(s.Members) > 0 && s.Members[len(s.Members)-1] != field.NoMember
}

// storedIn returns what a run holds of the variable, or nil.
func (s *Source) storedIn(ctx context.Context, run field.Time) (*store.Holding, error) {
	last := run
	if s.View.lastRun != nil {
		last = *s.View.lastRun
	}
	holding, err := s.View.Holding(ctx, s.FullName, run, last)
	if holding == nil && err == nil && s.Static {
		return s.holdingFor(ctx, run)
	}
	return holding, err
}

// inRun returns the variable's track in a forecast run, as known for a valid time.
func (s *Source) inRun(ctx context.Context, run, valid field.Time) (*track, error) {
	cutoff := s.View.asOf.cutoff(valid)
	sameRun := s.last != nil && s.last.from == run
	if sameRun && cutoff.Equal(s.lastCutoff) {
		return s.last, nil
	}
	if !sameRun {
		stored, err := s.storedIn(ctx, run)
		if err != nil {
			return nil, err
		}
		s.lastStored = stored
	}
	s.lastCutoff = cutoff
	known := s.known(s.lastStored, cutoff)
	if !sameRun || known != s.last.only() {
		s.last = &track{from: run, to: run, static: s.Static}
		s.last.Add(known)
		if err := s.atSteps(ctx, field.MinTime, field.MaxTime); err != nil {
			return nil, err
		}
	}
	return s.last, nil
}

// inAnalysis returns a track that has every run from one time to another. If it must load a new track, it loads up to
// the time ahead, because the caller will soon ask for those runs too.
func (s *Source) inAnalysis(ctx context.Context, from, to, ahead field.Time) (*track, error) {
	cutoff := s.View.asOf.cutoff(to)
	if s.last != nil && s.last.from <= from && to <= s.last.to && cutoff.Equal(s.lastCutoff) {
		return s.last, nil
	}
	if s.View.asOf.relative != nil {
		ahead = to
	}
	loaded := &track{from: from, to: max(to, ahead), analysis: true, static: s.Static}
	if s.Static {
		first, err := s.holdingFor(ctx, from)
		if err != nil {
			return nil, err
		}
		loaded.Add(s.known(first, cutoff))
		from = max(from, first.Run+1)
	}
	if to = loaded.to; s.isStepped() {
		var err error
		if from, to, err = s.withNeighbours(ctx, from, to); err != nil {
			return nil, err
		}
	}
	for holding, err := range s.View.Holdings(ctx, s.FullName, from, to) {
		if err != nil {
			return nil, err
		}
		loaded.Add(s.known(holding, cutoff))
	}
	s.last, s.lastCutoff = loaded, cutoff
	err := s.atSteps(ctx, loaded.from, loaded.to)
	return s.last, err
}

// trackOf returns a track of one of the variable's own runs that has the valid times from start to end.
func (s *Source) trackOf(ctx context.Context, run, start, end, ahead field.Time) (*track, error) {
	if s.View.Analysis() {
		return s.inAnalysis(ctx, start, end, ahead)
	}
	return s.inRun(ctx, run, end)
}

// trackAt returns a track with all stored periods that a sample may need. For an input, it is that of the paired run.
func (s *Source) trackAt(ctx context.Context, at Sample, ahead field.Time) (*track, error) {
	if s.normals != nil {
		return s.inClimate(ctx, at)
	}
	run, end := at.Run, at.Valid()
	if p := s.View.Pairing; p != nil && !s.View.Analysis() {
		paired, found, err := p.runFor(ctx, s, at.StoredTime)
		switch {
		case found:
			run = paired
		case !s.Static || err != nil:
			return &track{}, err
		}
	}
	return s.trackOf(ctx, run, end.Add(-at.Period), end, ahead)
}

func knownBy(holding *store.Holding, cutoff time.Time) *store.Holding {
	if holding == nil || cutoff.IsZero() {
		return holding
	}
	return holding.AsOf(cutoff)
}

// Note widens the variable's axes by those of a holding that the request reads.
func (s *Source) Note(holding *store.Holding) {
	if holding == s.Noted {
		return
	}
	s.Noted = holding
	s.Members = small.Union(s.Members, holding.Members, cmp.Compare)
	s.Levels = small.Union(s.Levels, holding.Levels, field.Level.Compare)
	if holding.Grid != nil {
		s.Grids = grid.With(s.Grids, holding.Grid)
	}
	s.AlongGrid, s.AlongEarth = s.AlongGrid || AlongGrid(holding), s.AlongEarth || !AlongGrid(holding)
	s.announced = max(s.announced, holding.EnsembleSize)
	s.whole = s.whole || hasAnnouncedMembers(holding)
}
