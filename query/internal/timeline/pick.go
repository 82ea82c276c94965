package timeline

// Pick returns a calendar that has only some of the places of this one, counted along the inner dimension first and
// in ascending order. Those of one run move up, so its inner dimension has no labels.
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
