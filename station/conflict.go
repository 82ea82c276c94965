package station

import (
	"fmt"
	"slices"

	"isotach/fault"
)

// Refusal counts the reports of one origin that were left out, because they contradict others.
type Refusal struct {
	Origin  string `json:"origin"`
	Reports int    `json:"reports"`
	// Cause describes the first.
	Cause string `json:"cause"`
}

// Err returns the refusal as a conflict.
func (r Refusal) Err() error {
	if r.Reports > 1 {
		return fault.Conflict.Errorf("%d reports conflict; in the first, %s", r.Reports, r.Cause)
	}
	return fault.Conflict.Errorf("%s", r.Cause)
}

// sift drops each row that contradicts an earlier row for the same time, station and level. Table 0 holds the stored
// reports, which may be contradicted if replace is set.
func (a *alignment) sift(replace bool) []Refusal {
	if len(a.refs) == len(a.ends) {
		return nil
	}
	columns, refusals := a.columns(), make([]Refusal, len(a.tables))
	known, kept := make([]*ref, len(columns)), make([]ref, 0, len(a.refs))
	for group, refs := range a.groups {
		clear(known)
		for i, r := range refs {
			if c := r.contradicts(known, columns); c >= 0 {
				refusal := &refusals[r.table]
				if refusal.Reports++; refusal.Reports == 1 {
					refusal.Origin, refusal.Cause = a.tables[r.table].Origin, a.conflict(*known[c], r, columns[c])
				}
				continue
			}
			if kept = append(kept, r); i+1 == len(refs) || r.table == 0 && replace {
				continue
			}
			for c, sources := range columns {
				if known[c] == nil && r.in(sources) {
					known[c] = &refs[i]
				}
			}
		}
		a.ends[group] = len(kept)
	}
	a.refs = kept
	return slices.DeleteFunc(refusals, func(r Refusal) bool { return r.Reports == 0 })
}

// contradicts returns the first column in which the row differs from known, the earlier rows that gave each column a value.
// It returns -1 if there is none.
func (r ref) contradicts(known []*ref, columns [][]*Column) int {
	for c, sources := range columns {
		if known[c] != nil && r.in(sources) && !r.equals(*known[c], sources) {
			return c
		}
	}
	return -1
}

func (a *alignment) conflict(first, second ref, sources []*Column) string {
	advice := "leave one out, or give them separate ids, levels or datasets"
	if first.table == 0 {
		advice = "ask to replace it (--replace), or use another dataset"
	}
	return fmt.Sprintf("the %s of %s is both %s and %s: %s",
		sources[first.table].Name, a.tables[first.table].describe(int(first.row)), a.cell(first, sources), a.cell(second, sources), advice)
}

func (a *alignment) cell(r ref, sources []*Column) string {
	if c := sources[r.table]; !c.Text {
		return fmt.Sprint(c.Numbers[r.row], a.tables[r.table].from())
	}
	return fmt.Sprintf("%.60q%s", sources[r.table].Texts[r.row], a.tables[r.table].from())
}
