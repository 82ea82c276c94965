package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
	"isotach/store"
)

// listed bounds every list in a description of gaps.
const listed = 8

// gaps says what the run lacks, or returns "". The usual run tells a gap from a model's habit: a variable
// is expected wherever it was in that run, and wherever else this run goes beyond that one.
func (o *outline) gaps(usual *outline) string {
	var found grouped[string]
	for _, v := range o.variables {
		was, isUsual := usual.find(v.name)
		before := usual
		if !isUsual {
			before = &outline{}
		}
		var clauses []string
		if len(v.members) > 0 {
			clauses = lacking(clauses, "member", v.members, expect(was.members, o.members, before.members, cmp.Compare), cmp.Compare)
			if len(v.members) < v.announced {
				clauses = append(clauses, fmt.Sprintf("only %d of %d announced members", len(v.members), v.announced))
			}
		}
		if len(v.levels) > 0 {
			clauses = lacking(clauses, "level", v.levels, expect(was.levels, o.levels[v.levelType], before.levels[v.levelType], field.Level.Compare), field.Level.Compare)
		}
		leads := slices.DeleteFunc(slices.Clone(o.leads), v.excuses)
		clauses = lacking(clauses, "lead", v.leads, expect(was.leads, leads, before.leads, field.Seconds.Compare), field.Seconds.Compare)
		for _, clause := range append(clauses, v.holes...) {
			found.add(clause, v.name)
		}
	}
	for _, was := range usual.variables {
		if _, isHere := o.find(was.name); !isHere {
			found.add("absent", was.name)
		}
	}

	var sentences []string
	for _, clause := range found.keys {
		if names := found.values[clause]; len(names) < len(o.variables) || clause == "absent" {
			clause = fault.Abridge(names, ", ", listed) + ": " + clause
		}
		sentences = append(sentences, clause)
	}
	return fault.Abridge(sentences, "; ", listed)
}

func (o *outline) find(name string) (variableOutline, bool) {
	at, found := slices.BinarySearchFunc(o.variables, name, func(v variableOutline, name string) int { return cmp.Compare(v.name, name) })
	if !found {
		return variableOutline{}, false
	}
	return o.variables[at], true
}

// excuses reports whether a variable has good reason to lack a lead that others have: nothing has
// accumulated at the start, and a period that follows on the one before covers the leads within it.
func (v variableOutline) excuses(lead field.Seconds) bool {
	next, _ := slices.BinarySearchFunc(v.steps, lead, func(s field.Step, lead field.Seconds) int { return s.Lead.Compare(lead) })
	if next == len(v.steps) || v.steps[next].Period == 0 {
		return false
	}
	start := v.steps[next].Start()
	return lead == 0 || next == 0 && start < lead || next > 0 && start == v.steps[next-1].Lead
}

// holes describes the fields that are missing where their member, level and step all occur.
func holes(h *store.Holding) []string {
	var found grouped[field.Seconds]
	var members, levels []bool
	for s, step := range h.Steps {
		missing := 0
		for m := range h.Members {
			for l := range h.Levels {
				if h.Field(m, l, s) != nil {
					continue
				}
				if missing++; missing == 1 {
					members, levels = make([]bool, len(h.Members)), make([]bool, len(h.Levels))
				}
				members[m], levels[l] = true, true
			}
		}
		if missing > 0 {
			found.add(describeHole(h, missing, members, levels), step.Lead)
		}
	}
	var clauses []string
	for _, what := range found.keys {
		leads := leadsOf(h.Steps)
		marks := mark(leads, found.values[what], field.Seconds.Compare, true)
		clauses = append(clauses, what+" at "+stretches("lead", leads, marks))
	}
	return clauses
}

func describeHole(h *store.Holding, missing int, members, levels []bool) string {
	memberText, levelText := stretches("member", h.Members, members), stretches("level", h.Levels, levels)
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

// expect returns what a variable had in the usual run, and what this run has and the usual one had not.
func expect[T comparable](had, thisRun, usualRun []T, compare func(T, T) int) []T {
	added := slices.DeleteFunc(slices.Clone(thisRun), func(value T) bool {
		_, isUsual := slices.BinarySearchFunc(usualRun, value, compare)
		return isUsual
	})
	return small.Union(added, had, compare)
}

// lacking adds a clause about the expected values that are not held, if there are any.
func lacking[T comparable](clauses []string, noun string, held, expected []T, compare func(T, T) int) []string {
	axis := small.Union(held, expected, compare)
	if len(axis) == len(held) {
		return clauses
	}
	return append(clauses, "no "+stretches(noun, axis, mark(axis, held, compare, false)))
}

// mark flags the values of an axis that are among some, or with among false those that are not.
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
