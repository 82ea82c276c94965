package space

import (
	"cmp"
	"context"
	"slices"

	"isotach/fault"
	"isotach/grid"
	"isotach/internal/admission"
	"isotach/internal/small"
	"isotach/query/places"
	"isotach/query/request"
	"isotach/tiling"
)

// bytesOfPoint is the memory of a point on one grid: its stencil, the runs that fetch its cells, and its entry in members.
const bytesOfPoint = 120

// Points is a list of points. With the key reduce, it also gathers them into groups.
type Points struct {
	samplings
	places  Places
	reduced PlaceList
	how     string
	// given has the points as the request gave them, and points has them with the weights that the key weight names.
	points, given *places.Points
	nearest       bool
	coast         *Coast  // nil unless they keep to land or sea
	groups        []int32 // of each point; nil unless they are reduced
	// members lists the points of each chunk. All grids share them, so that their chunks match.
	members [][]int32
}

// A chunk ends at the first change of block once it has MinChunkPoints, and in any case at maxChunkPoints.
const MinChunkPoints, maxChunkPoints = 32, 1024

var firstPoints = small.CountFrom(0, int32(MinChunkPoints))

func NewPoints(r *request.Request, coast *Coast) (*Points, error) {
	points, err := weighPoints(r)
	if err != nil {
		return nil, fault.Blame("weight", err)
	}
	n := len(points.Lat)
	for _, length := range []int{len(points.Weight), len(points.ID), len(points.Group)} {
		if length != 0 && length != n || len(points.Lon) != n {
			return nil, fault.Invalid.Keyf("points", "the columns differ in length")
		}
	}
	p := &Points{points: points, given: r.Points, how: r.Reduce, nearest: r.Interpolation == request.Nearest, coast: coast}
	if p.places = (Places{Size: n, Dimension: "point", Ids: points.ID, Lats: points.Lat, Lons: points.Lon}); r.Reduce == "" {
		return p, nil
	}
	p.reduced.places, p.groups = Places{Size: 1, Dimension: "point"}, make([]int32, n)
	groups, index := &p.reduced.places, map[string]int32{}
	for i, name := range points.Group {
		group, known := index[name]
		if !known {
			group = int32(len(index))
			index[name], groups.Ids = group, append(groups.Ids, name)
		}
		p.groups[i], groups.Size = group, len(index)
	}
	return p, nil
}

// weighPoints returns the request's points with the weights that it names.
func weighPoints(r *request.Request) (*places.Points, error) {
	if r.Weight != "" {
		return r.Points.WeighedBy(string(r.Weight))
	}
	if adds := r.Reduce == request.ReduceSum || r.Reduce == request.ReduceMean; adds && r.Points.Weight == nil && len(r.Points.Numbers) > 0 {
		names := small.Collect(r.Points.Numbers, func(c places.Numbers) string { return c.Name })
		return nil, fault.Invalid.Errorf("the points have numbers (%s) that may be meant as weights of the %s; "+
			"name the column, as in weight=%q, or give weight=1 to count all points alike", fault.Summarise(names), r.Reduce, names[0])
	}
	return r.Points, nil
}

func (p *Points) Places() *Places          { return &p.places }
func (p *Points) Bands() int               { return 1 }
func (p *Points) BandStart(band int) int   { return band * p.places.Size }
func (p *Points) Count(small.Interval) int { return len(p.members) }

func (p *Points) Destination(i int, _ small.Interval) Destination {
	return p.samplings[0].chunks[i].Destination
}

func (p *Points) Widest() (widest int) {
	for _, on := range p.samplings {
		widest = max(widest, on.extent.widest)
	}
	return max(widest, min(p.places.Size, MinChunkPoints))
}

func (p *Points) Statistic() string         { return p.how }
func (p *Points) NeedsAll() bool            { return true }
func (p *Points) IsCovered(Cover, int) bool { return true }
func (p *Points) Result() *PlaceList        { return &p.reduced }

func (p *Points) Covers(ctx context.Context, grids []*grid.Grid) ([]Cover, error) {
	on, err := p.On(ctx, grids[0], false)
	return []Cover{{p, on}}, err
}

