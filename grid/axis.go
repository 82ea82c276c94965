package grid

import (
	"math"
	"slices"
	"sort"
)

// MaxLongitude bounds the magnitude of any longitude. It leaves room for every convention, yet
// catches coordinates that are metres.
const MaxLongitude = 720

const (
	// edgeTolerance is how far, in degrees, a coordinate may miss an inclusive edge. It covers
	// coordinates that were once float32.
	edgeTolerance = 1e-4
	// snapTolerance is how near, in degrees, a point must be to a row or column to lie on it.
	snapTolerance = 1e-6
)

// axis is one ascending coordinate of a rectilinear grid.
type axis struct {
	// nodes are the centres of the cells. If the axis wraps, the first comes again at the end, 360 later.
	nodes []float64
	edges []float64 // one more than there are cells
	wraps bool
	// isEven is set if the nodes are evenly spaced, to the last digits.
	isEven bool
	// Points from first to last are inside the grid.
	first, last float64
	tolerance   float64
	perDegree   float64
}

func meanStep(nodes []float64, ifAlone float64) float64 {
	if len(nodes) == 1 {
		return ifAlone
	}
	return (nodes[len(nodes)-1] - nodes[0]) / float64(len(nodes)-1)
}

// endSteps returns the distances from the first and the last node to their neighbours.
func endSteps(nodes []float64, ifAlone float64) (first, last float64) {
	n := len(nodes)
	return meanStep(nodes[:min(2, n)], ifAlone), meanStep(nodes[max(0, n-2):], ifAlone)
}

// newAxis puts edges midway between the nodes. A lone node gets a cell of the given width.
func newAxis(nodes []float64, widthIfAlone float64) axis {
	n, step := len(nodes), meanStep(nodes, widthIfAlone)
	a := axis{nodes: nodes, edges: make([]float64, n+1), tolerance: min(edgeTolerance, step/100), perDegree: 1 / step}
	a.first, a.last = nodes[0]-a.tolerance, nodes[n-1]+a.tolerance
	firstStep, lastStep := endSteps(nodes, widthIfAlone)
	a.edges[0], a.edges[n] = nodes[0]-firstStep/2, nodes[n-1]+lastStep/2
	a.isEven = true
	for i := 1; i < n; i++ {
		a.edges[i] = (nodes[i-1] + nodes[i]) / 2
		a.isEven = a.isEven && math.Abs(nodes[i]-nodes[i-1]-step) < 1e-9
	}
	return a
}

func longitudeAxis(lons []float64, widthIfAlone float64) axis {
	again := lons[0] + 360
	firstStep, _ := endSteps(lons, widthIfAlone)
	lons = lons[:sort.SearchFloat64s(lons, again-min(firstStep, 360)/10)]
	a, n := newAxis(lons, widthIfAlone), len(lons)
	_, lastStep := endSteps(lons, widthIfAlone)
	if gap := again - lons[n-1]; n > 1 && gap < 1.5*max(firstStep, lastStep) {
		a.wraps, a.nodes = true, append(slices.Clip(lons), again)
		a.first, a.last = lons[0], again
		a.edges[0], a.edges[n] = lons[0]-gap/2, again-gap/2
	}
	return a
}

// latitudeAxis stretches a grid that goes round the globe to a pole that is less than a row away,
// as it is from the last row of a Gaussian grid.
func latitudeAxis(nodes []float64, heightIfAlone float64, global bool) axis {
	a, n := newAxis(nodes, heightIfAlone), len(nodes)
	firstStep, lastStep := endSteps(nodes, 0)
	if global && nodes[0]+90 < 0.99*firstStep {
		a.first, a.edges[0] = -90, -90
	}
	if global && 90-nodes[n-1] < 0.99*lastStep {
		a.last, a.edges[n] = 90, 90
	}
	for i, edge := range a.edges {
		a.edges[i] = max(-90, min(90, edge))
	}
	return a
}

func (a *axis) cells() int { return len(a.edges) - 1 }

// floor returns the index of the last of the marks (the axis's nodes or edges) that is at most v,
// or 0 if there is none.
func (a *axis) floor(marks []float64, v float64) int {
	last := len(marks) - 1
	i := max(0, min(last, int((v-marks[0])*a.perDegree)))
	for range 3 { // enough for even and Gaussian spacing
		switch {
		case i > 0 && marks[i] > v:
			i--
		case i < last && marks[i+1] <= v:
			i++
		default:
			return i
		}
	}
	return max(0, sort.Search(len(marks), func(i int) bool { return marks[i] > v })-1)
}

// bracket is the pair of cells around a coordinate, with the weight of the second. That weight is
// 0 on a node, and never 1.
type bracket struct {
	cells  [2]int32
	weight float64
}

func (a *axis) bracket(v float64) bracket {
	i := a.floor(a.nodes, v)
	cell, next := int32(i), int32(i+1)
	if a.wraps && i+1 >= a.cells() {
		cell, next = int32(i%a.cells()), 0
	}
	switch {
	case i == len(a.nodes)-1 || v-a.nodes[i] <= snapTolerance:
		return bracket{cells: [2]int32{cell}}
	case a.nodes[i+1]-v <= snapTolerance:
		return bracket{cells: [2]int32{next}}
	}
	return bracket{[2]int32{cell, next}, (v - a.nodes[i]) / (a.nodes[i+1] - a.nodes[i])}
}

// between returns the range of cells whose centres lie from one coordinate to another, inclusive.
func (a *axis) between(from, to float64) (start, end int) {
	centres := a.nodes[:a.cells()]
	return sort.SearchFloat64s(centres, from-a.tolerance), sort.SearchFloat64s(centres, to+a.tolerance)
}

// turnsPast returns the multiple of 360 to subtract from lon to bring it into [origin, origin+360).
func turnsPast(lon, origin float64) float64 { return 360 * math.Floor((lon-origin)/360) }
