package query

import (
	"cmp"
	"context"
	"slices"

	"isotach/admission"
	"isotach/fault"
	"isotach/grid"
	"isotach/internal/small"
	"isotach/query/places"
	"isotach/tiling"
)

// pointSpace is a list of points, or groups of them.
type pointSpace struct {
	scattered
	points  *places.Points
	nearest bool
	groups  []int32 // of each point; nil unless they are reduced
	// members lists the points of each chunk. All grids share them, so that their chunks match.
	members [][]int32
}

// A chunk ends with a block once it has minChunkPoints, and in any case at maxChunkPoints.
const minChunkPoints, maxChunkPoints = 32, 1024

var firstPoints = countFrom(0, int32(minChunkPoints))

func newPointSpace(r *Request) (*pointSpace, error) {
	points, err := weighPoints(r)
	if err != nil {
		return nil, blame("weight", err)
	}
	n := len(points.Lat)
	for _, length := range []int{len(points.Weight), len(points.ID), len(points.Group)} {
		if length != 0 && length != n || len(points.Lon) != n {
			return nil, fault.Invalid.Keyf("points", "the columns differ in length")
		}
	}
	p := &pointSpace{points: points, nearest: r.Interpolation == "nearest"}
	if p.places = (geography{size: n, dimension: "point", ids: points.ID, lats: points.Lat, lons: points.Lon}); r.Reduce == "" {
		return p, nil
	}
	p.places, p.groups = geography{size: 1, dimension: "point"}, make([]int32, n)
	index := map[string]int32{}
	for i, name := range points.Group {
		group, known := index[name]
		if !known {
			group = int32(len(index))
			index[name], p.places.ids = group, append(p.places.ids, name)
		}
		p.groups[i], p.places.size = group, len(index)
	}
	return p, nil
}

// weighPoints returns the request's points with the weights that it names.
func weighPoints(r *Request) (*places.Points, error) {
	if r.Weight != "" {
		return r.Points.WeighedBy(string(r.Weight))
	}
	if adds := r.Reduce == reduceSum || r.Reduce == reduceMean; adds && r.Points.Weight == nil && len(r.Points.Numbers) > 0 {
		names := collect(r.Points.Numbers, func(c places.Numbers) string { return c.Name })
		return nil, fault.Invalid.Errorf("the points have numbers (%s) that may be meant as weights of the %s; "+
			"name the column, as in weight=%q, or give weight=1 to count all points alike", summarise(names), r.Reduce, names[0])
	}
	return r.Points, nil
}

func (p *pointSpace) weigh(weights []float32, _ interval) {
	small.Fill(weights, 1)
	for i := 0; p.groups == nil && i < len(p.points.Weight); i++ {
		weights[i] = float32(p.points.Weight[i])
	}
}

func (p *pointSpace) on(ctx context.Context, g *grid.Grid, nearest bool) (sampling, error) {
	nearest = nearest || p.nearest
	return p.remember(g, nearest, func() (*listed, error) { return p.cut(ctx, g, nearest) })
}

// cut returns the chunks on a grid.
func (p *pointSpace) cut(ctx context.Context, g *grid.Grid, nearest bool) (*listed, error) {
	if err := admission.Charge(ctx, len(p.points.Lat)*bytesOfPoint); err != nil {
		return nil, blame("points", err)
	}
	if len(p.members) == 0 {
		p.gatherNeighbours(g)
	}
	chunks := make([]chunk, len(p.members))
	for i := range chunks {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		p.setChunk(&chunks[i], p.members[i], g, nearest)
	}
	return newWeighed(g, chunks), nil
}

// gatherNeighbours puts points of one tile and block together, so that each block is decoded about once.
func (p *pointSpace) gatherNeighbours(g *grid.Grid) {
	const indexBits, blockBits = 24, 24
	if n := len(p.points.Lat); n <= minChunkPoints && p.groups == nil {
		p.members = append(p.members, firstPoints[:n])
		return
	}
	layout, across := tiling.NewMap(g.Rows(), g.Cols()), small.CeilDiv(g.Cols(), blockSize)
	keys := make([]uint64, len(p.points.Lat))
	for i := range keys {
		keys[i] = uint64(i)
		if len(keys) <= minChunkPoints {
			continue
		}
		if at := g.Nearest(p.points.Lat[i], p.points.Lon[i]); at.N > 0 {
			row, col := int(at.Cells[0].Row/blockSize), int(at.Cells[0].Col/blockSize)
			keys[i] |= (uint64(layout.TileOf(row, col))<<blockBits | uint64(row*across+col)) << indexBits
		}
	}
	slices.Sort(keys)
	order, first := make([]int32, len(keys)), 0
	for i, key := range keys {
		order[i] = int32(key & (1<<indexBits - 1))
		size := i + 1 - first
		if i+1 == len(keys) || size == maxChunkPoints || size >= minChunkPoints && key>>indexBits != keys[i+1]>>indexBits {
			p.members, first = append(p.members, order[first:i+1]), i+1
		}
	}
	if p.groups != nil {
		for _, members := range p.members {
			slices.SortStableFunc(members, func(a, b int32) int { return cmp.Compare(p.groups[a], p.groups[b]) })
		}
	}
}

func (p *pointSpace) setChunk(c *chunk, members []int32, g *grid.Grid, nearest bool) {
	locate := (*grid.Grid).Bilinear
	if nearest {
		locate = (*grid.Grid).Nearest
	}
	c.stencils = make([]stencil, len(members))
	for i, point := range members {
		at := locate(g, p.points.Lat[point], p.points.Lon[point])
		c.stencils[i] = stencil{count: int32(at.N), weights: at.Weights}
		for k, cell := range at.Cells[:at.N] {
			c.stencils[i].cells[k] = uint16(c.cells)
			c.addCell(cell)
		}
		if p.groups == nil {
			c.places = appendRun(c.places, run{int32(i), point, 1})
			continue
		}
		if group := int(p.groups[point]); i == 0 || c.shares[len(c.shares)-1].place != group {
			c.shares = append(c.shares, share{place: group, first: i})
		}
		weight, last := float32(1), &c.shares[len(c.shares)-1]
		if p.points.Weight != nil {
			weight = float32(p.points.Weight[point])
		}
		last.weights = append(last.weights, weight)
	}
}

func (c *chunk) addCell(cell grid.Cell) {
	row, col := int(cell.Row/blockSize), int(cell.Col/blockSize)
	i := len(c.blocks) - 1
	for i >= 0 && (c.blocks[i].row != row || c.blocks[i].col != col) {
		i--
	}
	if i < 0 {
		i, c.blocks = len(c.blocks), append(c.blocks, blockCut{row: row, col: col, runs: make([]run, 0, 2)})
	}
	c.blocks[i].runs = appendRun(c.blocks[i].runs, run{cell.Row%blockSize*blockSize + cell.Col%blockSize, int32(c.cells), 1})
	c.cells++
}
