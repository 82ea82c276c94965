package grid

// tree is a bounding-box tree over a rectangle of cells, which is halved at each level. Its branches are stored in
// pre-order, so a search only moves forward, and jumps to next to skip a subtree.
type tree []branch

type branch struct {
	rectangle
	box  Box
	next int // the first branch that is not part of this one
}

func (t tree) isLeaf(i int) bool { return t[i].next == i+1 }

// grow appends the branches of a rectangle, down to squares of the given side.
func (t tree) grow(r rectangle, side int32, boxOf func(rectangle) Box) tree {
	at := len(t)
	t = append(t, branch{rectangle: r})
	down, across := (r.bottom-r.top+side-1)/side, (r.right-r.left+side-1)/side
	if down == 1 && across == 1 {
		t[at].box, t[at].next = boxOf(r), len(t)
		return t
	}
	first, second := r, r
	if down > across {
		first.bottom = r.top + down/2*side
		second.top = first.bottom
	} else {
		first.right = r.left + across/2*side
		second.left = first.right
	}
	t = t.grow(first, side, boxOf).grow(second, side, boxOf)
	t[at].box, t[at].next = t[at+1].box.union(t[t[at+1].next].box), len(t)
	return t
}

// leafAt returns the first leaf, from i on, whose box holds a point. It is len(t) if there is none.
func (t tree) leafAt(i int, lat, lon float64) int {
	for i < len(t) {
		switch {
		case !t[i].box.holds(lat, lon):
			i = t[i].next
		case t.isLeaf(i):
			return i
		default:
			i++
		}
	}
	return i
}