func (p *Points) Weigh(weights []float32, _ small.Interval) {
	small.Fill(weights, 1)
	for i, weight := range p.points.Weight {
		weights[i] = float32(weight)
	}
}

func (p *Points) On(ctx context.Context, g *grid.Grid, nearest bool) (Sampling, error) {
	nearest = nearest || p.nearest
	return p.remember(g, nearest, func() (*listed, error) { return p.cut(ctx, g, nearest) })
}

// cut returns the chunks on a grid.
func (p *Points) cut(ctx context.Context, g *grid.Grid, nearest bool) (*listed, error) {
	if err := admission.Charge(ctx, len(p.points.Lat)*bytesOfPoint); err != nil {
		return nil, fault.Blame("points", err)
	}
	if len(p.members) == 0 {
		p.gatherNeighbours(g)
	}
	locate, err := locatorOf(&p.places, g, nearest && p.coast == nil)
	if err != nil {
		return nil, err
	}
	chunks := make([]Chunk, len(p.members))
	for i := range chunks {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		stencils := small.Collect(p.members[i], locate)
		if p.coast != nil && g.Sites() == nil {
			if err := p.coast.keepToSide(ctx, g, stencils, &p.places, p.members[i], nearest); err != nil {
				return nil, fault.Blame("mask", err)
			}
		}
		p.setChunk(&chunks[i], p.members[i], stencils)
	}
	return newWeighed(g, chunks), nil
}

// gatherNeighbours puts points of one tile and block together, so that each block is decoded about once.
func (p *Points) gatherNeighbours(g *grid.Grid) {
	const indexBits, blockBits = 24, 24
	if n := len(p.points.Lat); n <= MinChunkPoints && p.groups == nil {
		p.members = append(p.members, firstPoints[:n])
		return
	}
	layout, across := tiling.NewMap(g.Rows(), g.Cols()), small.CeilDiv(g.Cols(), BlockSize)
	keys := make([]uint64, len(p.points.Lat))
	for i := range keys {
		keys[i] = uint64(i)
		if len(keys) <= MinChunkPoints {
			continue
		}
		if g.Sites() != nil {
			keys[i] |= uint64(i/maxChunkPoints) << indexBits // they mostly come in the order in which they were saved
		} else if at := g.Nearest(p.points.Lat[i], p.points.Lon[i]); at.N > 0 {
			row, col := int(at.Cells[0].Row/BlockSize), int(at.Cells[0].Col/BlockSize)
			keys[i] |= (uint64(layout.TileOf(row, col))<<blockBits | uint64(row*across+col)) << indexBits
		}
	}
	slices.Sort(keys)
	order, first := make([]int32, len(keys)), 0
	for i, key := range keys {
		order[i] = int32(key & (1<<indexBits - 1))
		size := i + 1 - first
		if i+1 == len(keys) || size == maxChunkPoints || size >= MinChunkPoints && key>>indexBits != keys[i+1]>>indexBits {
			p.members, first = append(p.members, order[first:i+1]), i+1
		}
	}
	if p.groups != nil {
		for _, members := range p.members {
			slices.SortStableFunc(members, func(a, b int32) int { return cmp.Compare(p.groups[a], p.groups[b]) })
		}
	}
}

func (p *Points) setChunk(c *Chunk, members []int32, stencils []grid.Stencil) {
	c.stencils, c.Size = make([]stencil, len(members)), len(members)
	for i, point := range members {
		c.addStencil(i, stencils[i])
		if p.groups == nil {
			c.Places = appendRun(c.Places, run{int32(i), point, 1})
			continue
		}
		if group := int(p.groups[point]); i == 0 || c.Shares[len(c.Shares)-1].Place != group {
			c.Shares = append(c.Shares, share{Place: group, First: i})
		}
		weight, last := float32(1), &c.Shares[len(c.Shares)-1]
		if p.points.Weight != nil {
			weight = float32(p.points.Weight[point])
		}
		last.Weights = append(last.Weights, weight)
	}
	// Interpolating a point reads the same cells in every row. Rows a power of two apart would evict one another from the cache.
	const cellsInLine = 16
	if c.Cells > 0 && c.Cells%(2*cellsInLine) == 0 {
		c.Padding, c.Cells = cellsInLine, c.Cells+cellsInLine
	}
}
