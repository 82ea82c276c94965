package tables

import "slices"

// Part returns one of several parts of the rows. They are of about the same size, and each has the members of a few leads.
func (s *Selection) Part(index, of int64) *Selection {
	part, total := *s, s.Rows()
	part.blocks = nil
	edge := func(index int64) int64 { return total/of*index + total%of*index/of }
	from, to := edge(index), edge(index+1)
	for i := range s.blocks {
		b := &s.blocks[i]
		lengths := [...]int{len(b.runs), len(b.leadAt), len(b.levelAt), len(b.memberAt)}
		if s.form == pooled {
			lengths[3] = 1
		}
		planes := int64(lengths[0] * lengths[1] * lengths[2] * lengths[3])
		rows := (&Selection{Table: s.Table, blocks: s.blocks[i : i+1]}).Rows()
		// A plane belongs to the part in which it starts.
		planesBefore := func(row int64) int { return int(min(planes, (max(0, row)+rows/planes-1)/(rows/planes))) }
		for first, end := planesBefore(from), planesBefore(to); first < end; {
			starts, counts := largestBox(lengths, first, end)
			cut := *b
			cut.runs, cut.leadAt, cut.levelAt = b.runs[starts[0]:][:counts[0]], b.leadAt[starts[1]:][:counts[1]], b.levelAt[starts[2]:][:counts[2]]
			if s.form != pooled {
				cut.memberAt = b.memberAt[starts[3]:][:counts[3]]
			}
			part.blocks, first = append(part.blocks, cut), first+counts[0]*counts[1]*counts[2]*counts[3]
		}
		from, to = from-rows, to-rows
	}
	return &part
}

// largestBox returns the largest box of a 4-D array that starts at the flat index first, and covers only
// consecutive elements before end.
func largestBox(lengths [4]int, first, end int) (starts, counts [4]int) {
	room := end - first
	for axis, length := range slices.Backward(lengths[:]) {
		starts[axis], first = first%length, first/length
		counts[axis] = max(1, min(room, length-starts[axis]))
		if room /= length; counts[axis] < length {
			room = 0
		}
	}
	return starts, counts
}
