package query

import (
	"cmp"
	"math"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
)

// chooseMembers returns the member axis: {NoMember} if no variable has members.
// They are those of the request's own variables, or if these have none, those of its inputs.
func (t *ticker) chooseMembers(paired []*source) ([]field.Member, error) {
	all := membersIn(t.view.sources)
	if i := slices.IndexFunc(paired, (*source).hasMembers); all == nil && i >= 0 {
		all = paired[i].members
	}
	switch {
	case all != nil:
		return t.members.pick("member", all)
	case t.members.form != everything:
		return nil, fault.NotFound.Keyf("member", "%s is not an ensemble, so it has no members", t.view.sources[0].fullName)
	}
	return []field.Member{field.NoMember}, nil
}

func membersIn(sources []*source) (members []field.Member) {
	for _, s := range sources {
		if s.hasMembers() {
			members = small.Union(members, s.members, cmp.Compare)
		}
	}
	return members
}

// checkSameMembers refuses an input whose members are neither all of the request's nor those that it has chosen. Another
// run of the same dataset has the same members, even if some have not arrived.
func (t *ticker) checkSameMembers(in *source, chosen []field.Member) error {
	isOwn := in.view.snapshot != nil && in.view.snapshot == t.view.snapshot
	if all := membersIn(t.view.sources); !in.hasMembers() || isOwn || slices.Equal(in.members, all) || slices.Equal(in.members, slices.Sorted(slices.Values(chosen))) {
		return nil
	}
	return fault.Invalid.Errorf(`its members (%s) are not those of the request (%s); take a statistic of them first, as with ensemble="mean", or choose one with member`,
		summarise(in.members), summarise(chosen))
}

// resolveLevel finds the stored level of a variable such as t[850].
func (s *source) resolveLevel() error {
	if !s.pinned {
		return nil
	}
	found, err := chooseLevels([]*source{s}, s, One(s.level.String()))
	if err == nil {
		s.level = found[0]
	}
	return err
}

// verticalAxis returns a variable that has the request's vertical axis, or nil if all are single-level.
func verticalAxis(sources []*source) (*source, error) {
	var first *source
	for _, s := range sources {
		switch {
		case s.SingleLevel:
		case first == nil:
			first = s
		case s.LevelType != first.LevelType:
			return nil, fault.Invalid.Keyf("variables", "%s and %s are on different vertical axes, and a result has one; ask for each on its own",
				first.fullName, s.fullName)
		}
	}
	return first, nil
}

// chooseLevels returns the level axis: the zero Level alone if all variables are single-level.
func chooseLevels(sources []*source, vertical *source, wanted Selector) ([]field.Level, error) {
	if vertical == nil {
		if !wanted.IsZero() {
			return nil, fault.NotFound.Keyf("level", "%s is a single-level variable; leave level out", sources[0].fullName)
		}
		return []field.Level{{}}, nil
	}
	var levels []field.Level
	for _, s := range sources {
		// An input pairs with the request's levels, and adds none.
		if s == vertical || !s.SingleLevel && s.view == vertical.view {
			levels = small.Union(levels, s.levels, field.Level.Compare)
		}
	}
	if wanted.IsZero() {
		return levels, nil
	}
	chosen, lack, err := pickLevels(levels, wanted)
	if err == nil && lack != "" {
		err = fault.NotFound.Errorf("there is %s; %s has %s %s", lack, vertical.fullName, summarise(levels), vertical.LevelUnits)
	}
	return chosen, blame("level", err)
}

func pickLevels(levels []field.Level, wanted Selector) (chosen []field.Level, lack string, err error) {
	if wanted.form == between {
		return pickLevelRange(levels, wanted)
	}
	if len(wanted.values) == 0 {
		return nil, "", emptyList("level")
	}
	for _, text := range wanted.values {
		level, err := field.ParseLevel(string(text))
		if err != nil {
			return nil, "", err
		}
		switch found := matchLevel(levels, level); {
		case len(found) == 0:
			return nil, "no level " + level.String(), nil
		case len(found) > 1:
			return nil, "", fault.Invalid.Errorf("%s fits several layers; choose from %s", level, summarise(found))
		case slices.Contains(chosen, found[0]):
			return nil, "", fault.Invalid.Errorf("%s is listed twice", level)
		default:
			chosen = append(chosen, found[0])
		}
	}
	return chosen, "", nil
}

// matchLevel finds a level even if it went through float32. A number also fits the layers that begin there.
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
func pickLevelRange(levels []field.Level, wanted Selector) (chosen []field.Level, lack string, err error) {
	ends := [2]field.Level{{Value: math.Inf(-1)}, {Value: math.Inf(1)}}
	for i, text := range [2]Text{wanted.from, wanted.to} {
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
