package query

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"isotach/admission"
	"isotach/fault"
	"isotach/grid"
	"isotach/internal/memo"
	"isotach/query/places"
	"isotach/tiling"
)

// areaSpace is a list of polygons. A chunk is what they cover of one block.
type areaSpace struct {
	samplings
	reduced placeList
	how     string
	areas   *places.Areas
	byArea  bool        // a cell counts by its area, and not only by how much of it is inside
	weights cellWeights // nil without a weight field
	// minCoverage is the share of an area that must lie on the grid for it to have a value.
	minCoverage float64
	memo        *memo.Cache
}

// cellWeights reads a field by which cells count, such as population. It calls visit with the values of each chunk.
type cellWeights func(ctx context.Context, cells cellsOf, visit func(chunk int, values []float32) error) error

// An area has a span in each row that it crosses. A cell has an overlap, a weight and a copy for vectors.
const bytesOfArea, bytesOfSpan, bytesOfCoveredCell = 256, 160, 12

// maxCoveredCells bounds the cells of all areas together.
const maxCoveredCells = 1 << 25

// coverageSlack allows for the outlines of projected cells, which are only nearly straight.
const defaultCoverage, coverageSlack = 0.5, 1e-3

func newAreaSpace(r *Request, weights cellWeights, cache *memo.Cache) (*areaSpace, error) {
	areas, reduce := r.Areas, cmp.Or(r.Reduce, reduceMean)
	if areas.ID != nil && len(areas.ID) != len(areas.Shapes) {
		return nil, fault.Invalid.Keyf("areas", "there are %d ids for %d shapes", len(areas.ID), len(areas.Shapes))
	}
	a := &areaSpace{areas: areas, how: reduce, byArea: reduce == reduceMean, weights: weights, minCoverage: defaultCoverage, memo: cache}
	if r.MinCoverage != nil {
		a.minCoverage = *r.MinCoverage
	}
	a.reduced.places = geography{size: len(areas.Shapes), dimension: "area", ids: areas.ID}
	return a, nil
}

func (a *areaSpace) statistic() string  { return a.how }
func (a *areaSpace) needsAll() bool     { return false }
func (a *areaSpace) result() *placeList { return &a.reduced }

// coveredSpan is the part of an area in one row of one block.
type coveredSpan struct {
	place int
	grid.Span
}

type blockKey struct{ tile, row, col int }

func (a *areaSpace) covers(ctx context.Context, grids []*grid.Grid) ([]cover, error) {
	covers := make([]cover, len(grids))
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
		covers[i] = cover{cellsOf{on, g, true}, on}
	}
	return covers, nil
}

func (a *areaSpace) overlay(ctx context.Context, g *grid.Grid) (overlay, error) {
	layout := tiling.NewMap(g.Rows(), g.Cols())
	byBlock, err := a.spansByBlock(ctx, g, layout)
	if err != nil {
		return overlay{}, blame("areas", err)
	}
	onGrid := make([]float64, a.reduced.places.size)
	chunks := make([]chunk, 0, len(byBlock))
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
			return overlay{}, blame("weights", err)
		}
	}
	made := overlay{newWeighed(g, chunks), collect(onGrid, func(size float64) float32 { return float32(size) })}
	for i, shape := range a.areas.Shapes {
		whole, err := grid.Area(shape)
		if err != nil {
			return overlay{}, blame("areas", err)
		}
		made.extent.coverage = append(made.extent.coverage, onGrid[i]/whole)
	}
	return made, nil
}

func (a *areaSpace) isCovered(c cover, place int) bool {
	return c.shares.reach().coverage[place] >= a.minCoverage*(1-coverageSlack)
}

// applyWeights multiplies the chunks' shares by the weight field. A cell with a missing weight does not count.
func (a *areaSpace) applyWeights(ctx context.Context, g *grid.Grid, chunks []chunk) error {
	return a.weights(ctx, cellsOf{newListed(g, chunks), g, true}, func(i int, values []float32) error {
		for _, s := range chunks[i].shares {
			for k, weight := range values[s.first : s.first+len(s.weights)] {
				switch {
				case s.weights[k] == 0 || isMissing(weight):
					s.weights[k] = 0
				case weight < 0:
					return fault.Invalid.Errorf("the field has the negative value %g inside an area", weight)
				default:
					s.weights[k] *= weight
				}
			}
		}
		return nil
	})
}

// spansByBlock returns the areas' spans by block, each list in order of area and row.
func (a *areaSpace) spansByBlock(ctx context.Context, g *grid.Grid, layout tiling.Map) (map[blockKey][]coveredSpan, error) {
	covers, err := a.coverEach(ctx, g)
	if err != nil {
		return nil, err
	}
	byBlock := map[blockKey][]coveredSpan{}
	for place, spans := range covers {
		for _, s := range spans {
			for len(s.Overlap) > 0 {
				n := min(len(s.Overlap), int(blockSize-s.Col%blockSize))
				row, col := int(s.Row/blockSize), int(s.Col/blockSize)
				key := blockKey{layout.TileOf(row, col), row, col}
				byBlock[key] = append(byBlock[key], coveredSpan{place, grid.Span{Row: s.Row, Col: s.Col, Overlap: s.Overlap[:n]}})
				s.Col, s.Overlap = s.Col+int32(n), s.Overlap[n:]
			}
		}
	}
	return byBlock, nil
}

func (a *areaSpace) coverEach(ctx context.Context, g *grid.Grid) ([][]grid.Span, error) {
	covers := make([][]grid.Span, len(a.areas.Shapes))
	var next, cells atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range min(len(covers), runtime.GOMAXPROCS(0)) {
		group.Go(func() (err error) {
			defer recoverInto(&err)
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

func (a *areaSpace) newChunk(g *grid.Grid, layout tiling.Map, key blockKey, spans []coveredSpan, sizes []float64) chunk {
	top, left, bottom, right := spans[0].Row, spans[0].Col, int32(0), int32(0)
	for _, s := range spans {
		top, bottom = min(top, s.Row), max(bottom, s.Row+1)
		left, right = min(left, s.Col), max(right, s.Col+int32(len(s.Overlap)))
	}
	// Past this size, decoding the block in place is quicker than cutting it.
	if (bottom-top)*(right-left) > blockSize*blockSize/4 {
		top, left = int32(key.row*blockSize), int32(key.col*blockSize)
		bottom, right = top+int32(blockExtent(key.row, layout.Rows)), left+int32(blockExtent(key.col, layout.Cols))
	}
	var c chunk
	c.setRectangle(layout, countFrom(top, bottom), countFrom(left, right))
	offset := func(s coveredSpan) int { return int((s.Row-top)*(right-left) + s.Col - left) }
	for len(spans) > 0 {
		n := 1
		for n < len(spans) && spans[n].place == spans[0].place {
			n++
		}
		next := share{place: spans[0].place, first: offset(spans[0])}
		next.weights = make([]float32, offset(spans[n-1])+len(spans[n-1].Overlap)-next.first)
		for _, s := range spans[:n] {
			weights := next.weights[offset(s)-next.first:]
			for i, overlap := range s.Overlap {
				size := float64(float64(overlap) * g.CellArea(int(s.Row), int(s.Col)+i))
				sizes[s.place] += size
				if weights[i] = overlap; a.byArea {
					weights[i] = float32(size)
				}
			}
		}
		c.shares, spans = append(c.shares, next), spans[n:]
	}
	return c
}
