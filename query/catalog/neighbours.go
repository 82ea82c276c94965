package catalog

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"isotach/fault"
	"isotach/field"
	"isotach/field/units"
	"isotach/store"
)

// Place names a field as a user types it. Left out, Run is the latest, Level the lowest, Lead the first and Member any.
type Place struct{ Dataset, Variable, Run, Lead, Level, Member string }

// Position says where a stored field is, in values that a request takes.
type Position struct {
	Variable  string        `json:"variable"`
	Run       time.Time     `json:"run"`
	LeadHours float64       `json:"lead_hours"`
	ValidTime time.Time     `json:"valid_time"`
	Level     *string       `json:"level"`
	Member    *field.Member `json:"member"`
}

// Neighbours are the nearest stored fields that differ from one in lead, run or level alone. Nil means none.
type Neighbours struct {
	Field       *Position `json:"field"`
	EarlierLead *Position `json:"earlier_lead"`
	LaterLead   *Position `json:"later_lead"`
	EarlierRun  *Position `json:"earlier_run"`
	LaterRun    *Position `json:"later_run"`
	Up          *Position `json:"up"`
	Down        *Position `json:"down"`
}

// spot is a Place that has been resolved.
type spot struct {
	variable field.Variable
	member   *field.Member
	level    field.Level
	lead     field.Seconds
}

// NeighboursOf finds a field and those around it, stepping over gaps.
func NeighboursOf(ctx context.Context, st *store.Store, place Place) (*Neighbours, error) {
	s, err := newSelection(ctx, st, Listing{List: "fields", Dataset: place.Dataset, Variable: place.Variable, Run: cmp.Or(place.Run, "latest")})
	if err != nil {
		return nil, err
	}
	h, err := s.onlyHolding(ctx)
	if err != nil {
		return nil, err
	}
	at := spot{variable: s.variables[0]}
	if place.Member != "" {
		member, err := choose("member", place.Member, h.Members, func(text string) (field.Member, error) {
			number, err := strconv.ParseUint(text, 10, 31)
			return field.Member(number), err
		})
		if at.member = &member; err != nil {
			return nil, err
		}
	}
	levels := upwards(at.variable, h.Levels)
	if at.level, err = choose("level", place.Level, levels, field.ParseLevel); err != nil {
		return nil, err
	}
	leads := at.leadsIn(h)
	if at.lead, err = choose("lead", place.Lead, leads, field.ParseSeconds); err != nil {
		return nil, err
	}

	n := &Neighbours{Field: at.in(h)}
	n.EarlierLead, n.LaterLead = around(leads, at.lead, func(lead field.Seconds) *Position { return spot{at.variable, at.member, at.level, lead}.in(h) })
	n.Down, n.Up = around(levels, at.level, func(level field.Level) *Position { return spot{at.variable, at.member, level, at.lead}.in(h) })
	if n.LaterRun, err = at.firstIn(ctx, s.Snapshot, h.Run+1, field.MaxTime); err != nil {
		return nil, err
	}
	for run, err := range s.RunsBackward(ctx, h.Run-1) {
		if err == nil {
			n.EarlierRun, err = at.firstIn(ctx, s.Snapshot, run.Time, run.Time)
		}
		if err != nil || n.EarlierRun != nil {
			return n, err
		}
	}
	return n, nil
}

func (s *selection) onlyHolding(ctx context.Context) (*store.Holding, error) {
	if err := s.Require(store.Grids); err != nil {
		return nil, err
	}
	if len(s.variables) != 1 {
		var names []string
		for _, v := range s.variables {
			names = append(names, v.FullName())
		}
		return nil, fault.Invalid.Keyf("variable", "name one of %s", fault.Alternatives("", names))
	}
	if s.from != s.to {
		return nil, fault.Invalid.Keyf("run", "name one run: a time, latest or newest")
	}
	for h, err := range s.Holdings(ctx, s.variables[0].FullName(), s.from, s.to) {
		return h, err
	}
	return nil, fault.NotFound.Keyf("run", "the run at %s has no %s", s.from, s.variables[0].FullName())
}

// choose returns the stored value that text names, or the first if it is empty.
func choose[T comparable](key, text string, stored []T, parse func(string) (T, error)) (value T, err error) {
	if text == "" && len(stored) > 0 {
		return stored[0], nil
	}
	if text != "" {
		if value, err = parse(text); err != nil {
			return value, fault.Invalid.Keyf(key, "%q is not a %s", text, key)
		}
	}
	if !slices.Contains(stored, value) {
		return value, fault.NotFound.Keyf(key, "no such field is stored; the table of fields lists those that are")
	}
	return value, nil
}

var countsDownwards = regexp.MustCompile(`depth|^(soil|sigma|eta|model|ocean_model|sea_ice|snow|hybrid)(_level|_layer)?$|^hybrid_pressure`)

// upwards orders levels from the lowest to the highest.
func upwards(v field.Variable, ascending []field.Level) []field.Level {
	levels := slices.Clone(ascending)
	_, _, notPressure := units.Conversion(v.LevelUnits, "Pa")
	if countsDownwards.MatchString(v.LevelType) || notPressure == nil && !strings.HasPrefix(v.LevelType, "above_ground") {
		slices.Reverse(levels)
	}
	return levels
}

// around returns the nearest positions before and after one value of an axis.
func around[T comparable](axis []T, at T, find func(T) *Position) (before, after *Position) {
	here := slices.Index(axis, at)
	for i := here - 1; i >= 0 && before == nil; i-- {
		before = find(axis[i])
	}
	for i := here + 1; i < len(axis) && after == nil; i++ {
		after = find(axis[i])
	}
	return before, after
}

// leadsIn returns the leads that a run has at the spot's level and member.
func (s spot) leadsIn(h *store.Holding) (leads []field.Seconds) {
	level := slices.Index(h.Levels, s.level)
	if level < 0 {
		return nil
	}
	for i, step := range h.Steps {
		for j, member := range h.Members {
			if (s.member == nil || *s.member == member) && h.Field(j, level, i) != nil {
				leads = append(leads, step.Lead)
				break
			}
		}
	}
	return slices.Compact(leads)
}

// in returns the spot's position in a run, or nil if the run has nothing there.
func (s spot) in(h *store.Holding) *Position {
	if !slices.Contains(s.leadsIn(h), s.lead) {
		return nil
	}
	position := &Position{s.variable.FullName(), h.Run.UTC(), s.lead.Hours(), h.Run.Add(s.lead).UTC(), nil, s.member}
	if !s.variable.SingleLevel {
		position.Level = new(s.level.String())
	}
	return position
}

func (s spot) firstIn(ctx context.Context, snapshot *store.Snapshot, from, to field.Time) (*Position, error) {
	for h, err := range snapshot.Holdings(ctx, s.variable.FullName(), from, to) {
		if err != nil {
			return nil, err
		}
		if position := s.in(h); position != nil {
			return position, nil
		}
	}
	return nil, nil
}
