package main

import (
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// blockRows is how many members are sorted in registers; two such blocks are merged there. It must
// agree with query/stats. Thirteen, rather than the fifteen that would fit, suits 50 to 52 members.
func (s *isa) blockRows() int {
	if s.wide() {
		return 13
	}
	return 7
}

// sort sorts the members of a vector of cells at a time. A network that sorts single things also
// sorts equal blocks, if each comparison merges two blocks and splits them again. So two pieces of
// straight code serve any number of members, and "merges" lists the network.
//
// keys has a row for each member, filled up to whole blocks with the greatest key.
func (s *isa) sort() {
	s.function("sort", "func(picked []float32, pickedStride int, picks, keys []int32, merges [][2]int32, values []float32, stride, members, cells int)")
	keys, i := base("keys"), zeroed()
	s.loop(i, integer("cells"), s.lanes, func() {
		s.scope(func() { s.loadKeys(keys, i) })

		block, end := copyOf(keys), GP64()
		LEAQ(Mem{Base: keys, Index: length("keys"), Scale: 4}, end)
		s.loop(block, end, s.blockRows()*s.bytes(), func() {
			n := network{spare: s.vector()}
			s.storeBlock(n.sort(s.loadBlock(block)), block)
		})

		k, merges := zeroed(), base("merges")
		s.loop(k, length("merges"), 1, func() {
			blocks := [2]reg.GPVirtual{GP64(), GP64()}
			for side, block := range blocks {
				MOVL(Mem{Base: merges, Index: k, Scale: 8, Disp: 4 * side}, block.As32())
				IMUL3Q(U32(s.blockRows()*s.bytes()), block, block)
				ADDQ(keys, block)
			}
			n := network{spare: s.vector()}
			merged := n.merge(s.loadBlock(blocks[0]), s.loadBlock(blocks[1]))
			s.storeBlock(merged[:s.blockRows()], blocks[0])
			s.storeBlock(merged[s.blockRows():], blocks[1])
		})

		s.storePicks(keys, i)
	})
	finish()
}

func (s *isa) loadKeys(keys, i reg.Register) {
	left, key := integer("cells"), copyOf(keys)
	SUBQ(i, left)
	mask := s.firstLanes(left)
	s.members(i, func(row Mem) {
		v := s.loadSome(row, mask)
		s.flipNegative(v)
		VMOVUPS(v, Mem{Base: key})
		ADDQ(U32(s.bytes()), key)
	})
}

func (s *isa) storePicks(keys, i reg.Register) {
	keyRow := func(rank reg.Register) Mem {
		IMUL3Q(U32(s.bytes()), rank, rank)
		return Mem{Base: keys, Index: rank, Scale: 1}
	}
	first, last := s.load(Mem{Base: keys}), s.load(keyRow(integer("members")).Offset(-s.bytes()))
	s.flipNegative(first)
	s.flipNegative(last)
	missing, nan := s.compare(first, unordered, last), s.constant(nanBits)

	k, picks, out, stride := zeroed(), base("picks"), GP64(), integer("pickedStride")
	LEAQ(element("picked", i, 4), out)
	s.loop(k, length("picks"), 1, func() {
		rank := GP64()
		MOVL(Mem{Base: picks, Index: k, Scale: 4}, rank.As32())
		v := s.load(keyRow(rank))
		s.flipNegative(v)
		s.replace(v, missing, nan)
		VMOVUPS(v, Mem{Base: out})
		LEAQ(Mem{Base: out, Index: stride, Scale: 4}, out)
	})
}

func (s *isa) loadBlock(block reg.Register) []vector {
	var rows []vector
	for row := range s.blockRows() {
		rows = append(rows, s.load(Mem{Base: block, Disp: row * s.bytes()}))
	}
	return rows
}

func (s *isa) storeBlock(rows []vector, block reg.Register) {
	for row, v := range rows {
		VMOVUPS(v, Mem{Base: block, Disp: row * s.bytes()})
	}
}

// network writes Batcher's odd-even merge sort. Results change registers, so that nothing is moved.
type network struct{ spare vector }

func (n *network) order(a, b vector) []vector {
	low := n.spare
	VPMINSD(a, b, low)
	VPMAXSD(a, b, b)
	n.spare = a
	return []vector{low, b}
}

func (n *network) sort(rows []vector) []vector {
	if len(rows) == 1 {
		return rows
	}
	return n.merge(n.sort(rows[:len(rows)/2]), n.sort(rows[len(rows)/2:]))
}

func (n *network) merge(a, b []vector) []vector {
	switch {
	case len(a) == 0 || len(b) == 0:
		return slices.Concat(a, b)
	case len(a) == 1 && len(b) == 1:
		return n.order(a[0], b[0])
	}
	evens, odds := n.merge(alternate(a, 0), alternate(b, 0)), n.merge(alternate(a, 1), alternate(b, 1))
	merged, evens := []vector{evens[0]}, evens[1:]
	for ; len(evens) > 0 && len(odds) > 0; evens, odds = evens[1:], odds[1:] {
		merged = append(merged, n.order(odds[0], evens[0])...)
	}
	return slices.Concat(merged, evens, odds)
}

func alternate(rows []vector, from int) []vector {
	var picked []vector
	for i := from; i < len(rows); i += 2 {
		picked = append(picked, rows[i])
	}
	return picked
}
