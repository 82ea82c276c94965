package tables

import (
	"cmp"
	"iter"
	"slices"
	"strconv"

	"isotach/field"
	"isotach/internal/small"
	"isotach/query"
	"isotach/query/request"
)

// fetch is how the values of a block are read.
type fetch struct {
	*block
	// request gives a dense array of values. It is nil if no column has any.
	request *query.Request
	// These say which of the block's members, levels and leads the array has. A request cannot name one
	// that none of its variables has.
	hasMember, hasLevel, hasLead []bool

	variables  []string
	statistics []string
}

// Requests yields the requests that reading some columns makes.
func (s *Selection) Requests(columns []int) iter.Seq[*query.Request] {
	return func(yield func(*query.Request) bool) {
		for f := range s.fetches(columns) {
			if f.request != nil && !yield(f.request) {
				return
			}
		}
	}
}

func (s *Selection) fetches(columns []int) iter.Seq[*fetch] {
	return func(yield func(*fetch) bool) {
		for i := range s.blocks {
			b := &s.blocks[i]
			if f := s.newFetch(b, columns); !f.dropsRepeats() {
				if !yield(f) {
					return
				}
				continue
			}
			for r := range b.runs {
				for m := range b.memberAt {
					single := *b
					single.runs, single.memberAt = b.runs[r:r+1], b.memberAt[m:m+1]
					if !yield(s.newFetch(&single, columns)) {
						return
					}
				}
			}
		}
	}
}

// dropsRepeats reports whether one request cannot serve the block. A variable without members must repeat for every
// member, but a request returns only the members that its other variables have.
func (f *fetch) dropsRepeats() bool {
	return slices.Contains(f.hasMember, false) && slices.ContainsFunc(f.variables, func(name string) bool { return !f.parts[name].hasMembers() })
}

func (s *Selection) newFetch(b *block, columns []int) *fetch {
	f := &fetch{block: b}
	var stored axes
	for _, column := range columns {
		c := &s.Columns[column]
		p := b.parts[c.fullName]
		if c.Role != Value || p == nil || !b.overlaps(p) {
			continue
		}
		if f.variables = include(f.variables, c.fullName); p.hasMembers() {
			stored.members = small.Union(stored.members, p.members, cmp.Compare)
		}
		stored.levels, stored.leads = small.Union(stored.levels, p.levels, field.Level.Compare), small.Union(stored.leads, p.leads, cmp.Compare)
		if c.aggregate != nil {
			if f.statistics = include(f.statistics, c.aggregate.Statistic); c.aggregate.isProbability() {
				f.statistics = include(f.statistics, countStatistic)
			}
		}
	}
	r := &query.Request{Dataset: []string{s.name}, Snapshot: request.Commits(s.commit), Shape: request.Values}
	if b.runs[0].Time != field.Timeless {
		r.Run = request.Range(b.runs[0].Time.String(), b.runs[len(b.runs)-1].Time.String())
	}
	b.cells.narrow(r)
	r.Member, f.hasMember = narrow(b.members, b.memberAt, stored.members, cmp.Compare, func(m field.Member) string { return strconv.Itoa(int(m)) })
	r.Level, f.hasLevel = narrow(b.levels, b.levelAt, stored.levels, field.Level.Compare, field.Level.String)
	r.Lead, f.hasLead = narrow(b.leads, b.leadAt, stored.leads, cmp.Compare, field.Seconds.String)
	if f.variables == nil {
		return f
	}
	if stored.members == nil && len(b.memberAt) == 1 {
		f.hasMember[0] = true
	}
	for _, name := range f.variables {
		r.Variables = append(r.Variables, request.Variable{Name: name, Expression: name})
	}
	f.fillStatics(r, s.analysis)
	if r.Points != nil {
		r.Interpolation = "nearest"
	}
	if f.statistics != nil {
		r.Ensemble, r.MinMembers = f.statistics, 1
	}
	f.request = r
	return f
}

// fillStatics names the times at which a request's static variables are wanted, since they have none of their own.
func (f *fetch) fillStatics(r *query.Request, analysis bool) {
	statics := len(slices.DeleteFunc(slices.Clone(f.variables), func(name string) bool { return !f.parts[name].isStatic }))
	if statics == 0 {
		return
	}
	r.FillsStatics = true
	var times []string
	switch {
	case !analysis:
		for _, at := range f.leadAt {
			times = append(times, f.leads[at].String())
		}
		r.Lead = request.List(times...)
	case statics == len(f.variables):
		for i := range f.runs {
			times = append(times, f.runs[i].Time.String())
		}
		r.Run = request.List(times...)
	}
}

func include(names []string, name string) []string {
	if slices.Contains(names, name) {
		return names
	}
	return append(names, name)
}

// overlaps reports whether a variable has some of the block's members, levels and leads.
func (b *block) overlaps(p *part) bool {
	return (!p.hasMembers() || hasAny(b.members, b.memberAt, p.members, cmp.Compare)) &&
		hasAny(b.levels, b.levelAt, p.levels, field.Level.Compare) && hasAny(b.leads, b.leadAt, p.leads, cmp.Compare)
}

func hasAny[T any](axis []T, picked []int, stored []T, compare func(T, T) int) bool {
	return slices.ContainsFunc(picked, func(i int) bool {
		_, found := slices.BinarySearchFunc(stored, axis[i], compare)
		return found
	})
}

// narrow selects those of an axis's picked values that are stored, and says which they are.
func narrow[T any](axis []T, picked []int, stored []T, compare func(T, T) int, format func(T) string) (request.Selector, []bool) {
	has, count := make([]bool, len(picked)), 0
	for i, at := range picked {
		if _, has[i] = slices.BinarySearchFunc(stored, axis[at], compare); has[i] {
			count++
		}
	}
	if count == len(stored) {
		return request.Selector{}, has
	}
	texts := make([]string, 0, count)
	for i, at := range picked {
		if has[i] {
			texts = append(texts, format(axis[at]))
		}
	}
	return request.List(texts...), has
}

// output returns which of the request's columns has a variable, or its statistic. It is negative if none does.
func (f *fetch) output(fullName, statistic string) int {
	variable := slices.Index(f.variables, fullName)
	if variable < 0 || f.statistics == nil {
		return variable
	}
	return variable*len(f.statistics) + slices.Index(f.statistics, statistic)
}
