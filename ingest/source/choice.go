package source

import (
	"slices"

	"isotach/field"
	"isotach/grid"
)

// Choice says which part of the input is stored. What it leaves empty is not restricted.
type Choice struct {
	Variables []string
	// Levels does not filter single-level variables, Members does not filter deterministic forecasts, and Leads does not
	// filter static fields.
	Levels  []field.Level
	Members field.Ranges[field.Member]
	Leads   field.Ranges[field.Seconds]
	Box     *grid.Box
}

// ChoiceFlags are the flags of a Choice that choose whole fields.
const ChoiceFlags = VariablesFlag | LevelsFlag | MembersFlag | LeadsFlag

// Choosing returns the entries of --variables that name a variable: by its name, its short or full name, or as
// the vector that it is a component of.
func (c Choice) Choosing(v field.Variable) (entries []string) {
	fullName := v.FullName()
	for _, entry := range c.Variables {
		if entry != "" && (entry == v.Name || entry == v.ShortName || entry == fullName || entry == v.Vector) {
			entries = append(entries, entry)
		}
	}
	return entries
}

// WantsVariable reports whether --variables lets a variable in.
func (c Choice) WantsVariable(v field.Variable) bool {
	return len(c.Variables) == 0 || len(c.Choosing(v)) > 0
}

// WantsLevel reports whether --levels lets a level in.
func (c Choice) WantsLevel(level field.Level) bool {
	return len(c.Levels) == 0 || slices.ContainsFunc(c.Levels, level.Matches)
}

// MemberOf returns the member that a field will be stored as.
func (s *Settings) MemberOf(h *field.Header) field.Member {
	if h.Member == field.NoMember && s.Member != nil {
		return *s.Member
	}
	return h.Member
}

// WantsPlace reports whether --levels, --members and --leads let a field in.
func (s *Settings) WantsPlace(h *field.Header) bool {
	member := s.MemberOf(h)
	return (h.Variable.SingleLevel || s.WantsLevel(h.Level)) &&
		(len(s.Members) == 0 || member == field.NoMember || s.Members.Holds(member)) &&
		(len(s.Leads) == 0 || s.Leads.Holds(h.Lead) || h.Variable.Complete().Static)
}

// Wants reports whether a field is chosen.
func (s *Settings) Wants(h *field.Header) bool { return s.WantsVariable(h.Variable) && s.WantsPlace(h) }
