package inventory

import (
	"fmt"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
)

// Kind says what is missing.
type Kind string

// The kinds of gap. Fields are missing where their member, level and lead all occur, but not together.
const (
	Variables Kind = "variables"
	Members   Kind = "members"
	Levels    Kind = "levels"
	Leads     Kind = "leads"
	Fields    Kind = "fields"
)

// Gap is something that a variable of a run lacks.
type Gap struct {
	// Variable is a full name or, for one that is declared and has never been seen, the declared name.
	Variable string
	Kind     Kind
	Text     string
}

// Gaps are all that a run lacks.
type Gaps struct {
	List []Gap
	// variables counts those of the run.
	variables int
}

const (
	absent = "absent"
	// listed bounds every list in a description of gaps.
	listed = 8
)

// Of returns the gaps of the wanted variables. count is how many of the run's variables are wanted.
func (g Gaps) Of(wanted func(name string) bool, count int) Gaps {
	return Gaps{keep(g.List, func(gap Gap) bool { return wanted(gap.Variable) }), count}
}

// String is "" if there are no gaps. A clause without names holds for every variable.
func (g Gaps) String() string {
	var found grouped[string]
	for _, gap := range g.List {
		found.add(gap.Text, gap.Variable)
	}
	var clauses []string
	for _, clause := range found.keys {
		if names := found.values[clause]; names[0] != "" && len(names) < g.variables || clause == absent {
			clause = fault.Abridge(names, ", ", listed) + ": " + clause
		}
		clauses = append(clauses, clause)
	}
	return fault.Abridge(clauses, "; ", listed)
}

// atLeads appends to each text the leads at which it applies, as in "no member 3 at leads 6h..24h".
func atLeads(found grouped[field.Seconds], axis []field.Seconds) (clauses []string) {
	for _, what := range found.keys {
		clauses = append(clauses, what+" at "+stretches("lead", axis, mark(axis, found.values[what], field.Seconds.Compare, true)))
	}
	return clauses
}

func describeHole(a Axes, missing int, members, levels []bool) string {
	memberText, levelText := stretches("member", a.Members, members), stretches("level", a.Levels, levels)
	switch {
	case missing < marked(members)*marked(levels):
		return fmt.Sprintf("%d fields missing among %s on %s", missing, memberText, levelText)
	case marked(levels) == len(levels):
		return "no " + memberText
	case marked(members) == len(members):
		return "no " + levelText
	}
	return "no " + memberText + " on " + levelText
}

// grouped collects values under texts, in the order that the texts first came.
type grouped[V any] struct {
	keys   []string
	values map[string][]V
}

func (g *grouped[V]) add(key string, value V) {
	if g.values == nil {
		g.values = map[string][]V{}
	}
	if g.values[key] == nil {
		g.keys = append(g.keys, key)
	}
	g.values[key] = append(g.values[key], value)
}

// The functions below take axes: slices in ascending order.

// lacking names the expected values that are not held, or returns "".
func lacking[T comparable](noun string, held, expected []T, compare func(T, T) int) string {
	axis := small.Union(expected, held, compare)
	if len(axis) == len(held) {
		return ""
	}
	return "no " + stretches(noun, axis, mark(axis, held, compare, false))
}

// mark returns a flag for each value of axis: whether it is in some or, if among is false, whether it is not.
func mark[T any](axis, some []T, compare func(T, T) int, among bool) []bool {
	marks := make([]bool, len(axis))
	for i, value := range axis {
		_, found := slices.BinarySearchFunc(some, value, compare)
		marks[i] = found == among
	}
	return marks
}

func marked(marks []bool) (n int) {
	for _, isMarked := range marks {
		if isMarked {
			n++
		}
	}
	return n
}

// stretches names the marked values of an axis, with neighbours as ranges: "leads 6h..24h, 48h".
func stretches[T any](noun string, axis []T, marks []bool) string {
	var parts []string
	for first := 0; first < len(axis); first++ {
		if !marks[first] {
			continue
		}
		last := first
		for last+1 < len(axis) && marks[last+1] {
			last++
		}
		part := fmt.Sprint(axis[first])
		if last > first {
			part += ".." + fmt.Sprint(axis[last])
		}
		parts, first = append(parts, part), last
	}
	if marked(marks) > 1 {
		noun += "s"
	}
	return noun + " " + fault.Abridge(parts, ", ", listed)
}
