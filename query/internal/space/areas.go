package space

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/admission"
	"isotach/internal/memo"
	"isotach/internal/small"
	"isotach/query/places"
	"isotach/query/request"
	"isotach/query/stats"
	"isotach/tiling"
)

// Areas is a list of polygons. A chunk is what they cover of one block.
type Areas struct {
	samplings
	reduced PlaceList
	how     string
	areas   *places.Areas
	byArea  bool        // a cell counts by its area, and not only by how much of it is inside
	weights CellWeights // nil without a weight field
	// minCoverage is the share of an area that must lie on the grid for it to have a value.
	minCoverage float64
	memo        *memo.Cache
}

// CellWeights reads a field by which cells count, such as population. It calls visit with the values of each chunk.
type CellWeights func(ctx context.Context, cells CellsOf, visit func(chunk int, values []float32) error) error

// These estimate memory. An area has a span in each row that it crosses, and each covered cell has an overlap, a weight,
// and a copy of that weight for the vector kernels.
const bytesOfArea, bytesOfSpan, bytesOfCoveredCell = 256, 160, 12

// maxCoveredCells bounds the cells of all areas together.
const maxCoveredCells = 1 << 25

// coverageSlack allows for the outlines of projected cells, which are only nearly straight.
const defaultCoverage, coverageSlack = 0.5, 1e-3

func NewAreas(r *request.Request, weights CellWeights, cache *memo.Cache) (*Areas, error) {
	areas, reduce := r.Areas, cmp.Or(r.Reduce, request.ReduceMean)
	if areas.ID != nil && len(areas.ID) != len(areas.Shapes) {
		return nil, fault.Invalid.Keyf("areas", "there are %d ids for %d shapes", len(areas.ID), len(areas.Shapes))
	}
	a := &Areas{areas: areas, how: reduce, byArea: (reduce == request.ReduceMean || reduce == request.ReduceNone) && !r.Weights.PerCell(), weights: weights, minCoverage: defaultCoverage, memo: cache}
	if r.MinCoverage != nil {
		a.minCoverage = *r.MinCoverage
	}
	a.reduced.places = Places{Size: len(areas.Shapes), Dimension: "area", Ids: areas.ID}
	return a, nil
}

func (a *Areas) Statistic() string  { return a.how }
func (a *Areas) NeedsAll() bool     { return false }
func (a *Areas) Result() *PlaceList { return &a.reduced }

// coveredSpan is the part of an area in one row of one block.
type coveredSpan struct {
	place int
	grid.Span
}

type blockKey struct{ tile, row, col int }

func (a *Areas) Covers(ctx context.Context, grids []*grid.Grid) ([]Cover, error) {
	covers := make([]Cover, len(grids))
	for i, g := range grids {
		on, err := a.remember(g, false, func() (*listed, error) {
			made, err := a.recentOverlay(ctx, g)
			if a.reduced.sizes == nil {
				a.reduced.sizes = made.sizes
			}
			return made.listed, err
		})
		if err != nil {
			return nil, err
		}
		covers[i] = Cover{CellsOf{Sampling: on, Grid: g, only: true}, on}
	}
	return covers, nil
}

func (a *Areas) overlay(ctx context.Context, g *grid.Grid) (overlay, error) {
	layout := tiling.NewMap(g.Rows(), g.Cols())
	byBlock, err := a.spansByBlock(ctx, g, layout)
	if err != nil {
		return overlay{}, fault.Blame("areas", err)
	}
	onGrid := make([]float64, a.reduced.places.Size)
	chunks := make([]Chunk, 0, len(byBlock))
	for _, key := range slices.SortedFunc(maps.Keys(byBlock), func(a, b blockKey) int {
		return cmp.Or(a.tile-b.tile, a.row-b.row, a.col-b.col)
	}) {
		if err := ctx.Err(); err != nil {
			return overlay{}, err
		}
		chunks = append(chunks, a.newChunk(g, layout, key, byBlock[key], onGrid))
	}
	if a.weights != nil {
		if err := a.applyWeights(ctx, g, chunks); err != nil {
			return overlay{}, fault.Blame("weights", err)
		}
	}
	made := overlay{newWeighed(g, chunks), small.Collect(onGrid, func(size float64) float32 { return float32(size) })}
	for i, shape := range a.areas.Shapes {
		whole, err := grid.Area(shape)
		if err != nil {
			return overlay{}, fault.Blame("areas", err)
		}
		made.extent.coverage = append(made.extent.coverage, onGrid[i]/whole)
	}
	return made, nil
}

func (a *Areas) IsCovered(c Cover, place int) bool {
	return c.Shares.Reach().coverage[place] >= a.minCoverage*(1-coverageSlack)
}

