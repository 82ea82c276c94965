package zarr

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"isotach/fault"
	"isotach/field"
	"isotach/internal/small"
	"isotach/query"
	"isotach/query/request"
)

// label is a value on an axis, with times and leads in seconds. Its second number is the other surface of a layer, or
// else minus infinity.
type label [2]float64

func compareLabels(a, b label) int { return slices.Compare(a[:], b[:]) }

// axis is a dimension other than those of the grid. Its labels ascend.
type axis struct {
	// dim is its name in the engine's results.
	dim    string
	labels []label
}

// variable is a request for one variable or expression, and its array as the engine lays it out.
type variable struct {
	engine  *query.Engine
	request query.Request
	columns []arrow.Field
	axes    request.Axes
	// shared has the group's axis for each dimension but the last two.
	shared []*axis
}

func planVariable(ctx context.Context, engine *query.Engine, asked query.Request) (*variable, *query.Plan, error) {
	plan, err := engine.Plan(ctx, &asked)
	if err != nil {
		return nil, nil, err
	}
	axes, err := plan.Axes()
	return &variable{engine: engine, request: asked, columns: plan.Schema().Fields(), axes: axes}, plan, err
}

func (v *variable) about(key string) string {
	value, _ := v.columns[0].Metadata.GetValue(key)
	return value
}

func (v *variable) outerDims() []string { return v.axes.Dims[:len(v.axes.Dims)-2] }

func (v *variable) gridDims() []string { return v.axes.Dims[len(v.axes.Dims)-2:] }

// numbers returns a coordinate, with NaN for null.
func (v *variable) numbers(name string) []float64 {
	values, _ := v.axes.Coords[name].Values.([]any)
	return small.Collect(values, func(value any) float64 {
		if number, ok := value.(float64); ok {
			return number
		}
		return math.NaN()
	})
}

func (v *variable) gridShape() []int {
	return small.Collect(v.gridDims(), func(dim string) int { return len(v.numbers(dim)) })
}

func (v *variable) labels(dim string) []label {
	labels := small.Collect(v.numbers(dim), func(value float64) label { return label{value, math.Inf(-1)} })
	if dim == "level" {
		for i, other := range v.numbers("level_to") {
			if !math.IsNaN(other) {
				labels[i][1] = other
			}
		}
	}
	return labels
}

// positions returns the index of each of the variable's labels in an ascending list, or -1 where the list lacks it.
func (v *variable) positions(dim string, among []label) []int {
	return small.Collect(v.labels(dim), func(l label) int {
		if i, found := slices.BinarySearchFunc(among, l, compareLabels); found {
			return i
		}
		return -1
	})
}

// spell writes a label as a request takes it.
func spell(dim string, l label) string {
	switch dim {
	case "run", "valid_time":
		return field.Time(l[0]).String()
	case "lead":
		return field.Seconds(l[0]).String()
	case "level":
		return field.Level{Value: l[0], To: l[1], Layer: !math.IsInf(l[1], 0)}.String()
	}
	return strconv.Itoa(int(l[0]))
}

// windowOf returns the rows and columns of a chunk that lie on the grid.
func windowOf(a *array, start []int) []int {
	row, column := len(start)-2, len(start)-1
	return []int{start[row], start[column], min(start[row]+a.chunk[row], a.shape[row]) - 1, min(start[column]+a.chunk[column], a.shape[column]) - 1}
}

// readChunk returns a chunk of one of the variable's columns, or nil if it has no field.
func (v *variable) readChunk(ctx context.Context, a *array, column int, start []int) ([]byte, error) {
	asked, wanted := v.request, make([][]label, len(v.shared))
	selectors := map[string]*request.Selector{
		"run": &asked.Run, "valid_time": &asked.Time, "member": &asked.Member, "level": &asked.Level, "lead": &asked.Lead,
	}
	for i, shared := range v.shared {
		wanted[i] = shared.labels[start[i]:min(start[i]+a.chunk[i], a.shape[i])]
		texts := small.Collect(wanted[i], func(l label) string { return spell(shared.dim, l) })
		// A range is used where possible, since the engine refuses a list if a run lacks one of its values. A static field needs
		// a list, as it is repeated only at times that are named.
		if *selectors[shared.dim] = request.List(texts...); len(texts) > 1 && v.about("static") == "" {
			*selectors[shared.dim] = request.Range(texts[0], texts[len(texts)-1])
		}
	}
	window := windowOf(a, start)
	rows, columns := window[2]-window[0]+1, window[3]-window[1]+1
	if !slices.Equal([]int{rows, columns}, a.shape[len(v.shared):]) {
		asked.Window = window
	}
	found, plan, err := planVariable(ctx, v.engine, asked)
	if fault.KindOf(err) == fault.NotFound && slices.Contains([]string{"run", "time", "member", "level", "lead", "variables", "period"}, fault.KeyOf(err)) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	values, err := plan.Gather(ctx)
	if err != nil {
		return nil, err
	}
	positions := make([][]int, len(v.shared), len(a.shape))
	for i, shared := range v.shared {
		if positions[i] = []int{0}; slices.Contains(found.axes.Dims, shared.dim) {
			positions[i] = found.positions(shared.dim, wanted[i])
		}
	}
	return small.Bytes(scatter(values[column], append(positions, countTo(rows), countTo(columns)), a.chunk)), nil
}

// readCells returns a chunk of the latitudes (0) or longitudes (1) of a projected or reduced grid.
func (v *variable) readCells(ctx context.Context, a *array, which int, start []int) ([]byte, error) {
	asked := v.request
	asked.Shape, asked.Window = request.Coordinates, windowOf(a, start)
	plan, err := v.engine.Plan(ctx, &asked)
	if err != nil {
		return nil, err
	}
	var degrees []float64
	err = plan.Coordinates(ctx, func(lats, lons []float64) error {
		degrees = append(degrees, [][]float64{lats, lons}[which]...)
		return nil
	})
	if w := asked.Window; err == nil {
		return small.Bytes(scatter(degrees, [][]int{countTo(w[2] - w[0] + 1), countTo(w[3] - w[1] + 1)}, a.chunk)), nil
	}
	return nil, err
}

func countTo(n int) []int {
	return small.Collect(small.CountFrom(0, int32(n)), func(i int32) int { return int(i) })
}

// scatter copies an array into a new one of the given shape, which is NaN elsewhere. positions[d][i] is where index i of
// dimension d goes, or -1 to leave it out.
func scatter[T float32 | float64](values []T, positions [][]int, shape []int) []T {
	if slices.EqualFunc(positions, shape, func(along []int, length int) bool { return slices.Equal(along, countTo(length)) }) {
		return values
	}
	laid := make([]T, product(shape))
	small.Fill(laid, T(math.NaN()))
	var place func(from, to []T, dim int)
	place = func(from, to []T, dim int) {
		fromSize, toSize := len(from)/cmp.Or(len(positions[dim]), 1), len(to)/shape[dim]
		for i, position := range positions[dim] {
			switch {
			case position < 0:
			case dim == len(shape)-1:
				to[position] = from[i]
			default:
				place(from[i*fromSize:][:fromSize], to[position*toSize:][:toSize], dim+1)
			}
		}
	}
	place(values, laid, 0)
	return laid
}

func product(lengths []int) int {
	all := 1
	for _, length := range lengths {
		all *= length
	}
	return all
}
