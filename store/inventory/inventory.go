// Package inventory says which fields a run holds, and what it lacks beside other runs or a declaration.
// It knows no store. docs/sealing.md gives the rules.
package inventory

import (
	"cmp"
	"slices"
	"strings"

	"isotach/field"
	"isotach/internal/small"
)

// Axes are the members, levels and steps at which a variable occurs. Each ascends. Without members or levels, an
// axis holds NoMember or the zero Level.
type Axes struct {
	Members []field.Member
	Levels  []field.Level
	Steps   []field.Step
}

// Variable says which fields of a variable a run holds. It never changes once it is made.
type Variable struct {
	// Name is the full name.
	Name string
	// Announced is the greatest number of members that its sources state, or 0.
	Announced int
	Axes
	// Held says for each cell of the axes, with members counting fastest and steps slowest, whether there is a
	// field. It is nil if all are there.
	Held []bool
}

// Run lists variables in order of their names.
type Run []*Variable

// maxCells bounds a variable's Held. Axes that span more are nearly all gaps, and are compared as axes alone.
const maxCells = 1 << 24

// Cells returns the number of combinations of a member, a level and a step.
func (a Axes) Cells() int { return len(a.Members) * len(a.Levels) * len(a.Steps) }

func (a Axes) cell(member, level, step int) int {
	return (step*len(a.Levels)+level)*len(a.Members) + member
}

func (a Axes) equal(b Axes) bool {
	return slices.Equal(a.Members, b.Members) && slices.Equal(a.Levels, b.Levels) && slices.Equal(a.Steps, b.Steps)
}

func (a Axes) union(b Axes) Axes {
	return Axes{
		small.Union(a.Members, b.Members, cmp.Compare),
		small.Union(a.Levels, b.Levels, field.Level.Compare),
		small.Union(a.Steps, b.Steps, field.Step.Compare),
	}
}

// Leads returns the distinct leads of the steps.
func (a Axes) Leads() []field.Seconds {
	leads := make([]field.Seconds, len(a.Steps))
	for i, step := range a.Steps {
		leads[i] = step.Lead
	}
	return slices.Compact(leads)
}

// Ensemble returns the members, of which a single forecast has none.
func (a Axes) Ensemble() []field.Member {
	if len(a.Members) > 0 && a.Members[0] == field.NoMember {
		return a.Members[1:]
	}
	return a.Members
}

// Of lists the fields with some keys, whose runs it ignores. It returns nil if there are none.
func Of(name string, announced int, keys []field.Key) *Variable {
	if len(keys) == 0 {
		return nil
	}
	v := &Variable{Name: name, Announced: announced}
	for _, key := range keys {
		v.Members = small.Include(v.Members, key.Member, cmp.Compare)
		v.Levels = small.Include(v.Levels, key.Level, field.Level.Compare)
		v.Steps = small.Include(v.Steps, key.Step, field.Step.Compare)
	}
	if v.Cells() == 1 || v.Cells() > maxCells {
		return v
	}
	held := make([]bool, v.Cells())
	for _, key := range keys {
		member, _ := slices.BinarySearch(v.Members, key.Member)
		level, _ := slices.BinarySearchFunc(v.Levels, key.Level, field.Level.Compare)
		step, _ := slices.BinarySearchFunc(v.Steps, key.Step, field.Step.Compare)
		held[v.cell(member, level, step)] = true
	}
	v.hold(held)
	return v
}

func (v *Variable) hold(held []bool) {
	if slices.Contains(held, false) {
		v.Held = held
	}
}

func (v *Variable) holds(cell int) bool { return v.Held == nil || v.Held[cell] }

// overlay visits the cells of other axes that are also on the variable's, and says whether it has a field there.
func (v *Variable) overlay(other Axes, visit func(cell int, held bool)) {
	members := positions(other.Members, v.Members, cmp.Compare)
	levels := positions(other.Levels, v.Levels, field.Level.Compare)
	for s, step := range positions(other.Steps, v.Steps, field.Step.Compare) {
		for l, level := range levels {
			for m := 0; step >= 0 && level >= 0 && m < len(members); m++ {
				if members[m] >= 0 {
					visit(other.cell(m, l, s), v.holds(v.cell(members[m], level, step)))
				}
			}
		}
	}
}

// positions returns the index on an axis of each value, or -1.
func positions[T any](values, axis []T, compare func(T, T) int) []int {
	indexes := make([]int, len(values))
	for i, value := range values {
		var found bool
		if indexes[i], found = slices.BinarySearchFunc(axis, value, compare); !found {
			indexes[i] = -1
		}
	}
	return indexes
}

