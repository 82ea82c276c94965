package stats

import (
	"cmp"
	"slices"

	"isotach/internal/small"
)

// withoutAbsentMembers removes, in place, the members that are missing in every cell, but leaves at least keep members.
func withoutAbsentMembers(m matrix, keep int) matrix {
	kept := 0
	for member := range m.members {
		absent := !slices.ContainsFunc(m.row(member), func(v float32) bool { return v == v })
		if absent && kept+m.members-member > keep {
			continue
		}
		if kept < member {
			copy(m.row(kept), m.row(member))
		}
		kept++
	}
	m.members = kept
	return m
}

// reducePartial redoes the cells that lack some members and still have enough. Cells with equally
// many are packed into a smaller, complete ensemble, so that the same kernels serve.
func (e *Ensemble) reducePartial(s *Scratch, m matrix, out [][]float32, start int) {
	s.present, s.partial = append(s.present[:0], s.countPresent(m)...), s.partial[:0]
	for cell, present := range s.present {
		if int(present) >= e.minMembers && int(present) < m.members {
			s.partial = append(s.partial, int32(cell))
		}
	}
	slices.SortFunc(s.partial, func(a, b int32) int { return cmp.Compare(s.present[a], s.present[b]) })
	for rest := s.partial; len(rest) > 0; {
		members, n := s.present[rest[0]], 1
		for n < len(rest) && s.present[rest[n]] == members {
			n++
		}
		results, rows := small.Resize(&s.results, len(e.stats)*n), small.Resize(&s.rows, len(e.stats))
		for k := range rows {
			rows[k] = results[k*n:][:n]
		}
		e.reduceComplete(s, s.pack(m, rest[:n], int(members)), rows, 0)
		for k, row := range rows {
			for i, cell := range rest[:n] {
				out[k][start+int(cell)] = row[i]
			}
		}
		rest = rest[n:]
	}
}

// pack gathers the values of some cells, each of which has the given number of members.
func (s *Scratch) pack(m matrix, cells []int32, members int) matrix {
	packed := small.Resize(&s.packed, members*len(cells))
	for next, cell := range cells {
		for member := range m.members {
			if v := m.values[member*m.stride+int(cell)]; v == v {
				packed[next] = v
				next += len(cells)
			}
		}
	}
	return newMatrix(packed, members, len(cells))
}
