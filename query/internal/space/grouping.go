package space

import (
	"context"
	"slices"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/small"
)

// Grouping gathers cells into areas, or points into groups.
type Grouping interface {
	// Statistic is that of the key reduce.
	Statistic() string
	// Covers returns what to read of fields on some grids.
	Covers(ctx context.Context, grids []*grid.Grid) ([]Cover, error)
	// IsCovered reports whether enough of a place lies on a cover's grid for it to have a value.
	IsCovered(c Cover, place int) bool
	// NeedsAll reports whether a place is missing as soon as one of its values is.
	NeedsAll() bool
	Result() *PlaceList
}

// Cover is some values to read. The chunks of shares say what each counts for.
type Cover struct {
	Cells  Chunking
	Shares Sampling
}

// PlaceList is areas, or groups of points, after they have been reduced. They make one chunk.
type PlaceList struct {
	places Places
	// sizes is how much each counts in a score. Without it, they count alike.
	sizes []float32
}

// NoPlace is the space of scores that are of all places together.
func NoPlace() *PlaceList { return &PlaceList{places: Places{Size: 1}} }

func (p *PlaceList) Places() *Places          { return &p.places }
func (p *PlaceList) Bands() int               { return 1 }
func (p *PlaceList) BandStart(band int) int   { return band * p.places.Size }
func (p *PlaceList) Count(small.Interval) int { return 1 }
func (p *PlaceList) Widest() int              { return p.places.Size }

func (p *PlaceList) Destination(int, small.Interval) Destination {
	n := p.places.Size
	return Destination{Width: n, Height: 1, Pitch: n, Size: n}
}

func (p *PlaceList) Weigh(weights []float32, _ small.Interval) {
	small.Fill(weights, 1)
	copy(weights, p.sizes)
}

func (p *PlaceList) On(context.Context, *grid.Grid, bool) (Sampling, error) {
	return nil, fault.Invalid.Errorf("the request has one value for each %s, and cannot pair those with the cells of a grid", p.places.Dimension)
}

// Match returns the number that each of the wanted places has in the list, or -1. Places without ids pair by their order.
func (p *PlaceList) Match(wanted *Places) ([]int32, error) {
	own := &p.places
	switch {
	case own.Dimension != wanted.Dimension || (own.Ids == nil) != (wanted.Ids == nil):
		return nil, fault.Invalid.Errorf("its %ss are not those of the request", own.Dimension)
	case own.Ids == nil && own.Size != wanted.Size:
		return nil, fault.Invalid.Errorf("it has %d %ss, and the request %d; give them ids, by which they pair", own.Size, own.Dimension, wanted.Size)
	case slices.Equal(own.Ids, wanted.Ids):
		return small.CountFrom(0, int32(own.Size)), nil
	}
	numbers := make(map[string]int32, own.Size)
	for i, id := range own.Ids {
		if numbers[id] != 0 {
			return nil, fault.Invalid.Errorf("it has the %s %q twice", own.Dimension, id)
		}
		numbers[id] = int32(i + 1)
	}
	indexes := small.Collect(wanted.Ids, func(id string) int32 { return numbers[id] - 1 })
	if slices.Max(indexes) < 0 {
		return nil, fault.Invalid.Errorf("it has none of the request's %ss; its own are %s", own.Dimension, fault.Summarise(own.Ids))
	}
	return indexes, nil
}
