package zarr

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
	"isotach/query"
	"isotach/query/request"
	"isotach/store"
)

// group is the Zarr group that an address names at one commit. It never changes.
type group struct {
	commit     int64
	attributes object
	arrays     map[string]*array
}

// find returns an array, or nil for the empty name, which is the group's own.
func (g *group) find(name string) (*array, error) {
	if name != "" && g.arrays[name] == nil {
		return nil, fault.NotFound.Errorf("there is no array %q; there are %s", name, fault.Alternatives(name, slices.Sorted(maps.Keys(g.arrays))))
	}
	return g.arrays[name], nil
}

func (g *group) metadata(d dialect) object {
	arrays := object{}
	for name, a := range g.arrays {
		arrays[name] = a.metadata(d)
	}
	return object{
		"zarr_format": 3, "node_type": "group", "attributes": g.attributes,
		"consolidated_metadata": object{"kind": "inline", "must_understand": false, "metadata": arrays},
	}
}

func (g *group) bytes() (total int) {
	for _, a := range g.arrays {
		total += 4096 + 32*len(a.values)
	}
	return total
}

func describe(ctx context.Context, engine *query.Engine, snapshot *store.Snapshot, a *address) (*group, error) {
	variables, err := planVariables(ctx, engine, snapshot, *a.request)
	if err != nil {
		return nil, err
	}
	g := &group{commit: snapshot.Commit(), arrays: map[string]*array{}}
	g.attributes = object{"Conventions": "CF-1.11", "snapshot": g.commit}
	for key, value := range variables[0].axes.Attrs {
		g.attributes[key] = value
	}
	names := nameDimensions(variables)
	shareAxes(variables, names)
	coordinates := make([]map[string]string, len(variables))
	for i, v := range variables {
		coordinates[i] = g.addCoordinates(v, names[i])
	}
	for i, v := range variables {
		g.addColumns(v, names[i], coordinates[i], a.series)
		v.axes = request.Axes{} // The axes are no longer needed, and would take room in the cache.
	}
	return g, nil
}

// planVariables plans each variable by itself, since they need not share a grid or a kind of level.
func planVariables(ctx context.Context, engine *query.Engine, snapshot *store.Snapshot, asked query.Request) ([]*variable, error) {
	if err := snapshot.Require(store.Grids); err != nil {
		return nil, err
	}
	asked.Shape, asked.Snapshot, asked.FillsStatics = request.Array, request.Commits(snapshot.Commit()), true
	if asked.Run.IsZero() && asked.Time.IsZero() {
		asked.Run = request.One("all")
	}
	wanted := asked.Variables
	takesAll := len(wanted) == 0 || wanted[0].Expression == "*"
	if takesAll {
		wanted = storedVariables(snapshot.Variables())
	}
	var variables []*variable
	absent := fault.NotFound.Errorf("%s has no variables", snapshot.Name())
	for _, one := range wanted {
		asked.Variables = request.Variables{one}
		v, _, err := planVariable(ctx, engine, asked)
		if takesAll && fault.KindOf(err) == fault.NotFound {
			absent = err
			continue
		} else if err != nil {
			return nil, err
		}
		variables = append(variables, v)
	}
	if variables == nil {
		return nil, absent
	}
	return variables, nil
}

// storedVariables gives each variable its short name, unless another has the same.
func storedVariables(stored []field.Variable) request.Variables {
	uses := map[string]int{}
	for _, v := range stored {
		uses[v.Name]++
	}
	return small.Collect(stored, func(v field.Variable) request.Variable {
		if uses[v.Name] > 1 {
			return request.Variable{Name: v.FullName(), Expression: v.FullName()}
		}
		return request.Variable{Name: v.Name, Expression: v.FullName()}
	})
}

// renaming gives the group's name for a variable's dimension or coordinate.
type renaming map[string]string

func (r renaming) of(name string) string { return cmp.Or(r[name], name) }

// nameDimensions renames the dimensions that variables cannot share. Several types of level become level_isobaric,
// level_height and so on, and a second grid gets lat_2 and lon_2.
func nameDimensions(variables []*variable) []renaming {
	kinds, grids := map[string]bool{}, []string{}
	for _, v := range variables {
		if _, hasLevels := v.axes.Coords["level"]; hasLevels {
			kinds[v.about("level_type")] = true
		}
	}
	return small.Collect(variables, func(v *variable) renaming {
		names := renaming{}
		if len(kinds) > 1 {
			names["level"], names["level_to"] = "level_"+v.about("level_type"), "level_to_"+v.about("level_type")
		}
		grid := cmp.Or(v.axes.Cells, string(small.Bytes(v.numbers("lat")))+"/"+string(small.Bytes(v.numbers("lon"))))
		if !slices.Contains(grids, grid) {
			grids = append(grids, grid)
		}
		for _, name := range []string{"lat", "lon", "y", "x"} {
			if number := slices.Index(grids, grid) + 1; number > 1 {
				names[name] = fmt.Sprintf("%s_%d", name, number)
			}
		}
		return names
	})
}

