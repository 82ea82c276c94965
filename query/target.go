package query

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"isotach/fault"
	"isotach/field"
	"isotach/grid"
)

// Target is the grid onto which a map is interpolated: that of a dataset, or one with these axes.
// With neither, it is a regular grid of about the data's own spacing.
type Target struct {
	Dataset  string `json:"dataset,omitzero"`
	Variable string `json:"variable,omitzero"`

	Lat TargetAxis `json:"lat,omitzero"`
	Lon TargetAxis `json:"lon,omitzero"`
}

// TargetAxis is the multiples of a step in degrees, or a list of coordinates.
type TargetAxis struct {
	Step   float64
	Values []float64
}

// Regular returns the target that leaves a rectilinear grid as it is, and makes any other one regular.
func Regular() *Target { return &Target{} }

const regularWord = "regular"

// The limits of a target that is made from steps or lists.
const (
	maxTargetCells = 1 << 27
	maxTargetAxis  = 1 << 17
	minTargetStep  = 1e-5
)

// UnmarshalJSON reads a step, "regular", "DATASET", "DATASET/VARIABLE" or an object.
func (t *Target) UnmarshalJSON(text []byte) error {
	switch text[0] {
	case '{':
		type plain Target
		return decodeStrictly(text, (*plain)(t))
	case '[':
		return fault.Invalid.Errorf(`give one step in degrees, or say which is which: {"lat": 0.5, "lon": 0.625}`)
	}
	var given Text
	if err := json.Unmarshal(text, &given); err != nil {
		return err
	}
	word := strings.TrimSpace(string(given))
	if step, err := strconv.ParseFloat(word, 64); err == nil {
		t.Lat.Step, t.Lon.Step = step, step
		return checkStep(step)
	}
	if word == "" || word[0] == '/' {
		return fault.Invalid.Errorf("give a step in degrees, %s, or the name of a dataset", regularWord)
	}
	if !strings.EqualFold(word, regularWord) {
		t.Dataset, t.Variable, _ = strings.Cut(word, "/")
	}
	return nil
}

func checkStep(step float64) error {
	if !(step >= minTargetStep && step <= 180) {
		return fault.Invalid.Errorf("a step is from %g to 180 degrees, not %g", minTargetStep, step)
	}
	return nil
}

// IsZero reports whether the axis is left out.
func (a TargetAxis) IsZero() bool { return a.Step == 0 && a.Values == nil }

// MarshalJSON writes the step or the list.
func (a TargetAxis) MarshalJSON() ([]byte, error) {
	if a.Values != nil {
		return json.Marshal(a.Values)
	}
	return json.Marshal(a.Step)
}

// UnmarshalJSON reads a step or a list.
func (a *TargetAxis) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		if err := json.Unmarshal(text, &a.Step); err != nil {
			return err
		}
		return checkStep(a.Step)
	}
	if strings.Contains(string(text), "null") {
		return fault.Invalid.Errorf("an axis has no missing values")
	}
	return json.Unmarshal(text, &a.Values)
}

func (t *Target) check() error {
	switch hasAxes := !t.Lat.IsZero() || !t.Lon.IsZero(); {
	case hasAxes && (t.Lat.IsZero() || t.Lon.IsZero()):
		return fault.Invalid.Keyf("grid", "give both lat and lon, each a step or a list")
	case hasAxes && t.Dataset != "", t.Variable != "" && t.Dataset == "":
		return fault.Invalid.Keyf("grid", "give either lat and lon, or a dataset and perhaps one of its variables")
	}
	return nil
}

// regridding is what a request says of its target. All its datasets share one.
type regridding struct {
	*Target
	// on is the grid that the target names, or whose extent and spacing it takes. If nil, that is the data's own.
	on *grid.Grid
}

// newRegridding finds the grid that the target names. Several datasets take their extent from the first.
func newRegridding(ctx context.Context, r *Request, views func(dataset string) *view) (*regridding, error) {
	made := &regridding{Target: r.Grid}
	if r.Grid.Dataset == "" && len(r.Dataset) == 1 {
		return made, nil
	}
	columns, err := bindColumns(views(r.Dataset[0]), r.Variables, nil)
	if err != nil {
		return nil, err
	}
	v, name := views(r.Dataset[0]), columns[0].inputs[0].fullName
	if r.Grid.Dataset != "" {
		if v, name = views(r.Grid.Dataset), r.Grid.Variable; name == "" && len(v.find(columns[0].inputs[0].name)) == 1 {
			name = columns[0].inputs[0].name
		}
	}
	made.on, err = v.newestGrid(ctx, name)
	return made, blame("grid", err)
}

// newestGrid returns a variable's grid in the newest run that has it. Without a name, all of that run's must agree.
func (v *view) newestGrid(ctx context.Context, name string) (found *grid.Grid, err error) {
	variables := v.Variables()
	if name != "" {
		s, err := v.source(name)
		if err != nil {
			return nil, err
		}
		variables = []field.Variable{s.Variable}
	}
	for run, err := range v.RunsBackward(ctx, field.MaxTime) {
		if err != nil {
			return nil, err
		}
		if found, err = v.gridIn(ctx, run.Time, variables); found != nil || err != nil {
			return found, err
		}
	}
	if found, err = v.gridIn(ctx, field.Timeless, variables); found != nil || err != nil {
		return found, err
	}
	return nil, fault.NotFound.Errorf("no run of dataset %q has a grid to take", v.Name())
}

