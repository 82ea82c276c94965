package netcdf

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"isotach/fault"
	"isotach/grid"
	nc "isotach/ingest/netcdf/libnetcdf"
	"isotach/ingest/source"
	"isotach/internal/small"
)

// horizontal says which dimensions of a variable span its fields.
type horizontal struct {
	// first and second are the indexes of the two horizontal dimensions, in the file's order.
	first, second int
	// north and east are its latitudes and longitudes; or its y and x, if mapping is not nil.
	north, east, mapping *nc.Variable

	// placed is the last geometry that was worked out, and placedAt the offset of its time in the coordinates. A grid may
	// move with time.
	placed   *geometry
	placedAt int
}

// geometry is a grid, and how a plane of the file is turned into it.
type geometry struct {
	*grid.Grid
	grid.Orientation
	// order is set only for a mesh. For each cell of the grid, it has the index of its value in the file.
	order []int32
}

func (p *plan) findHorizontal() error {
	if p.isUnstructured() {
		p.first, p.second, p.used = p.dataset.cells[p.Variable], len(p.Dimensions)-1, p.used|source.GridFlag
		return source.CheckSize(p.Dimensions[p.first].Length, 1)
	}
	lat, lon, y, x := p.roles[roleLat], p.roles[roleLon], p.roles[roleY], p.roles[roleX]
	mapping := p.gridMapping()
	var a, b nc.Dimension
	switch {
	case lat != nil && lon != nil && len(lat.Dimensions) >= 2 && slices.Equal(lat.Dimensions, lon.Dimensions):
		a, b = lat.Dimensions[len(lat.Dimensions)-2], lat.Dimensions[len(lat.Dimensions)-1]
		p.north, p.east = lat, lon
	case mapping != nil && isAxis(y) && isAxis(x):
		p.north, p.east, p.mapping = y, x, mapping
	case isAxis(lat) && isAxis(lon):
		p.north, p.east = lat, lon
		if mapping != nil && mapping.Text("grid_mapping_name") == rotatedPole && !northUnits.MatchString(lat.Text("units")) {
			p.mapping = mapping
		}
	default:
		return fault.Unsupported.Errorf("the file does not give the coordinates of its grid: it has neither latitudes and longitudes, nor x and y with a grid_mapping. " +
			"If they are there under other names, say so with --dimension NAME=lat,NAME=lon")
	}
	if isAxis(p.north) {
		a, b = p.north.Dimensions[0], p.east.Dimensions[0]
	}
	if a == b && len(p.dataset.gridFile) > 0 {
		return p.dataset.errForeignGrid()
	}
	if a == b {
		return fault.Unsupported.Errorf("its latitudes and longitudes both run along %s, and have no bounds, so it holds points or a mesh: for a mesh, name its grid file with --grid", a.Name)
	}
	if !p.north.Type.IsNumber() || !p.east.Type.IsNumber() {
		return fault.Invalid.Errorf("its coordinates %s and %s are not numbers", p.north.Name, p.east.Name)
	}
	i, j := slices.Index(p.Dimensions, a), slices.Index(p.Dimensions, b)
	p.first, p.second = min(i, j), max(i, j)
	return source.CheckSize(a.Length, b.Length)
}

func isAxis(v *nc.Variable) bool { return v != nil && len(v.Dimensions) == 1 }

// gridCache keeps the latest geometries by a digest of their coordinates, since files of one source share them.
type gridCache struct{ byDigest map[xxh3.Uint128]*geometry }

func (c *gridCache) remember(digest xxh3.Uint128, compute func() (*geometry, error)) (*geometry, error) {
	return small.Remember(&c.byDigest, 4, digest, compute)
}

func (p *plan) geometry(index []int, cache *gridCache) (_ *geometry, err error) {
	if p.isUnstructured() {
		if p.placed == nil {
			p.placed, err = p.meshGeometry(cache)
		}
		return p.placed, err
	}
	rank := len(p.north.Dimensions)
	moving := p.north.Dimensions[:max(0, rank-2)]
	at := stridesOf(p.Variable, moving).offset(index)
	if p.placed != nil && p.placedAt == at {
		return p.placed, nil
	}
	var both [2]*coordinate
	digest := xxh3.New()
	for i, v := range []*nc.Variable{p.north, p.east} {
		start, count := make([]int, rank), v.Shape()
		for k, dimension := range moving {
			start[k], count[k] = index[slices.Index(p.Dimensions, dimension)], 1
		}
		numbers, err := readNumbers(v, start, count)
		if err != nil {
			return nil, blame(v, err)
		}
		both[i] = &coordinate{Variable: v, numbers: numbers}
		_, _ = digest.Write(small.Bytes(numbers))
		fmt.Fprint(digest, v.Type, v.Text("units"), count)
	}
	o, isKnown, err := p.orientation()
	if err != nil {
		return nil, err
	}
	if fmt.Fprint(digest, o, isKnown); p.mapping != nil {
		fmt.Fprint(digest, p.mapping.Attributes)
	}
	g, err := cache.remember(digest.Sum128(), func() (*geometry, error) { return p.makeGeometry(both[0], both[1], o, isKnown) })
	if err != nil {
		return nil, fmt.Errorf("coordinates %s and %s: %w", p.north.Name, p.east.Name, err)
	}
	p.placed, p.placedAt = g, at
	return g, nil
}

