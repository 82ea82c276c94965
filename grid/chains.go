package grid

import (
	"math"
	"slices"
)

// chain is consecutive edges of a loop that all lead eastward, or all westward. The sweep follows it
// from its west end, so only the chains need sorting, not their many vertices.
type chain struct {
	at          vertex
	loop        int32
	index, last int32 // among the loop's points
	turns       int32 // this copy of the loop is shifted east by turns * 360 degrees
}

// chains is a heap of the chains that have vertices left, ordered by their next vertex from west to east.
type chains struct {
	loops []loop
	heap  []chain
}

func lattice(degrees float64) int64 { return int64(math.Floor(degrees*perDegree + 0.5)) }

func (l *loop) vertex(i, turns int32) vertex {
	return vertex{lattice(l.points[i].Lon()) + int64(turns)*360*perDegree, lattice(l.points[i].Lat())}
}

// newChains makes the chains of every copy of a loop, shifted by a multiple of 360 degrees, that touches [west, west+360].
func newChains(loops []loop, west float64) chains {
	each := func(do func(chain)) {
		for i := range loops {
			for shift := range loops[i].copies(west-snapTolerance, west+360+snapTolerance) {
				loops[i].eachChain(int32(i), int32(shift/360), do)
			}
		}
	}
	n := 0
	each(func(chain) { n++ })
	c := chains{loops, make([]chain, 0, n)}
	each(func(next chain) { c.heap = append(c.heap, next) })
	for i := n/2 - 1; i >= 0; i-- {
		c.sink(i)
	}
	return c
}

func (l *loop) eachChain(number, turns int32, do func(chain)) {
	start, sense, end := int32(0), 0, int32(len(l.points)-1)
	previous := l.vertex(0, turns)
	for i := int32(0); i <= end; i++ {
		next, step := previous, -sense
		if i < end {
			next = l.vertex(i+1, turns)
			step = next.compare(previous)
		}
		if step*sense < 0 {
			if sense > 0 {
				do(chain{l.vertex(start, turns), number, start, i, turns})
			} else {
				do(chain{previous, number, i, start, turns})
			}
			start = i
		}
		if previous = next; step != 0 {
			sense = step
		}
	}
}

func (c *chains) sink(i int) {
	moved := c.heap[i]
	for child := 2*i + 1; child < len(c.heap); i, child = child, 2*child+1 {
		if child+1 < len(c.heap) && c.heap[child+1].at.precedes(c.heap[child].at) {
			child++
		}
		if !c.heap[child].at.precedes(moved.at) {
			break
		}
		c.heap[i] = c.heap[child]
	}
	c.heap[i] = moved
}

// next passes the westmost vertex, and appends the segments that start there.
func (c *chains) next(starting []segment) (vertex, []segment) {
	v := c.heap[0].at
	for len(c.heap) > 0 && c.heap[0].at == v {
		if first := &c.heap[0]; first.index == first.last {
			*first, c.heap = c.heap[len(c.heap)-1], c.heap[:len(c.heap)-1]
		} else {
			step := max(-1, min(1, first.last-first.index))
			first.index += step
			if first.at = c.loops[first.loop].vertex(first.index, first.turns); first.at != v {
				starting = append(starting, segment{from: v, to: first.at, step: step})
			}
		}
		if len(c.heap) > 0 {
			c.sink(0)
		}
	}
	return v, withoutCuts(starting)
}

// withoutCuts drops pairs of coincident edges that run in opposite directions, as where a band round the globe meets itself
// at 180 degrees. They bound nothing, so a hole may cross them.
func withoutCuts(starting []segment) []segment {
	if len(starting) < 2 {
		return starting
	}
	slices.SortFunc(starting, func(a, b segment) int { return a.to.compare(b.to) })
	kept := starting[:0]
	for _, edge := range starting {
		if last := len(kept) - 1; last >= 0 && kept[last].to == edge.to && kept[last].step == -edge.step {
			kept = kept[:last]
		} else {
			kept = append(kept, edge)
		}
	}
	return kept
}
