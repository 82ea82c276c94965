package timeline

// Pick returns a calendar with only some positions of this one. places has them as outer*Inner + inner, ascending. The
// times left in each run close up, so runs no longer share an axis of leads.
func (c *Calendar) Pick(places []int32) *Calendar {
	picked := *c
	picked.Leads, picked.Inner = nil, 0
	var rows [][]int32
	for i, place := range places {
		outer, inner := int(place)/c.Inner, int(place)%c.Inner
		if i == 0 || outer != int(places[i-1])/c.Inner {
			rows = append(rows, nil)
		}
		row := &rows[len(rows)-1]
		*row = append(*row, int32(c.At(outer, inner).Number))
		picked.Inner = max(picked.Inner, len(*row))
	}
	picked.Outer, picked.index = len(rows), make([]int32, 0, len(rows)*picked.Inner)
	for _, row := range rows {
		picked.index = append(picked.index, row...)
		for range picked.Inner - len(row) {
			picked.index = append(picked.index, -1)
		}
	}
	return &picked
}