// gridIn returns the grid of those of the variables that a run has, or nil.
func (v *view) gridIn(ctx context.Context, run field.Time, variables []field.Variable) (found *grid.Grid, err error) {
	for _, variable := range variables {
		for holding, err := range v.Holdings(ctx, variable.FullName(), run, run) {
			if err != nil {
				return nil, err
			}
			if found != nil && !sameGrid(found, holding.Grid) {
				return nil, fault.Invalid.Errorf("dataset %q has several grids, such as %s and %s; name a variable, as in %s/%s",
					v.Name(), found, holding.Grid, v.Name(), variable.FullName())
			}
			found = holding.Grid
		}
	}
	return found, nil
}

// target returns the grid of the result, given the data's own. Steps fill the box, or else the data's extent.
func (r *regridding) target(own *grid.Grid, box *grid.Box) (*grid.Grid, error) {
	if r.on != nil {
		own = r.on
	}
	lat, lon := r.Lat, r.Lon
	if box != nil {
		if _, err := box.Holds(nil, nil); err != nil {
			return nil, err
		}
	}
	if lat.IsZero() {
		if r.Dataset != "" || own.IsRectilinear() {
			return own, nil
		}
		if _, err := own.Window(box, 1); err != nil {
			return nil, err
		}
		lat.Step = roundStep(own.Spacing())
		lon.Step = lat.Step
	}
	extent := extentOf(own)
	if box != nil {
		if extent = *box; r.Lat.IsZero() {
			extent = clip(extent, extentOf(own))
		}
	}
	if extent.East < extent.West {
		extent.East += 360 * math.Ceil((extent.West-extent.East)/360)
	}
	lats, err := lat.between(max(-90, extent.South), min(90, extent.North))
	if err != nil {
		return nil, fmt.Errorf("lat: %w", err)
	}
	lons, err := lon.between(extent.West, min(extent.East, extent.West+360-2*slack))
	if err != nil {
		return nil, fmt.Errorf("lon: %w", err)
	}
	if len(lats)*len(lons) > maxTargetCells {
		return nil, fault.TooLarge.Errorf("%d x %d cells are more than the limit of %d; take a longer step or a smaller box", len(lons), len(lats), maxTargetCells)
	}
	slices.Reverse(lats)
	return grid.Rectilinear(lats, lons)
}

// slack is how far, in degrees, a multiple of a step may lie outside its range.
const slack = 1e-6

// between returns the axis in ascending order. The range bounds the multiples of a step.
func (a TargetAxis) between(from, to float64) ([]float64, error) {
	first, count := 0.0, float64(len(a.Values))
	if a.Values == nil {
		if err := checkStep(a.Step); err != nil {
			return nil, err
		}
		first = math.Ceil((from - slack) / a.Step)
		if count = math.Floor((to+slack)/a.Step) - first + 1; !(count > 0) {
			return nil, fault.NotFound.Errorf("no multiple of %g lies from %g to %g", a.Step, from, to)
		}
	}
	if count > maxTargetAxis {
		return nil, fault.TooLarge.Errorf("%.0f values are more than the limit of %d; take a longer step or a smaller box", count, maxTargetAxis)
	}
	values := slices.Clone(a.Values)
	for i := 0.0; a.Values == nil && i < count; i++ {
		values = append(values, math.Round((first+i)*a.Step*1e10)/1e10+0) // -0 is 0
	}
	if len(values) > 1 && values[0] > values[1] {
		slices.Reverse(values)
	}
	return values, nil
}

// extentOf bounds a grid's centres. One that goes round the globe has all longitudes, and the poles that it reaches.
func extentOf(g *grid.Grid) grid.Box {
	box := g.Bounds()
	if box.East-box.West+1.5*g.Spacing() < 360 {
		return box
	}
	box.East = box.West + 360
	if g.Nearest(90, 0).N > 0 {
		box.North = 90
	}
	if g.Nearest(-90, 0).N > 0 {
		box.South = -90
	}
	return box
}

// clip cuts a box to an extent, in the box's convention, where they overlap in one piece.
func clip(box, extent grid.Box) grid.Box {
	if box.South <= extent.North && box.North >= extent.South {
		box.South, box.North = max(box.South, extent.South), min(box.North, extent.North)
	}
	if box.East < box.West {
		box.East += 360
	}
	shift := 360 * math.Ceil((box.West-extent.East)/360)
	if west, east := extent.West+shift, extent.East+shift; west <= box.East && west+360 > box.East {
		box.West, box.East = max(box.West, west), min(box.East, east)
	}
	return box
}

// roundStep returns the round number of degrees that is nearest to a spacing.
func roundStep(spacing float64) float64 {
	decade := math.Pow(10, math.Floor(math.Log10(spacing)))
	best := decade
	for _, factor := range []float64{1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 7.5, 10} {
		if math.Abs(factor*decade-spacing) < math.Abs(best-spacing) {
			best = factor * decade
		}
	}
	return max(minTargetStep, min(90, best))
}
