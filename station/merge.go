package station

import (
	"cmp"
	"slices"

	"isotach/field"
)

// Outcome counts the reports of a merge.
type Outcome struct {
	// New ones were not held at all, and Completed ones gained elements.
	New, Completed, Replaced, Unchanged int
	// Refused has an entry for each arriving table that lost reports.
	Refused []Refusal
}

// ref is a row of one of several tables.
type ref struct{ table, row int32 }

// alignment has the rows of several tables in groups, one for each report, and within a group by table.
type alignment struct {
	tables []*Table
	refs   []ref
	ends   []int // of each group
}

func align(tables []*Table) alignment {
	a := alignment{tables: tables}
	compare := func(x, y ref) int { return compareReports(tables[x.table], int(x.row), tables[y.table], int(y.row)) }
	for i, t := range tables {
		a.refs = slices.Grow(a.refs, t.Len())
		for row := range t.Len() {
			a.refs = append(a.refs, ref{int32(i), int32(row)})
		}
		slices.SortFunc(a.refs[len(a.refs)-t.Len():], func(x, y ref) int { return cmp.Or(compare(x, y), int(x.row-y.row)) })
	}
	// A stable sort merges sorted stretches in about linear time.
	slices.SortStableFunc(a.refs, compare)
	a.ends = make([]int, 0, len(a.refs))
	for i := range a.refs {
		if i+1 == len(a.refs) || compare(a.refs[i], a.refs[i+1]) != 0 {
			a.ends = append(a.ends, i+1)
		}
	}
	return a
}

func (a *alignment) groups(yield func(int, []ref) bool) {
	from := 0
	for i, end := range a.ends {
		if !yield(i, a.refs[from:end]) {
			return
		}
		from = end
	}
}

// assemble builds a table with one row for each group. For each cell, choose picks the row that supplies the value, if any.
// Its argument sources holds that column of each table, or nil where a table lacks it.
func (a *alignment) assemble(choose func(group int, refs []ref, sources []*Column) (from ref, ok bool)) *Table {
	n := len(a.ends)
	out := &Table{Time: make([]field.Time, n), ID: make([]string, n)}
	if slices.ContainsFunc(a.tables, func(t *Table) bool { return t != nil && t.Level != nil }) {
		out.Level = make([]float64, n)
	}
	for i, refs := range a.groups {
		t, row := a.tables[refs[0].table], int(refs[0].row)
		if out.Time[i], out.ID[i] = t.Time[row], t.ID[row]; out.Level != nil {
			out.Level[i] = t.LevelAt(row)
		}
	}
	for _, sources := range a.columns() {
		var c Column
		for _, source := range sources {
			if source != nil && (c.Name == "" || !source.blank()) {
				c.Element = source.Element
			}
		}
		if c.Text {
			c.Texts = make([]string, n)
		} else {
			c.Numbers = Missing(n)
		}
		for i, refs := range a.groups {
			switch from, ok := choose(i, refs, sources); {
			case !ok:
			case c.Text:
				c.Texts[i] = sources[from.table].Texts[from.row]
			default:
				c.Numbers[i] = sources[from.table].Numbers[from.row]
			}
		}
		out.Columns = append(out.Columns, c)
	}
	out.Lat, out.Lon, out.Columns = out.Columns[0].Numbers, out.Columns[1].Numbers, out.Columns[2:]
	return out
}

// columns returns each table's column for the latitude, the longitude and then every element.
func (a *alignment) columns() (columns [][]*Column) {
	index := map[string]int{}
	for i, t := range a.tables {
		if t == nil {
			continue
		}
		all := append([]Column{{Element: Element{Name: "lat"}, Numbers: t.Lat}, {Element: Element{Name: "lon"}, Numbers: t.Lon}}, t.Columns...)
		for j, c := range all {
			if _, known := index[c.Name]; !known {
				index[c.Name], columns = len(columns), append(columns, make([]*Column, len(a.tables)))
			}
			columns[index[c.Name]][i] = &all[j]
		}
	}
	return columns
}

func (r ref) in(sources []*Column) bool {
	return sources[r.table] != nil && sources[r.table].Has(int(r.row))
}

// equals compares two cells that have values.
func (r ref) equals(other ref, sources []*Column) bool {
	a, b := sources[r.table], sources[other.table]
	if a.Text {
		return a.Texts[r.row] == b.Texts[other.row]
	}
	return a.Numbers[r.row] == b.Numbers[other.row]
}

// Overlay joins tables whose schemas do not conflict (see Schema.Union). If several have a report, the last one's row wins.
func Overlay(tables []*Table) *Table {
	if len(tables) == 1 {
		return tables[0]
	}
	a := align(tables)
	return a.assemble(func(_ int, refs []ref, sources []*Column) (ref, bool) {
		last := refs[len(refs)-1]
		return last, last.in(sources)
	})
}

// Merge returns the reports that the arriving tables add to held or change in it, each with all its elements, old and new.
// held may be nil, and the schemas must not conflict. A report is refused if it contradicts one that arrived before it, or
// a held one unless replace is set. With replace, a missing value also overwrites a held one.
func Merge(held *Table, arriving []*Table, replace bool) (changes *Table, outcome Outcome) {
	a := align(append([]*Table{held}, arriving...))
	outcome.Refused = a.sift(replace)
	completed, replaced := make([]bool, len(a.ends)), make([]bool, len(a.ends))
	merged := a.assemble(func(group int, refs []ref, sources []*Column) (fresh ref, given bool) {
		named := false
		for _, r := range refs {
			if r.table > 0 && !given {
				fresh, given, named = r, r.in(sources), named || sources[r.table] != nil
			}
		}
		switch old := refs[0]; {
		case old.table > 0 || !old.in(sources):
			completed[group] = completed[group] || given
		case given && old.equals(fresh, sources), !given && (!replace || !named):
			return old, true
		default:
			replaced[group] = true
		}
		return fresh, given
	})
	var rows []int
	for i, refs := range a.groups {
		switch {
		case refs[len(refs)-1].table == 0:
			continue
		case refs[0].table > 0:
			outcome.New++
		case replaced[i]:
			outcome.Replaced++
		case completed[i]:
			outcome.Completed++
		default:
			outcome.Unchanged++
			continue
		}
		rows = append(rows, i)
	}
	if len(rows) < merged.Len() {
		merged = merged.Take(rows)
	}
	return merged, outcome
}