// shareAxes gives each dimension the labels of all the variables that have it.
func shareAxes(variables []*variable, names []renaming) {
	axes := map[string]*axis{}
	for i, v := range variables {
		for _, dim := range v.outerDims() {
			shared := cmp.Or(axes[names[i].of(dim)], &axis{dim: dim})
			shared.labels = slices.Compact(slices.SortedFunc(slices.Values(append(shared.labels, v.labels(dim)...)), compareLabels))
			axes[names[i].of(dim)], v.shared = shared, append(v.shared, shared)
		}
	}
}

// addCoordinates merges a variable's coordinates into the group's, and returns their names there. One that contradicts
// the group's, as a period may, gets a name of its own.
func (g *group) addCoordinates(v *variable, names renaming) map[string]string {
	added := map[string]string{}
	for own, coordinate := range v.axes.Coords {
		a, name := v.coordinate(own, coordinate), names.of(own)
		a.dims = small.Collect(coordinate.Dims, names.of)
		if known := g.arrays[name]; known != nil && !known.absorb(a) {
			name += "_" + v.columns[0].Name
		}
		g.arrays[name], added[own] = cmp.Or(g.arrays[name], a), name
	}
	if v.axes.Cells == "" {
		g.arrays[gridMapping] = &array{dataType: "int64", values: []float64{0}, attributes: geographic}
		return added
	}
	for which, own := range []string{"lat", "lon"} {
		a := &array{dims: small.Collect(v.gridDims(), names.of), shape: v.gridShape(), dataType: "float64"}
		a.chunk, a.attributes = chunkOf(a.dims, a.shape, false), describeCoordinate(own, request.Coordinate{Units: []string{"degrees_north", "degrees_east"}[which]})
		a.fetch = func(ctx context.Context, start []int) ([]byte, error) { return v.readCells(ctx, a, which, start) }
		g.arrays[names.of(own)], added[own] = a, names.of(own)
	}
	return added
}

// coordinate lays one of the variable's coordinates out along the group's axes.
func (v *variable) coordinate(name string, c request.Coordinate) *array {
	a := &array{dataType: "float64", values: v.numbers(name), attributes: describeCoordinate(name, c)}
	if c.Type == "int" {
		a.dataType = "int64"
	}
	var positions [][]int
	for _, dim := range c.Dims {
		if i := slices.Index(v.outerDims(), dim); i >= 0 {
			a.shape, positions = append(a.shape, len(v.shared[i].labels)), append(positions, v.positions(dim, v.shared[i].labels))
		} else {
			a.shape, positions = append(a.shape, len(a.values)), append(positions, countTo(len(a.values)))
		}
	}
	a.chunk, a.values = a.shape, scatter(a.values, positions, a.shape)
	return a
}

// absorb reports whether two coordinates agree wherever both have a value. If they do, it fills the gaps of a from the other.
func (a *array) absorb(other *array) bool {
	agree := func(x, y float64) bool { return x == y || math.IsNaN(x+y) }
	if !slices.Equal(a.dims, other.dims) || !slices.EqualFunc(a.values, other.values, agree) {
		return false
	}
	for i, value := range other.values {
		if !math.IsNaN(value) {
			a.values[i] = value
		}
	}
	return true
}

func (g *group) addColumns(v *variable, names renaming, coordinates map[string]string, series bool) {
	dims := small.Collect(v.axes.Dims, names.of)
	shape := append(small.Collect(v.shared, func(shared *axis) int { return len(shared.labels) }), v.gridShape()...)
	others := slices.DeleteFunc(slices.Sorted(maps.Values(coordinates)), func(name string) bool { return slices.Contains(dims, name) })
	for i, column := range v.columns {
		about := column.Metadata.ToMap()
		a := &array{dims: dims, shape: shape, chunk: chunkOf(v.axes.Dims, shape, series), dataType: "float32", attributes: describeColumn(about)}
		if period := about[request.PeriodKey]; period != "" {
			a.attributes["period_coordinate"] = coordinates[period]
		}
		named := others
		if v.axes.Cells == "" {
			a.attributes["grid_mapping"], named = gridMapping, append(slices.Clone(others), gridMapping)
		}
		a.attributes["coordinates"] = strings.Join(named, " ")
		a.fetch = func(ctx context.Context, start []int) ([]byte, error) { return v.readChunk(ctx, a, i, start) }
		name := column.Name
		for g.arrays[name] != nil { // A coordinate has this name already.
			name += "_"
		}
		g.arrays[name] = a
	}
}