// applyWeights multiplies the chunks' shares by the weight field. A cell with a missing weight does not count.
func (a *Areas) applyWeights(ctx context.Context, g *grid.Grid, chunks []Chunk) error {
	return a.weights(ctx, CellsOf{Sampling: newListed(g, chunks), Grid: g, only: true}, func(i int, values []float32) error {
		for _, s := range chunks[i].Shares {
			for k, weight := range values[s.First : s.First+len(s.Weights)] {
				switch {
				case s.Weights[k] == 0 || stats.IsMissing(weight):
					s.Weights[k] = 0
				case weight < 0:
					return fault.Invalid.Errorf("the field has the negative value %g inside an area", weight)
				default:
					s.Weights[k] *= weight
				}
			}
		}
		return nil
	})
}

// spansByBlock returns the areas' spans by block, each list in order of area and row.
func (a *Areas) spansByBlock(ctx context.Context, g *grid.Grid, layout tiling.Map) (map[blockKey][]coveredSpan, error) {
	covers, err := a.coverEach(ctx, g)
	if err != nil {
		return nil, err
	}
	byBlock := map[blockKey][]coveredSpan{}
	for place, spans := range covers {
		for _, s := range spans {
			for len(s.Overlap) > 0 {
				n := min(len(s.Overlap), int(BlockSize-s.Col%BlockSize))
				row, col := int(s.Row/BlockSize), int(s.Col/BlockSize)
				key := blockKey{layout.TileOf(row, col), row, col}
				byBlock[key] = append(byBlock[key], coveredSpan{place, grid.Span{Row: s.Row, Col: s.Col, Overlap: s.Overlap[:n]}})
				s.Col, s.Overlap = s.Col+int32(n), s.Overlap[n:]
			}
		}
	}
	return byBlock, nil
}

func (a *Areas) coverEach(ctx context.Context, g *grid.Grid) ([][]grid.Span, error) {
	covers := make([][]grid.Span, len(a.areas.Shapes))
	var next, cells atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range min(len(covers), runtime.GOMAXPROCS(0)) {
		group.Go(func() (err error) {
			defer fault.Recover(&err)
			for i := int(next.Add(1) - 1); i < len(covers) && ctx.Err() == nil; i = int(next.Add(1) - 1) {
				if covers[i], err = g.Cover(a.areas.Shapes[i]); err != nil {
					return fmt.Errorf("area %d: %w", i, err)
				}
				covered := 0
				for _, s := range covers[i] {
					covered += len(s.Overlap)
				}
				if cells.Add(int64(covered)) > maxCoveredCells {
					return fault.TooLarge.Errorf("together they cover more than the limit of %d cells", maxCoveredCells)
				}
				if err := admission.Charge(ctx, bytesOfArea+len(covers[i])*bytesOfSpan+covered*bytesOfCoveredCell); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return covers, group.Wait()
}

func (a *Areas) newChunk(g *grid.Grid, layout tiling.Map, key blockKey, spans []coveredSpan, sizes []float64) Chunk {
	top, left, bottom, right := spans[0].Row, spans[0].Col, int32(0), int32(0)
	for _, s := range spans {
		top, bottom = min(top, s.Row), max(bottom, s.Row+1)
		left, right = min(left, s.Col), max(right, s.Col+int32(len(s.Overlap)))
	}
	// Past this size, decoding the block in place is quicker than cutting it.
	if (bottom-top)*(right-left) > BlockSize*BlockSize/4 {
		top, left = int32(key.row*BlockSize), int32(key.col*BlockSize)
		bottom, right = top+int32(blockExtent(key.row, layout.Rows)), left+int32(blockExtent(key.col, layout.Cols))
	}
	var c Chunk
	c.setRectangle(layout, small.CountFrom(top, bottom), small.CountFrom(left, right))
	offset := func(s coveredSpan) int { return int((s.Row-top)*(right-left) + s.Col - left) }
	for len(spans) > 0 {
		n := 1
		for n < len(spans) && spans[n].place == spans[0].place {
			n++
		}
		next := share{Place: spans[0].place, First: offset(spans[0])}
		next.Weights = make([]float32, offset(spans[n-1])+len(spans[n-1].Overlap)-next.First)
		for _, s := range spans[:n] {
			weights := next.Weights[offset(s)-next.First:]
			for i, overlap := range s.Overlap {
				size := float64(float64(overlap) * g.CellArea(int(s.Row), int(s.Col)+i))
				sizes[s.place] += size
				if weights[i] = overlap; a.byArea {
					weights[i] = float32(size)
				}
			}
		}
		c.Shares, spans = append(c.Shares, next), spans[n:]
	}
	return c
}
