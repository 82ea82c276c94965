package space

import (
	"context"
	"slices"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/small"
)

// Within is the cells that some areas cover, not reduced, so that each can be scored. Every chunk is a band of its own.
type Within struct {
	areas  *Areas
	cover  Cover
	cells  CellsOf
	places Places
	starts []int // of each chunk, and then the size
}

// CellsOn returns the cells of the areas on a grid. Fields on other grids are interpolated to them.
func (a *Areas) CellsOn(ctx context.Context, g *grid.Grid) (*Within, error) {
	covers, err := a.Covers(ctx, []*grid.Grid{g})
	if err != nil {
		return nil, err
	}
	on, whole := covers[0].Shares, small.Interval{From: 0, To: 1}
	w := &Within{areas: a, cover: covers[0], starts: []int{0}}
	for i := range on.Count(whole) {
		w.starts = append(w.starts, w.starts[i]+on.Chunk(i, whole, nil).Cells)
	}
	if w.places.Size = w.starts[w.Bands()]; w.places.Size == 0 {
		return nil, fault.NotFound.Keyf("areas", "none lies on the grid, which is %s", g)
	}
	bands := &banded{on, *on.Reach()}
	bands.extent.Bands, w.cells = w.Bands(), CellsOf{Sampling: bands, Grid: g}
	return w, nil
}

// Areas returns the places that the cells belong to.
func (w *Within) Areas() *PlaceList { return w.areas.Result() }

func (w *Within) Places() *Places                           { return &w.places }
func (w *Within) Bands() int                                { return len(w.starts) - 1 }
func (w *Within) BandStart(band int) int                    { return w.starts[band] }
func (w *Within) Count(bands small.Interval) int            { return bands.Len() }
func (w *Within) Widest() int                               { return w.cells.Widest() }
func (w *Within) Weigh(weights []float32, _ small.Interval) { small.Fill(weights, 1) }

func (w *Within) Destination(i int, bands small.Interval) Destination {
	first, n := w.starts[bands.From+i], w.starts[bands.From+i+1]-w.starts[bands.From+i]
	return Destination{Origin: first, Width: n, Height: 1, Pitch: n, Size: n}
}

func (w *Within) On(ctx context.Context, g *grid.Grid, nearest bool) (Sampling, error) {
	return w.cells.On(ctx, g, nearest)
}

// EachShare calls visit with an area and the weights of consecutive cells in it. first is the first cell's offset from
// places.From.
func (w *Within) EachShare(places small.Interval, visit func(area, first int, weights []float32)) {
	for band, _ := slices.BinarySearch(w.starts, places.From); w.starts[band] < places.To; band++ {
		for _, s := range w.cover.Shares.Chunk(band, small.Interval{From: 0, To: 1}, nil).Shares {
			if w.areas.IsCovered(w.cover, s.Place) {
				visit(s.Place, w.starts[band]-places.From+s.First, s.Weights)
			}
		}
	}
}

// banded makes a band of each chunk of a sampling.
type banded struct {
	Sampling
	extent reach
}

func (b *banded) Reach() *reach                  { return &b.extent }
func (b *banded) Count(bands small.Interval) int { return bands.Len() }

func (b *banded) Chunk(i int, bands small.Interval, scratch *Chunk) *Chunk {
	return b.Sampling.Chunk(bands.From+i, small.Interval{From: 0, To: 1}, scratch)
}
