package query

import (
	"context"
	"slices"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/small"
)

// grouping gathers cells into areas, or points into groups.
type grouping interface {
	// statistic is that of the key reduce.
	statistic() string
	// covers returns what to read of fields on some grids.
	covers(ctx context.Context, grids []*grid.Grid) ([]cover, error)
	// isCovered reports whether enough of a place lies on a cover's grid for it to have a value.
	isCovered(c cover, place int) bool
	// needsAll reports whether a place is missing as soon as one of its values is.
	needsAll() bool
	result() *placeList
}

// cover is some values to read. The chunks of shares say what each counts for.
type cover struct {
	cells  chunking
	shares sampling
}

// placeList is areas, or groups of points, after they have been reduced. They make one chunk.
type placeList struct {
	places geography
	// sizes is how much each counts in a score. Without it, they count alike.
	sizes []float32
}

// noPlace is the space of scores that are of all places together.
func noPlace() *placeList { return &placeList{places: geography{size: 1}} }

func (p *placeList) geography() *geography  { return &p.places }
func (p *placeList) bands() int             { return 1 }
func (p *placeList) bandStart(band int) int { return band * p.places.size }
func (p *placeList) count(interval) int     { return 1 }
func (p *placeList) widest() int            { return p.places.size }

func (p *placeList) destination(int, interval) destination {
	n := p.places.size
	return destination{width: n, height: 1, pitch: n, size: n}
}

func (p *placeList) weigh(weights []float32, _ interval) {
	small.Fill(weights, 1)
	copy(weights, p.sizes)
}

func (p *placeList) on(context.Context, *grid.Grid, bool) (sampling, error) {
	return nil, fault.Invalid.Errorf("the request has one value for each %s, and cannot pair those with the cells of a grid", p.places.dimension)
}

// match returns the number that each of the wanted places has in the list, or -1. Places without ids pair by their order.
func (p *placeList) match(wanted *geography) ([]int32, error) {
	own := &p.places
	switch {
	case own.dimension != wanted.dimension || (own.ids == nil) != (wanted.ids == nil):
		return nil, fault.Invalid.Errorf("its %ss are not those of the request", own.dimension)
	case own.ids == nil && own.size != wanted.size:
		return nil, fault.Invalid.Errorf("it has %d %ss, and the request %d; give them ids, by which they pair", own.size, own.dimension, wanted.size)
	case slices.Equal(own.ids, wanted.ids):
		return countFrom(0, int32(own.size)), nil
	}
	numbers := make(map[string]int32, own.size)
	for i, id := range own.ids {
		if numbers[id] != 0 {
			return nil, fault.Invalid.Errorf("it has the %s %q twice", own.dimension, id)
		}
		numbers[id] = int32(i + 1)
	}
	indexes := collect(wanted.ids, func(id string) int32 { return numbers[id] - 1 })
	if slices.Max(indexes) < 0 {
		return nil, fault.Invalid.Errorf("it has none of the request's %ss; its own are %s", own.dimension, summarise(own.ids))
	}
	return indexes, nil
}
