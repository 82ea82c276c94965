package grid

import "cmp"

// node is a treap of the segments on a sweep line, in order from south to north. nil is an empty one.
type node struct {
	segment
	priority     uint32
	south, north *node
}

// split divides the treap in two: the segments for which side(v) >= least, and those north of them.
func (n *node) split(v vertex, least int) (south, north *node) {
	if n == nil {
		return nil, nil
	}
	if n.side(v) >= least {
		n.north, north = n.north.split(v, least)
		return n, north
	}
	south, n.south = n.south.split(v, least)
	return south, n
}

// join appends segments that all lie further north.
func (n *node) join(north *node) *node {
	switch {
	case n == nil:
		return north
	case north == nil:
		return n
	case n.priority > north.priority:
		n.north = n.north.join(north)
		return n
	}
	north.south = n.join(north.south)
	return north
}

func (n *node) first() *node {
	for n != nil && n.south != nil {
		n = n.south
	}
	return n
}

func (n *node) last() *node {
	for n != nil && n.north != nil {
		n = n.north
	}
	return n
}

// collect appends the nodes in order.
func (n *node) collect(nodes []*node) []*node {
	if n == nil {
		return nodes
	}
	return n.north.collect(append(n.south.collect(nodes), n))
}

// alone returns the one segment that meets v, with its neighbours; only is nil unless there is just one.
func (n *node) alone(v vertex) (south, only, north *node) {
	for n != nil {
		switch n.side(v) {
		case 1:
			south, n = n, n.north
		case -1:
			north, n = n, n.south
		default:
			south, north = cmp.Or(n.south.last(), south), cmp.Or(n.north.first(), north)
			if (south != nil && south.side(v) == 0) || (north != nil && north.side(v) == 0) {
				return nil, nil, nil
			}
			return south, n, north
		}
	}
	return nil, nil, nil
}

// rewind recomputes the winding numbers, given the one south of all segments. It returns the one north of them all.
func (n *node) rewind(winding int32) int32 {
	if n == nil {
		return winding
	}
	n.winding = n.south.rewind(winding) + n.step
	return n.north.rewind(n.winding)
}
