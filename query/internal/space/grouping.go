package space

import (
	"context"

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

// Cover is what to read on one grid for a reduction. The chunks of Shares give each value's weight in each area or group.
type Cover struct {
	Cells  Chunking
	Shares Sampling
}

// PlaceList is areas, or groups of points, after they have been reduced. They make one chunk.
type PlaceList struct {
	samplings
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

func (p *PlaceList) On(_ context.Context, g *grid.Grid, _ bool) (Sampling, error) {
	return p.remember(g, false, func() (*listed, error) { return p.cut(g) })
}
