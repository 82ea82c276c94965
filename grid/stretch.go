package grid

import (
	"cmp"
	"slices"
)

// Stretch is the columns [From, To) of one row.
type Stretch struct{ Row, From, To int32 }

// Len returns the number of cells.
func (s Stretch) Len() int32 { return s.To - s.From }

// Merge sorts stretches in place, by row and column, and joins those that touch or overlap.
func Merge(all []Stretch) []Stretch {
	slices.SortFunc(all, func(a, b Stretch) int { return cmp.Or(int(a.Row-b.Row), int(a.From-b.From)) })
	merged := all[:0]
	for _, s := range all {
		merged = appendStretch(merged, s)
	}
	return merged
}

// appendStretch lengthens the last stretch if the next begins in it or at its end. It leaves out an empty one.
func appendStretch(all []Stretch, next Stretch) []Stretch {
	switch last := len(all) - 1; {
	case next.From >= next.To:
	case last >= 0 && all[last].Row == next.Row && all[last].From <= next.From && next.From <= all[last].To:
		all[last].To = max(all[last].To, next.To)
	default:
		all = append(all, next)
	}
	return all
}
