package tables

import (
	"cmp"
	"maps"
	"slices"

	"isotach/field"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/store"
)

// layout says which rows a run gives, by table. Runs that are alike share one.
type layout struct{ tables map[string][]*sheet }

// sheet is the rows that one grid gives a table in a run. A plane is a member, level and lead; each one for
// which some variable has a field has a row for every cell.
type sheet struct {
	axes
	grid    *grid.Grid
	present []bool           // members by levels by leads
	parts   map[string]*part // by the variable's full name
}

// axes ascend. Without members or levels, they hold NoMember or the zero Level.
type axes struct {
	members []field.Member
	levels  []field.Level
	leads   []field.Seconds
}

// part is what one variable adds to a sheet.
type part struct {
	axes
	// periods has, for each of the sheet's leads, the longest that ends there, or noPeriod. It is nil for an instant.
	periods []field.Seconds
	// isStatic is set for a static variable that is paired with every lead.
	isStatic bool
}

const noPeriod field.Seconds = -1

func (a *axes) hasMembers() bool { return a.members[0] != field.NoMember }

func (a *axes) equal(other *axes) bool {
	return slices.Equal(a.members, other.members) && slices.Equal(a.levels, other.levels) && slices.Equal(a.leads, other.leads)
}

func (s *sheet) plane(member, level, lead int) int {
	return (member*len(s.levels)+level)*len(s.leads) + lead
}

func (s *sheet) equal(other *sheet) bool {
	return s.grid.ID() == other.grid.ID() && s.axes.equal(&other.axes) && slices.Equal(s.present, other.present) &&
		maps.EqualFunc(s.parts, other.parts, func(a, b *part) bool { return a.equal(&b.axes) && slices.Equal(a.periods, b.periods) })
}

func (l *layout) equal(other *layout) bool {
	return maps.EqualFunc(l.tables, other.tables, func(a, b []*sheet) bool { return slices.EqualFunc(a, b, (*sheet).equal) })
}

// held is a variable in one run.
type held struct {
	*store.Holding
	variable *field.Variable
	fullName string
}

func newLayout(holdings []held) *layout {
	l := &layout{tables: map[string][]*sheet{}}
	for len(holdings) > 0 {
		table, on := tableOf(holdings[0].variable), holdings[0].Grid.ID()
		var together, others []held
		for _, h := range holdings {
			if tableOf(h.variable) == table && h.Grid.ID() == on {
				together = append(together, h)
			} else {
				others = append(others, h)
			}
		}
		l.tables[table], holdings = append(l.tables[table], newSheet(together)), others
	}
	return l
}

func newSheet(holdings []held) *sheet {
	s := &sheet{grid: holdings[0].Grid, parts: make(map[string]*part, len(holdings))}
	for _, h := range holdings {
		p := &part{axes: axes{members: h.Members, levels: h.Levels}}
		for _, step := range h.Steps {
			p.leads = append(p.leads, step.Lead)
		}
		p.leads = slices.Compact(p.leads)
		s.parts[h.fullName] = p
		if p.hasMembers() {
			s.members = small.Union(s.members, p.members, cmp.Compare)
		}
		s.levels, s.leads = small.Union(s.levels, p.levels, field.Level.Compare), small.Union(s.leads, p.leads, cmp.Compare)
	}
	if s.members == nil {
		s.members = []field.Member{field.NoMember}
	}
	s.present = make([]bool, len(s.members)*len(s.levels)*len(s.leads))
	for _, h := range holdings {
		s.mark(h)
	}
	return s
}

// mark records a variable's planes and periods. A variable without members counts as present for all of the sheet's.
func (s *sheet) mark(h held) {
	p := s.parts[h.fullName]
	if h.variable.Statistic != field.Instant {
		p.periods = slices.Repeat([]field.Seconds{noPeriod}, len(s.leads))
	}
	for step, at := range h.Steps {
		if step+1 < len(h.Steps) && h.Steps[step+1].Lead == at.Lead {
			continue // a longer period ends here too
		}
		lead, _ := slices.BinarySearch(s.leads, at.Lead)
		if p.periods != nil {
			p.periods[lead] = at.Period
		}
		for m, member := range s.members {
			own, found := slices.BinarySearch(h.Members, member)
			if !p.hasMembers() {
				own, found = 0, true
			}
			for l := 0; found && l < len(h.Levels); l++ {
				if h.Field(own, l, step) != nil {
					level, _ := slices.BinarySearchFunc(s.levels, h.Levels[l], field.Level.Compare)
					s.present[s.plane(m, level, lead)] = true
				}
			}
		}
	}
}

// period returns a variable's period at a lead, or noPeriod. Given no name, it returns that of any variable that has one.
func (s *sheet) period(fullName string, lead int) field.Seconds {
	if p := s.parts[fullName]; p != nil {
		return p.periods[lead]
	}
	if fullName == "" {
		for _, p := range s.parts {
			if p.periods != nil && p.periods[lead] != noPeriod {
				return p.periods[lead]
			}
		}
	}
	return noPeriod
}

// periodsAgree reports whether no two variables have different periods at one lead.
func (s *sheet) periodsAgree() bool {
	for lead := range s.leads {
		shared := s.period("", lead)
		for _, p := range s.parts {
			if p.periods != nil && p.periods[lead] != noPeriod && p.periods[lead] != shared {
				return false
			}
		}
	}
	return true
}