// on returns the variable cut down to part, whose axes are subsets of its own.
func (v *Variable) on(part Axes) *Variable {
	if part.equal(v.Axes) {
		return v
	}
	cut := &Variable{Name: v.Name, Announced: v.Announced, Axes: part}
	if v.Held != nil {
		held := make([]bool, part.Cells())
		v.overlay(part, func(cell int, isHeld bool) { held[cell] = isHeld })
		cut.hold(held)
	}
	return cut
}

// where returns the variable at the members, levels and steps that pass, or nil if no field is left.
func (v *Variable) where(member func(field.Member) bool, level func(field.Level) bool, step func(field.Step) bool) *Variable {
	return v.on(Axes{keep(v.Members, member), keep(v.Levels, level), keep(v.Steps, step)}).trimmed()
}

// trimmed drops the values of the axes that have no field, and returns nil if that is all of them.
func (v *Variable) trimmed() *Variable {
	if v.Cells() == 0 {
		return nil
	}
	if v.Held == nil {
		return v
	}
	members, levels, steps := make([]bool, len(v.Members)), make([]bool, len(v.Levels)), make([]bool, len(v.Steps))
	for s := range steps {
		for l := range levels {
			for m := range members {
				if v.Held[v.cell(m, l, s)] {
					members[m], levels[l], steps[s] = true, true, true
				}
			}
		}
	}
	if !slices.Contains(steps, true) {
		return nil
	}
	return v.on(Axes{flagged(v.Members, members), flagged(v.Levels, levels), flagged(v.Steps, steps)})
}

func keep[T any](values []T, passes func(T) bool) (kept []T) {
	for _, value := range values {
		if passes(value) {
			kept = append(kept, value)
		}
	}
	return kept
}

func flagged[T any](values []T, flags []bool) (kept []T) {
	for i, value := range values {
		if flags[i] {
			kept = append(kept, value)
		}
	}
	return kept
}

func anything[T any](T) bool { return true }

// among returns a test for the values of an axis.
func among[T any](axis []T, compare func(T, T) int) func(T) bool {
	return func(value T) bool {
		_, found := slices.BinarySearchFunc(axis, value, compare)
		return found
	}
}

// shared returns the fields that at least a quorum of a variable's inventories hold, or nil.
func shared(all []*Variable, quorum int) *Variable {
	if len(all) < quorum {
		return nil
	}
	first := all[0]
	if !slices.ContainsFunc(all[1:], func(v *Variable) bool {
		return v.Announced != first.Announced || !v.equal(first.Axes) || !slices.Equal(v.Held, first.Held)
	}) {
		return first
	}
	common := &Variable{Name: first.Name}
	for _, v := range all {
		common.Axes, common.Announced = common.union(v.Axes), max(common.Announced, v.Announced)
	}
	if common.Cells() > maxCells {
		return common
	}
	votes, held := make([]uint8, common.Cells()), make([]bool, common.Cells())
	for _, v := range all {
		v.overlay(common.Axes, func(cell int, isHeld bool) {
			if isHeld {
				votes[cell]++
				held[cell] = int(votes[cell]) >= quorum
			}
		})
	}
	common.hold(held)
	return common.trimmed()
}

// Find returns the variable of a full name, or nil.
func (r Run) Find(name string) *Variable {
	if i, found := slices.BinarySearchFunc(r, name, func(v *Variable, name string) int { return strings.Compare(v.Name, name) }); found {
		return r[i]
	}
	return nil
}

// Sort puts the variables in order.
func (r Run) Sort() {
	slices.SortStableFunc(r, func(a, b *Variable) int { return strings.Compare(a.Name, b.Name) })
}

// Members returns the members that any variable has.
func (r Run) Members() (members []field.Member) {
	for _, v := range r {
		if len(v.Ensemble()) > 0 {
			members = small.Union(members, v.Ensemble(), cmp.Compare)
		}
	}
	return members
}

// Leads returns the leads that any variable has.
func (r Run) Leads() (leads []field.Seconds) {
	for _, v := range r {
		leads = small.Union(leads, v.Leads(), field.Seconds.Compare)
	}
	return leads
}

// Memory returns about how many bytes the run takes.
func (r Run) Memory() int {
	bytes := 64
	for _, v := range r {
		bytes += 160 + len(v.Held) + 4*len(v.Members) + 24*len(v.Levels) + 16*len(v.Steps)
	}
	return bytes
}

// changed returns the run with each variable replaced, or left out for nil.
func (r Run) changed(change func(*Variable) *Variable) (changed Run) {
	for _, v := range r {
		if v = change(v); v != nil {
			changed = append(changed, v)
		}
	}
	return changed
}
