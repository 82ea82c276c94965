package grid

// node is a treap of the segments on a sweep line, in order from south to north. nil is an empty one.
type node struct {
	segment
	priority     uint32
	south, north *node
}

// split parts the segments for which side(v) is at least least from those north of them.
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

// collect appends the nodes whose segments do not end at v.
func (n *node) collect(nodes []*node, v vertex) []*node {
	if n == nil {
		return nodes
	}
	nodes = n.south.collect(nodes, v)
	if n.to != v {
		nodes = append(nodes, n)
	}
	return n.north.collect(nodes, v)
}
