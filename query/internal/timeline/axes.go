package timeline

import (
	"cmp"
	"math"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
	"isotach/query/request"
)

// ChooseMembers returns the member axis: {NoMember} if no variable has members.
// They are those of the request's own variables, or if these have none, those of its inputs.
func (t *TimeFinder) ChooseMembers(paired []*Source) ([]field.Member, error) {
	switch all := t.allMembers(paired); {
	case all != nil:
		return t.members.Pick("member", all)
	case t.members.Form != request.AllValues:
		return nil, fault.NotFound.Keyf("member", "%s is not an ensemble, so it has no members", t.view.Sources[0].FullName)
	}
	return []field.Member{field.NoMember}, nil
}

// allMembers returns the members of the request's own variables, or else those of the first input that has any.
func (t *TimeFinder) allMembers(paired []*Source) []field.Member {
	all := membersIn(t.view.Sources)
	if i := slices.IndexFunc(paired, (*Source).HasMembers); all == nil && i >= 0 {
		return paired[i].Members
	}
	return all
}

func membersIn(sources []*Source) (members []field.Member) {
	for _, s := range sources {
		if s.HasMembers() {
			members = small.Union(members, s.Members, cmp.Compare)
		}
	}
	return members
}

// CheckSameMembers refuses an input unless its members equal all of the request's, or those that the request has chosen.
// Another run of the same dataset always passes, even if some of its members have not arrived.
func (t *TimeFinder) CheckSameMembers(in *Source, paired []*Source, chosen []field.Member) error {
	isOwn := in.View.Snapshot != nil && in.View.Snapshot == t.view.Snapshot
	if !in.HasMembers() || isOwn || slices.Equal(in.Members, t.allMembers(paired)) || slices.Equal(in.Members, slices.Sorted(slices.Values(chosen))) {
		return nil
	}
	return fault.Invalid.Errorf(`its members (%s) are not those of the request (%s); take a statistic of them first, as with ensemble="mean", or choose one with member`,
		fault.Summarise(in.Members), fault.Summarise(chosen))
}

// ResolveLevel finds the stored level of a variable such as t[850].
func (s *Source) ResolveLevel() error {
	if !s.Pinned {
		return nil
	}
	found, err := ChooseLevels([]*Source{s}, s, request.One(s.Level.String()))
	if err == nil {
		s.Level = found[0]
	}
	return err
}

// VerticalAxis returns a variable that has the request's vertical axis, or nil if all are single-level.
func VerticalAxis(sources []*Source) (*Source, error) {
	var first *Source
	for _, s := range sources {
		switch {
		case s.SingleLevel:
		case first == nil:
			first = s
		case s.LevelType != first.LevelType:
			return nil, fault.Invalid.Keyf("variables", "%s and %s are on different vertical axes, and a result has one; ask for each on its own",
				first.FullName, s.FullName)
		}
	}
	return first, nil
}

// ChooseLevels returns the level axis: the zero Level alone if all variables are single-level.
func ChooseLevels(sources []*Source, vertical *Source, wanted request.Selector) ([]field.Level, error) {
	if vertical == nil {
		if !wanted.IsZero() {
			return nil, fault.NotFound.Keyf("level", "%s is a single-level variable; leave level out", sources[0].FullName)
		}
		return []field.Level{{}}, nil
	}
	var levels []field.Level
	for _, s := range sources {
		// An input pairs with the request's levels, and adds none.
		if s == vertical || !s.SingleLevel && s.View == vertical.View {
			levels = small.Union(levels, s.Levels, field.Level.Compare)
		}
	}
	if wanted.IsZero() {
		return levels, nil
	}
	chosen, lack, err := pickLevels(levels, wanted)
	if err == nil && lack != "" {
		err = fault.NotFound.Errorf("there is %s; %s has %s %s", lack, vertical.FullName, fault.Summarise(levels), vertical.LevelUnits)
	}
	return chosen, fault.Blame("level", err)
}

func pickLevels(levels []field.Level, wanted request.Selector) (chosen []field.Level, lack string, err error) {
	if wanted.Form == request.ValueRange {
		return pickLevelRange(levels, wanted)
	}
	if len(wanted.Values) == 0 {
		return nil, "", request.EmptyList("level")
	}
	for _, text := range wanted.Values {
		level, err := field.ParseLevel(string(text))
		if err != nil {
			return nil, "", err
		}
		switch found := matchLevel(levels, level); {
		case len(found) == 0:
			return nil, "no level " + level.String(), nil
		case len(found) > 1:
			return nil, "", fault.Invalid.Errorf("%s fits several layers; choose from %s", level, fault.Summarise(found))
		case slices.Contains(chosen, found[0]):
			return nil, "", fault.Invalid.Errorf("%s is listed twice", level)
		default:
			chosen = append(chosen, found[0])
		}
	}
	return chosen, "", nil
}

// matchLevel finds a level even if it was rounded to float32. A single number also matches the layers that begin at it.
func matchLevel(levels []field.Level, wanted field.Level) (found []field.Level) {
	if slices.Contains(levels, wanted) {
		return []field.Level{wanted}
	}
	for _, level := range levels {
		if nearly(level.Value, wanted.Value) && (!wanted.Layer || level.Layer && nearly(level.To, wanted.To)) {
			found = append(found, level)
		}
	}
	return found
}

func nearly(a, b float64) bool { return math.Abs(a-b) <= 2e-7*math.Abs(a) }

// pickLevelRange takes the ends in either order, since pressure is often listed from the ground up.
func pickLevelRange(levels []field.Level, wanted request.Selector) (chosen []field.Level, lack string, err error) {
	ends := [2]field.Level{{Value: math.Inf(-1)}, {Value: math.Inf(1)}}
	for i, text := range [2]request.Text{wanted.From, wanted.To} {
		if text != "" {
			if ends[i], err = field.ParseLevel(string(text)); err != nil {
				return nil, "", err
			}
		}
	}
	low, high := min(ends[0].Value, ends[1].Value), max(ends[0].Value, ends[1].Value)
	for _, level := range levels {
		if low <= level.Value && level.Value <= high || nearly(level.Value, low) || nearly(level.Value, high) {
			chosen = append(chosen, level)
		}
	}
	if chosen == nil {
		lack = "no level in that range"
	}
	return chosen, lack, nil
}
