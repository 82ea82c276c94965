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

// bytesOfPoint is its stencil, the runs that fetch its cells, and its place in the order, on one grid.
const bytesOfPoint = 120

// pointSpace is a list of points. With the key reduce, it also gathers them into groups.
type pointSpace struct {
	samplings
	places  geography
	reduced placeList
	how     string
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
	p := &pointSpace{points: points, how: r.Reduce, nearest: r.Interpolation == "nearest"}
	if p.places = (geography{size: n, dimension: "point", ids: points.ID, lats: points.Lat, lons: points.Lon}); r.Reduce == "" {
		return p, nil
	}
	p.reduced.places, p.groups = geography{size: 1, dimension: "point"}, make([]int32, n)
	groups, index := &p.reduced.places, map[string]int32{}
	for i, name := range points.Group {
		group, known := index[name]
		if !known {
			group = int32(len(index))
			index[name], groups.ids = group, append(groups.ids, name)
		}
		p.groups[i], groups.size = group, len(index)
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

func (p *pointSpace) geography() *geography  { return &p.places }
func (p *pointSpace) bands() int             { return 1 }
func (p *pointSpace) bandStart(band int) int { return band * p.places.size }
func (p *pointSpace) count(interval) int     { return len(p.members) }

func (p *pointSpace) destination(i int, _ interval) destination {
	return p.samplings[0].chunks[i].destination
}

func (p *pointSpace) widest() (widest int) {
	for _, on := range p.samplings {
		widest = max(widest, on.extent.widest)
	}
	return max(widest, min(p.places.size, minChunkPoints))
}

func (p *pointSpace) statistic() string         { return p.how }
func (p *pointSpace) needsAll() bool            { return true }
func (p *pointSpace) isCovered(cover, int) bool { return true }
func (p *pointSpace) result() *placeList        { return &p.reduced }

func (p *pointSpace) covers(ctx context.Context, grids []*grid.Grid) ([]cover, error) {
	on, err := p.on(ctx, grids[0], false)
	return []cover{{p, on}}, err
}

func (p *pointSpace) weigh(weights []float32, _ interval) {
	small.Fill(weights, 1)
	for i, weight := range p.points.Weight {
		weights[i] = float32(weight)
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
	locate := locator(g, nearest)
	c.stencils, c.size = make([]stencil, len(members)), len(members)
	for i, point := range members {
		c.addStencil(i, locate(p.points.Lat[point], p.points.Lon[point]))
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