// orientation says how to turn a plane of the file so that rows run from north to south. isKnown is false if the flips
// must still be found from the latitudes and longitudes.
func (p *plan) orientation() (o grid.Orientation, isKnown bool, _ error) {
	first := p.Dimensions[p.first]
	if isAxis(p.north) {
		return grid.Orientation{Transpose: p.north.Dimensions[0] != first}, false, nil
	}
	o.Transpose = p.dataset.roleOfDimension(first.Name) == roleX
	y, x := p.roles[roleY], p.roles[roleX]
	if p.said.IsOwn && (!isAxis(y) || !isAxis(x)) {
		return o, true, nil
	}
	if !isAxis(y) || !isAxis(x) || !y.Type.IsNumber() || !x.Type.IsNumber() {
		o.FlipRows = p.dataset.isWRF
		return o, p.dataset.isWRF, nil
	}
	ys, err := p.dataset.read(y)
	xs, other := p.dataset.read(x)
	if err = cmp.Or(err, other); err != nil {
		return o, false, err
	}
	// Axes without units may only count rows and columns. Isotach counts its rows from the top.
	if p.said.IsOwn && y.Text("units") == "" {
		return grid.Orientation{Transpose: x.Dimensions[0] == first, FlipRows: !ascends(ys.numbers), FlipCols: !ascends(xs.numbers)}, true, nil
	}
	return grid.Orientation{Transpose: x.Dimensions[0] == first, FlipRows: ascends(ys.numbers), FlipCols: !ascends(xs.numbers)}, y.Text("units") != "", nil
}

func ascends(axis []float64) bool { return axis[0] <= axis[len(axis)-1] }

func (p *plan) makeGeometry(north, east *coordinate, o grid.Orientation, isKnown bool) (_ *geometry, err error) {
	g := &geometry{Orientation: o}
	if !isAxis(p.north) {
		return g, p.makeCurvilinear(g, north.numbers, east.numbers, isKnown)
	}
	ys, xs := north.typed(), east.typed()
	if slices.ContainsFunc(slices.Concat(ys, xs), math.IsNaN) {
		return nil, fault.Invalid.Errorf("some of their values are missing")
	}
	if p.mapping == nil || p.mapping.Text("grid_mapping_name") == rotatedPole {
		unwrap(xs)
	} else if metres := viewMetres(p.mapping, p.east.Text("units")); metres != 0 {
		for _, axis := range [][]float64{ys, xs} {
			for i := range axis {
				axis[i] *= metres // The function even would round angles this small.
			}
		}
	}
	if g.FlipRows = len(ys) > 1 && ascends(ys); g.FlipRows {
		slices.Reverse(ys)
	}
	if g.FlipCols = !ascends(xs); g.FlipCols {
		slices.Reverse(xs)
	}
	even(ys)
	if even(xs); p.mapping != nil {
		g.Grid, err = p.project(ys, xs)
		return g, err
	}
	// A grid across the prime meridian starts at a negative longitude, as it does when read from GRIB.
	if xs[0] >= 180 && xs[len(xs)-1] >= 360 {
		for i := range xs {
			xs[i] = tidy(xs[i] - 360)
		}
	}
	g.Grid, err = grid.Rectilinear(ys, xs)
	return g, err
}

func (p *plan) makeCurvilinear(g *geometry, lats, lons []float64, isKnown bool) (err error) {
	rowDimension, rows, cols := p.Dimensions[p.first], p.Dimensions[p.first].Length, p.Dimensions[p.second].Length
	if g.Transpose {
		rowDimension, rows, cols = p.Dimensions[p.second], cols, rows
	}
	// The coordinates need not have their dimensions in the variable's order.
	arrange := func(o grid.Orientation) {
		grid.Arrange(o, rows, cols, lats, nil)
		grid.Arrange(o, rows, cols, lons, nil)
	}
	arrange(grid.Orientation{Transpose: p.north.Dimensions[len(p.north.Dimensions)-1] == rowDimension})
	if !isKnown {
		found := grid.Orient(rows, cols, lats, lons)
		g.FlipRows, g.FlipCols = found.FlipRows, found.FlipCols
	}
	arrange(grid.Orientation{FlipRows: g.FlipRows, FlipCols: g.FlipCols})
	g.Grid, err = grid.Curvilinear(rows, cols, lats, lons)
	return err
}
