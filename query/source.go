package query

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/store"
)

// view is a dataset as one request sees it.
type view struct {
	*store.Snapshot
	asOf    asOf
	sources []*source
	visit   store.Visit
}

// source is a stored variable that a request reads.
type source struct {
	field.Variable
	fullName string
	view     *view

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

// find returns the variables that go by a name, trying the most exact kind of name first.
func (v *view) find(name string) []field.Variable {
	extends := func(variable *field.Variable) bool {
		return len(name) > len(variable.Name) && strings.HasPrefix(name, variable.Name)
	}
	all := v.Variables()
	for _, fits := range []func(*field.Variable) bool{
		func(c *field.Variable) bool { return extends(c) && c.FullName() == name },
		func(c *field.Variable) bool { return c.Name == name },
		func(c *field.Variable) bool { return c.ShortName == name },
		func(c *field.Variable) bool {
			return extends(c) && (strings.HasPrefix(c.FullName(), name+"_") ||
				name == c.Name+"_"+string(c.Statistic) || c.Qualifier != "" && name == c.Name+"_"+c.Qualifier)
		},
	} {
		var found []field.Variable
		for i := range all {
			if fits(&all[i]) {
				found = append(found, all[i])
			}
		}
		if found != nil {
			return found
		}
	}
	return nil
}

// source resolves a variable's name.
func (v *view) source(name string) (*source, error) {
	found := v.find(name)
	if len(found) == 0 {
		return nil, fault.NotFound.Errorf("dataset %q has no variable %q; it has %s", v.Name(), name, v.suggest(name))
	}
	if len(found) > 1 {
		return nil, fault.Invalid.Errorf("%q fits several variables of dataset %q; choose from %s",
			name, v.Name(), strings.Join(collect(found, field.Variable.FullName), ", "))
	}
	fullName := found[0].FullName()
	for _, known := range v.sources {
		if known.fullName == fullName {
			return known, nil
		}
	}
	s := &source{Variable: found[0], fullName: fullName, view: v}
	v.sources = append(v.sources, s)
	return s, nil
}

// shortestNames returns, for each variable, its name if that is unambiguous and else its full name.
func (v *view) shortestNames() []string {
	uses := map[string]int{}
	for _, variable := range v.Variables() {
		uses[variable.Name]++
	}
	var names []string
	for _, variable := range v.Variables() {
		if uses[variable.Name] == 1 {
			names = append(names, variable.Name)
		} else {
			names = append(names, variable.FullName())
		}
	}
	return names
}

func (v *view) suggest(name string) string { return fault.Alternatives(name, v.shortestNames()) }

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
	if s.last != nil && s.last.from <= from && to <= s.last.to {
		return s.last, nil
	}
	loaded := &track{from: from, to: max(to, ahead), analysis: true, static: s.Static}
	if s.Static {
		first, err := s.holdingFor(ctx, from)
		if err != nil {
			return nil, err
		}
		loaded.add(s.known(first, s.view.asOf.fixed))
		from = max(from, first.Run+1)
	}
	for holding, err := range s.view.Holdings(ctx, s.fullName, from, loaded.to) {
		if err != nil {
			return nil, err
		}
		loaded.add(s.known(holding, s.view.asOf.fixed))
	}
	s.last = loaded
	return loaded, nil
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
	if !slices.ContainsFunc(s.grids, func(known *grid.Grid) bool { return sameGrid(known, holding.Grid) }) {
		s.grids = append(s.grids, holding.Grid)
	}
	s.alongGrid, s.alongEarth = s.alongGrid || alongGrid(holding), s.alongEarth || !alongGrid(holding)
	s.announced = max(s.announced, holding.EnsembleSize)
	s.whole = s.whole || hasAnnouncedMembers(holding)
}

func sameGrid(a, b *grid.Grid) bool { return a == b || a.ID() == b.ID() }

func hasAnnouncedMembers(holding *store.Holding) bool {
	if len(holding.Members) < holding.EnsembleSize {
		return false
	}
	for step := range holding.Steps {
		for level := range holding.Levels {
			present := 0
			for member := 0; member < len(holding.Members) && present < holding.EnsembleSize; member++ {
				if holding.Field(member, level, step) != nil {
					present++
				}
			}
			if present >= holding.EnsembleSize {
				return true
			}
		}
	}
	return false
}
